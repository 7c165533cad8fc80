"""The moments of the latent distribution, against the persons' prior means and sds."""

from dataclasses import replace

import numpy as np
import pytest

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.responses import Responses
from fastirt.items.families import TWO_PL
from fastirt.model.compiled import CompiledModel
from fastirt.model.latent.selection import create_latent_distribution
from fastirt.model.spec import ModelSpec

PERSON_COUNT = 50
DRAW_COUNT = 3


def compute_mixture_moments(means, sds):
    return means.mean(axis=1), np.mean(sds**2, axis=1) + means.var(axis=1)


@pytest.mark.parametrize("regress", [(), ("age",)])
@pytest.mark.parametrize("group", [None, "wave"])
def test_moments_equal_those_of_the_mixture_over_persons(group, regress):
    generator = np.random.default_rng(1)
    responses = Responses.from_dense(
        generator.integers(2, size=(PERSON_COUNT, 3), dtype=np.uint8),
        np.arange(1, PERSON_COUNT + 1),
        ("q1", "q2", "q3"),
        (("0", "1"),) * 3,
    )
    columns = {
        name: CategoricalColumn(labels, generator.integers(3, size=PERSON_COUNT, dtype=np.int32))
        for name, labels in {"wave": ["1", "2", "3"], "age": ["20", "31", "45"]}.items()
    }
    spec = ModelSpec((TWO_PL,) * 3, group=group, regress=regress)
    latent = CompiledModel(replace(responses, person_columns=columns), spec).latent
    variables = {
        variable.name: generator.uniform(0.5, 1.5, (DRAW_COUNT, len(variable.labels)))
        for variable in latent.list_variables()
    }
    means, sds = latent.compute_person_parameters(variables, np.arange(PERSON_COUNT))
    expected = compute_mixture_moments(means, sds)
    np.testing.assert_allclose(latent.compute_moments(variables), expected, rtol=1e-10)

    populations = latent.populations
    group_moments = np.array(latent.compute_group_moments(variables))
    for group_index in range(populations.group_count):
        in_group = populations.group_indices[populations.population_indices] == group_index
        expected = compute_mixture_moments(means[:, in_group], sds[:, in_group])
        np.testing.assert_allclose(group_moments[..., group_index], expected, rtol=1e-10)


def test_moments_of_a_single_population_do_not_load_the_design():
    latent = create_latent_distribution(ModelSpec((TWO_PL,)), lambda: pytest.fail("loaded"))
    moments = latent.compute_moments(
        {"group_mean": np.ones((1, 1)), "group_sd": np.full((1, 1), 2)}
    )
    assert moments == (1, 4)
