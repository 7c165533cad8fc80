import numpy as np
import pytest

from fastirt import DimensionWarning
from tests.analysis.simulation import Simulation, fit_and_assess
from tests.support.surveys import fit_quickly


def test_second_dimension_is_detected_in_booklets():
    simulation = Simulation(2000, 30, seed=4)
    correlation = 0.6
    noise = simulation.rng.standard_normal(simulation.theta.shape)
    second_trait = correlation * simulation.theta + np.sqrt(1 - correlation**2) * noise
    simulation.responses[:, ::2] = simulation.simulate_items(
        second_trait, simulation.slope[::2], simulation.difficulty[::2]
    )
    assert simulation.assess_fit(uses_booklets=True).is_unidimensional is False


def test_exports_warn_of_a_second_dimension(run_command):
    simulation = Simulation(800, 12, seed=5)
    traits = simulation.theta + simulation.rng.standard_normal((800, 2))
    responses = simulation.simulate_items(np.repeat(traits, 6, axis=1), 1.5, 0.0)
    run = fit_quickly(responses, out="two.h5", iter=60, chains=2)
    with run, pytest.warns(DimensionWarning, match="not unidimensional") as recorded_warnings:
        run.table("itemfit")
    assert recorded_warnings[0].filename == __file__
    result = run_command("export two.h5 dependence")
    assert result.stderr.startswith("The test is not unidimensional")
    assert result.stdout.startswith("item1,item2,n,correlation,p,flag")


def test_unequal_slopes_under_a_rasch_model_are_not_a_second_dimension():
    simulation = Simulation(2000, 30, seed=6)
    slope = np.tile([0.5, 1.8], 15)
    responses = simulation.simulate_items(simulation.theta, slope, simulation.difficulty / 2)
    assessment = fit_and_assess(responses, seed=6, model="rasch")
    assert assessment.is_unidimensional is None
    assert "free slopes" in assessment.dimensionality_message
