"""The item family registry, the --model parser and the count of free parameters."""

import copy
import pickle

import pytest

from fastirt.errors import InputError
from fastirt.items.families import (
    GPCM,
    GRM,
    ITEM_FAMILIES,
    THREE_PL,
    TWO_PL,
    count_free_parameters,
    find_family,
    get_families,
    get_family,
    parse_family_choice,
    parse_model_option,
    remove_binary_models,
)


@pytest.mark.parametrize(
    ("property_name", "expected_names"),
    [
        ("is_binary", {"rasch", "1pl", "2pl", "3pl"}),
        ("is_adjacent", {"pcm", "rsm", "gpcm"}),
        ("has_free_slope", {"2pl", "3pl", "grm", "gpcm"}),
        ("has_shared_slope", {"1pl"}),
        ("has_unit_slope", {"rasch", "pcm", "rsm"}),
        ("has_guessing", {"3pl"}),
        ("has_shared_steps", {"rsm"}),
    ],
)
def test_property_selects_expected_families(property_name, expected_names):
    names = {name for name, family in ITEM_FAMILIES.items() if getattr(family, property_name)}
    assert names == expected_names


@pytest.mark.parametrize("family", ITEM_FAMILIES.values(), ids=str)
def test_registered_family_is_a_consistent_singleton(family):
    assert pickle.loads(pickle.dumps(family)) is family
    assert copy.deepcopy(family) is family
    assert all(find_family(name.upper()) is family for name in (family.name, *family.aliases))
    if family.is_binary:
        assert not get_family(family.polytomous_family_name).is_binary


def test_unknown_name_has_no_family():
    assert find_family("nominal") is None
    with pytest.raises(ValueError, match="nominal"):
        get_family("nominal")


def test_model_option_ignores_case_and_spaces_and_keeps_order():
    assert parse_model_option(" GPCM, 3pl,gpcm") == (GPCM, THREE_PL, GPCM)
    assert parse_model_option(["grm", "2PL"]) == (GRM, TWO_PL)


def test_model_option_accepts_aliases():
    assert parse_model_option("Graded,3-PL") == (GRM, THREE_PL)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("4pl", "'4pl' is unknown; the models are rasch, 1pl"),
        ("2pl,", "'' is unknown"),
        ("2pl,3pl", "2pl,3pl: give one model"),
        ("grm,grm", "give one model"),
        ([], "give one model"),
    ],
)
def test_invalid_family_choice_is_rejected(model, message):
    with pytest.raises(InputError, match=message):
        parse_family_choice(model)


@pytest.mark.parametrize(
    ("model", "labels", "expected"),
    [("grm,2pl", "01", TWO_PL), ("grm,2pl", "012", GRM), ("gpcm", "01", GPCM)],
)
def test_family_is_selected_by_category_count(model, labels, expected):
    assert parse_family_choice(model).select_family("q1", list(labels)) is expected


def test_binary_family_rejects_polytomous_item_and_suggests_polytomous_family():
    with pytest.raises(InputError, match=r"'q1' has 3 .* --model 3pl,gpcm"):
        parse_family_choice("3pl").select_family("q1", ["0", "1", "2"])


def test_removing_binary_models_keeps_unknown_names():
    assert remove_binary_models(["2PL", "3PLM", "graded", "nominal"]) == ["graded", "nominal"]


@pytest.mark.parametrize(
    ("names", "category_counts", "expected"),
    [
        ([], [], (0, 0, 0)),
        (["1pl"] * 5, [2] * 5, (1, 5, 0)),
        (["rasch", "pcm"], [2, 4], (0, 4, 0)),
        (["3pl", "3pl", "grm"], [2, 2, 5], (3, 6, 2)),
        (["rsm"] * 4, [5, 5, 5, 3], (0, 4 + 3 + 1, 0)),
    ],
)
def test_free_parameters_are_counted_by_kind(names, category_counts, expected):
    counts = count_free_parameters(get_families(names), category_counts)
    assert counts == expected
    assert counts.total == sum(expected)
