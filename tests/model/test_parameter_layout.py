"""The order of the free parameters, which the transforms address by position."""

from dataclasses import replace

import numpy as np
import pytest

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.responses import Responses
from fastirt.items.families import GRM, ITEM_FAMILIES, THREE_PL, TWO_PL
from fastirt.kernels.model.transforms import Constraint
from fastirt.model.compiled import CompiledModel
from fastirt.model.measurement.item_parameters import ItemParameterDeclarer
from fastirt.model.spec import ModelSpec

PERSON_COUNT = 60


def build_layout(families, **options):
    category_counts = [family.max_category_count or 4 for family in families]
    generator = np.random.default_rng(1)
    responses = Responses.from_dense(
        generator.integers(category_counts, size=(PERSON_COUNT, len(families))).astype(np.uint8),
        np.arange(1, PERSON_COUNT + 1),
        tuple(f"q{index}" for index in range(len(families))),
        tuple(tuple(map(str, range(count))) for count in category_counts),
    )
    wave = CategoricalColumn(["1", "2"], np.arange(PERSON_COUNT, dtype=np.int32) % 2)
    responses = replace(responses, person_columns={"wave": wave})
    return CompiledModel(responses, ModelSpec(tuple(families), **options)).layout


@pytest.mark.parametrize("options", [{}, {"pool_items": True}, {"group": "wave", "dif": True}])
@pytest.mark.parametrize("family", ITEM_FAMILIES.values(), ids=str)
def test_item_parameters_are_adjacent_for_every_family(family, options):
    layout = build_layout([family, TWO_PL, family, GRM, family], **options)
    layout.validate_adjacency()
    free_values = layout.free.value_indices.tolist()
    slope_index = layout.variable_indices["slope"][0]
    assert (slope_index in free_values) == family.has_free_slope
    if family.has_free_slope:
        threshold_count = (family.max_category_count or 4) - 1
        expected = [slope_index, *layout.variable_indices["intercept"][:threshold_count]]
        if family.has_guessing:
            expected.insert(0, layout.variable_indices["log_guessing"][0])
        assert free_values[: len(expected)] == expected


def test_item_parameters_are_adjacent_when_all_families_are_mixed():
    build_layout([*ITEM_FAMILIES.values(), *ITEM_FAMILIES.values()]).validate_adjacency()


@pytest.mark.parametrize(
    ("method_name", "message"),
    [("_declare_item_slopes", "free slope"), ("_declare_guessing", "log guessing")],
)
def test_declaring_a_parameter_after_the_intercepts_fails(monkeypatch, method_name, message):
    declare_items = ItemParameterDeclarer.declare_items
    declare_parameter = getattr(ItemParameterDeclarer, method_name)

    def declare_out_of_order(declarer, items):
        slope_indices = declare_items(declarer, items)
        declare_parameter(declarer, items)
        return slope_indices

    monkeypatch.setattr(ItemParameterDeclarer, method_name, lambda declarer, items: items[:0])
    monkeypatch.setattr(ItemParameterDeclarer, "declare_items", declare_out_of_order)
    with pytest.raises(AssertionError, match=message):
        build_layout([THREE_PL] * 3)


def test_order_constraint_on_a_first_intercept_fails():
    layout = build_layout([GRM] * 3)
    constraints = layout.transform.constraints.copy()
    constraints[1] = Constraint.BELOW_PREVIOUS
    invalid_layout = replace(layout, transform=replace(layout.transform, constraints=constraints))
    with pytest.raises(AssertionError, match="ordered intercept"):
        invalid_layout.validate_adjacency()
