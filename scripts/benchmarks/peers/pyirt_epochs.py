"""Time the first epochs of py-irt's 2PL, and extrapolate to its default number of epochs.

Usage: pyirt_epochs.py DATA.jsonlines EPOCHS
"""

import sys
import time
from pathlib import Path

from py_irt.config import IrtConfig
from py_irt.training import IrtModelTrainer
from pyro.infer import SVI

config = IrtConfig(model_type="2pl")
epoch_count = int(sys.argv[2])
step = SVI.step
step_seconds = []


def run_timed_step(*arguments):
    start_time = time.process_time()
    loss = step(*arguments)
    step_seconds.append(time.process_time() - start_time)
    return loss


SVI.step = run_timed_step
IrtModelTrainer(data_path=Path(sys.argv[1]), config=config, verbose=False).train(epochs=epoch_count)
print(f"seconds={time.process_time() + (config.epochs - epoch_count) * min(step_seconds)}")
print(f"default_epochs={config.epochs}")
