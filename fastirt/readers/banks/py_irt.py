"""The files parameters.json and best_parameters.json of py-irt."""

import json

import numpy as np

from fastirt.errors import InputError
from fastirt.readers.banks.columns import MAX_PARAMETER_MAGNITUDE
from fastirt.readers.banks.formats import PY_IRT
from fastirt.readers.tabular.text_table import TextTable
from fastirt.utils.arrays import Floats
from fastirt.utils.formatting import quote_value

# For each of py-irt's models, the family here and the column of each of its keys.
_MODELS = {
    "1pl": ("rasch", {"diff": "b"}),
    "2pl": ("2pl", {"diff": "b", "disc": "a"}),
    "3pl": ("3pl", {"diff": "b", "disc": "a", "lambdas": "guessing"}),
    "4pl": ("2pl", {"diff": "b", "disc": "a", "lambdas": "upper_asymptote"}),
}
_OTHER_KEYS = frozenset({"irt_model", "item_ids", "subject_ids", "ability"})
ABILITY_QUANTILE_COUNT = 25
VARIANCE_ITERATION_COUNT = 50


def parse_parameter_json(source_name: str, text: str) -> TextTable:
    """Convert `text` to a plain item table, with the population of its abilities."""
    try:
        document = json.loads(text, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source_name} is not valid JSON: {error}.") from None
    model = str(document.get("irt_model"))
    if model not in _MODELS:
        raise InputError(
            f"{source_name}: irt_model is {quote_value(model)}; expected one of "
            f"{', '.join(_MODELS)}."
        )
    family_name, headers = _MODELS[model]
    if unknown_keys := sorted(document.keys() - headers.keys() - _OTHER_KEYS):
        raise InputError(
            f"{source_name}: py-irt's {model} model has no {quote_value(unknown_keys[0])}. If "
            "that key does not affect the scores, delete it."
        )
    names = _read_item_names(source_name, document.get("item_ids"))
    columns = {header: _read_numbers(source_name, document, key) for key, header in headers.items()}
    if any(len(values) != len(names) for values in columns.values()):
        raise InputError(f"{source_name}: item_ids and {', '.join(headers)} differ in length.")
    if "ability" in document:
        ability = _read_numbers(source_name, document, "ability")
        if len(np.unique(ability)) > 1:
            columns["population_mean"] = np.full(len(names), ability.mean())
            columns["population_sd"] = np.full(len(names), _estimate_sd(ability, columns))
    if "population_sd" not in columns:
        raise InputError(f"{source_name} has no abilities, which define the scale of the items.")
    values_by_item = np.column_stack(list(columns.values())).tolist()
    rows = [
        [name, family_name, *map(repr, values)]
        for name, values in zip(names, values_by_item, strict=True)
    ]
    header = ["item", "model", *columns]
    return TextTable(source_name, header, rows, [1] * len(rows), title=PY_IRT.name)


def _read_item_names(source_name: str, item_ids: object) -> list[str]:
    """Return the values of `item_ids`, which maps each index as a string to an item's name."""
    if not isinstance(item_ids, dict) or item_ids.keys() != set(map(str, range(len(item_ids)))):
        raise InputError(f"{source_name}: item_ids must map each index from 0 to an item's name.")
    names = (item_ids[str(index)] for index in range(len(item_ids)))
    return [f"{name:.15g}" if isinstance(name, float) else str(name).strip() for name in names]


def _read_numbers(source_name: str, document: dict[str, object], key: str) -> Floats:
    values = document.get(key)
    if not isinstance(values, list) or not all(
        isinstance(value, float) and abs(value) < MAX_PARAMETER_MAGNITUDE for value in values
    ):
        raise InputError(f"{source_name}: {key} must be a list of finite numbers.")
    return np.array(values)


def _estimate_sd(ability: Floats, columns: dict[str, Floats]) -> float:
    """Return the sd of theta, which is that of `ability` corrected for shrinkage.

    py-irt's priors do not standardize theta. By the law of total variance, its variance is that of
    the posterior means plus the mean posterior variance, here of persons who took every item.
    """
    probabilities = (np.arange(ABILITY_QUANTILE_COUNT) + 0.5) / ABILITY_QUANTILE_COUNT
    theta = np.quantile(ability, probabilities)[:, None]
    slope = columns.get("a", 1.0)
    guessing = np.clip(columns.get("guessing", 0.0), 0, 1)
    known = (1 + np.tanh(slope * (theta - columns["b"]) / 2)) / 2
    correct = np.maximum(guessing + (1 - guessing) * known, np.finfo(float).tiny)
    information = np.sum(slope**2 * (1 - correct) * known**2 / correct, axis=1)
    variance = ability.var()
    for _ in range(VARIANCE_ITERATION_COUNT):
        variance = ability.var() + np.mean(variance / (1 + variance * information))
    return float(np.sqrt(variance))
