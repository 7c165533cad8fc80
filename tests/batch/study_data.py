"""Data and options for short studies."""

import csv

import fastirt
from fastirt.options.declaration import format_flag

SHORT_RUN = {"iter": 20, "burn": 20, "chains": 2, "keep_theta": 1, "threads": 1, "id": "person"}
FIT_COMMAND = "fit data.csv --each site " + " ".join(
    f"{format_flag(name)} {value}" for name, value in SHORT_RUN.items()
)


def write_study_data(labels, path="data.csv", seed=1, reversed_labels=()):
    """Write the same responses for each label. In `reversed_labels`, item 1 is reverse-keyed."""
    table = fastirt.simulate(persons=400, items=6, seed=seed)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["site", *table])
        for person, first_response, *other_responses in zip(*table.columns.values(), strict=True):
            reversed_response = "1" if other_responses.count("1") < 3 else "0"
            for label in labels:
                response = reversed_response if label in reversed_labels else first_response
                writer.writerow([label, person, response, *other_responses])
    return path
