"""Selects the latent distribution of a model."""

from collections.abc import Callable

from fastirt.model.latent.distribution import LatentDistribution
from fastirt.model.latent.normal import NormalDistribution
from fastirt.model.latent.populations import Populations
from fastirt.model.spec import ModelSpec


def create_latent_distribution(
    spec: ModelSpec, load_populations: Callable[[], Populations]
) -> LatentDistribution:
    """Return the latent distribution of `spec`.

    `load_populations` is called at most once, and only for results that depend on the person
    design, because for a stored run it reads all responses.
    """
    return NormalDistribution(spec, load_populations)
