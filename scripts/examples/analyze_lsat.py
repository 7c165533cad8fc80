"""Read an LSAT run with plain h5py, and compute some posterior probabilities.

fastirt lsat --out lsat.h5 && python scripts/examples/analyze_lsat.py lsat.h5
"""

import sys

import h5py
import numpy as np

with h5py.File(sys.argv[1] if len(sys.argv) > 1 else "lsat.h5", "r") as file:
    posterior = file["posterior"]
    # Every variable starts with the axes (chain, draw); the chains are pooled here.
    difficulty = np.concatenate(posterior["a"][()])
    beta = np.concatenate(posterior["beta"][()])
    pattern_probability = posterior["pattern_probability"][()].mean(axis=(0, 1))
    items = posterior["item"][()]
    patterns = posterior["pattern"].asstr()[()]
    g2 = file.attrs["G2"]
    degrees_of_freedom = file.attrs["G2_df"]

print("item  difficulty   95% interval  P(hardest)")
hardest_probability = np.bincount(difficulty.argmax(axis=1), minlength=len(items)) / len(difficulty)
for item, draws, probability in zip(items, difficulty.T, hardest_probability, strict=True):
    lower, upper = np.quantile(draws, [0.025, 0.975])
    print(f"{item:4}  {draws.mean():10.2f}  {lower:6.2f} {upper:6.2f}  {probability:10.3f}")
print(f"\nP(beta > 0.7) = {np.mean(beta > 0.7):.2f}")
mode_index = pattern_probability.argmax()
print(f"The likeliest pattern is {patterns[mode_index]}, at {pattern_probability[mode_index]:.3f}")
print(f"G2 = {g2:.2f} on {degrees_of_freedom} degrees of freedom")
