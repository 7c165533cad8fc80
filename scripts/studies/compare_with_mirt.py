"""Compare each item parameter's posterior with R mirt's maximum likelihood estimate.

python -m scripts.studies.compare_with_mirt RUN.h5 [--rscript PATH] [--nodes 121]

RUN.h5 is a fit of one group under 2pl, grm, 3pl or gpcm, and mirt fits the responses stored in it.
Distances are in posterior sds. They are repeated with mirt's estimates linked to the run's scale,
because a small difference in the unit of theta moves every slope at once.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fastirt

MIRT_ITEM_TYPES = {"2pl": "graded", "grm": "graded", "3pl": "3PL", "gpcm": "gpcm"}
MAX_LISTED_COUNT = 8


def build_response_matrix(responses):
    matrix = np.full((responses.person_count, responses.item_count), np.nan)
    rows = np.repeat(np.arange(responses.person_count), responses.response_counts)
    matrix[rows, responses.item_index] = responses.category_index
    if responses.frequency_weights is None:
        return matrix
    return np.repeat(matrix, responses.frequency_weights, axis=0)


def estimate_with_mirt(matrix, category_counts, item_type, options):
    """Return mirt's estimates by the run's variable names, and whether mirt converged."""
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "responses.csv")
        output_path = Path(directory, "items.csv")
        np.savetxt(data_path, matrix, "%g", ",")
        data_path.write_text(data_path.read_text().replace("nan", "NA"))
        script = Path(__file__).with_name("mirt_estimates.R")
        command = [options.rscript, script, data_path, item_type, output_path]
        command += [str(options.nodes), str(options.cycles)]
        if options.guessing_prior:
            command.append("prior")
        status = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        table = np.genfromtxt(output_path, delimiter=",", names=True)
    if item_type == "3PL":
        return {"slope": table["a1"], "intercept": table["d"], "guessing": table["g"]}, status
    intercepts = [
        [row[f"d{rank}"] for rank in range(1, count)]
        for row, count in zip(table, category_counts, strict=True)
    ]
    if item_type == "gpcm":  # mirt reports the cumulative sums of the intercepts.
        intercepts = [np.diff(row, prepend=0) for row in intercepts]
    return {"slope": table["a1"], "intercept": np.concatenate(intercepts)}, status


def link_estimates(estimates, posterior_means, threshold_counts):
    """Return `estimates` on the scale of `posterior_means`, and the unit and origin of the link.

    Medians are used, because an item that separates the persons has estimates near infinity.
    """
    threshold_slopes = np.repeat(estimates["slope"], threshold_counts)
    unit = np.median(posterior_means["slope"] / estimates["slope"])
    origin = np.median((posterior_means["intercept"] - estimates["intercept"]) / threshold_slopes)
    linked = {
        "slope": unit * estimates["slope"],
        "intercept": estimates["intercept"] + origin * threshold_slopes,
    }
    return estimates | linked, unit, origin


def print_distances(title, z_scores):
    distances = np.abs(z_scores)
    print(
        f"{title}: median {np.median(distances):.2f}, largest {distances.max():.2f}; "
        f"{np.sum(distances > 1)} of {len(distances)} beyond one sd"
    )


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--nodes", type=int, default=121, help="of mirt's grid, from -6 to 6")
    parser.add_argument("--cycles", type=int, default=2000, help="of EM, at most")
    parser.add_argument("--guessing-prior", action="store_true", help="give mirt beta(5, 17)")
    return parser.parse_args()


def main():
    options = parse_options()
    run_file = fastirt.load(options.run).file
    (item_type,) = {MIRT_ITEM_TYPES[family.name] for family in run_file.model_spec.families}
    matrix = build_response_matrix(run_file.responses)
    category_counts = run_file.responses.category_counts
    # An item with an unobserved category has no maximum likelihood estimate.
    observed_counts = np.array([len(np.unique(column[column >= 0])) for column in matrix.T])
    is_estimable = observed_counts == category_counts
    matrix = matrix[:, is_estimable]
    matrix = matrix[~np.isnan(matrix).all(axis=1)]
    estimates, status = estimate_with_mirt(
        matrix, category_counts[is_estimable], item_type, options
    )
    masks = dict.fromkeys(estimates, is_estimable)
    masks["intercept"] = np.repeat(is_estimable, category_counts - 1)
    means = {name: run_file.summary[name].mean[mask] for name, mask in masks.items()}
    if run_file.model_spec.signed and estimates["slope"] @ means["slope"] < 0:
        estimates["slope"] = -estimates["slope"]
    linked, unit, origin = link_estimates(estimates, means, category_counts[is_estimable] - 1)
    names = [np.array(run_file.format_parameter_names(name))[mask] for name, mask in masks.items()]
    mean = np.concatenate(list(means.values()))
    sd = np.concatenate([run_file.summary[name].sd[mask] for name, mask in masks.items()])
    mirt = np.concatenate(list(estimates.values()))
    z_scores = (mean - mirt) / sd
    linked_z_scores = (mean - np.concatenate(list(linked.values()))) / sd
    print(
        f"{np.sum(is_estimable)} of {len(is_estimable)} items have every category observed; "
        f"mirt converged: {status}"
    )
    print_distances("without linking", z_scores)
    print_distances(f"with unit {unit:.3f} and origin {origin:+.3f}", linked_z_scores)
    columns = {"mean": mean, "sd": sd, "mirt": mirt, "z": z_scores, "z_on_scale": linked_z_scores}
    table = fastirt.Table({"parameter": np.concatenate(names), **columns})
    listed_count = min(MAX_LISTED_COUNT, np.sum(np.abs(z_scores) > 1))
    if listed_count:
        print(table.take(np.argsort(-np.abs(z_scores))[:listed_count]))


if __name__ == "__main__":
    main()
