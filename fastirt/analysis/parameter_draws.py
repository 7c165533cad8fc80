"""Selected posterior draws, in the form that theta's conditional distributions take."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from fastirt.items.bank import BankParameters
from fastirt.model.parameter_draw import ParameterDraw, build_parameter_draw
from fastirt.utils.arrays import Floats, Indices

if TYPE_CHECKING:
    from fastirt.model.compiled import CompiledModel


class ParameterDraws(ABC):
    """A sequence of draws of the item and population parameters."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, draw_index: int) -> ParameterDraw: ...

    def __iter__(self) -> Iterator[ParameterDraw]:
        return (self[draw_index] for draw_index in range(len(self)))

    @abstractmethod
    def compute_theta_priors(self, rows: Indices) -> tuple[Floats, Floats]:
        """Return the prior mean and sd of theta for `rows`, each of shape (draw, row)."""


class ChainDraws(ParameterDraws):
    """Draws of `compiled_model`'s `variables`, each of shape (draw, parameter)."""

    def __init__(self, compiled_model: CompiledModel, variables: Mapping[str, Floats]) -> None:
        self._compiled_model = compiled_model
        self._variables = variables

    def __len__(self) -> int:
        return len(self._variables["slope"])

    def __getitem__(self, draw_index: int) -> ParameterDraw:
        variables = {name: values[draw_index] for name, values in self._variables.items()}
        return build_parameter_draw(self._compiled_model, variables)

    def compute_theta_priors(self, rows: Indices) -> tuple[Floats, Floats]:
        """Return the mean and sd of the population of each of `rows`, as (draw, row)."""
        return self._compiled_model.latent.compute_person_parameters(self._variables, rows)


class BankDraws(ParameterDraws):
    """Draws of a bank's `parameters`, under which all persons share one population."""

    def __init__(self, parameters: BankParameters) -> None:
        self._parameters = parameters

    def __len__(self) -> int:
        return len(self._parameters)

    def __getitem__(self, draw_index: int) -> ParameterDraw:
        parameters = self._parameters
        return ParameterDraw(
            item_parameters=parameters.packed[draw_index],
            population_means=parameters.mean[draw_index : draw_index + 1],
            population_sds=parameters.sd[draw_index : draw_index + 1],
        )

    def compute_theta_priors(self, rows: Indices) -> tuple[Floats, Floats]:
        """Return the bank's population mean and sd for each of `rows`, as (draw, row)."""
        mean = self._parameters.mean[:, None].repeat(len(rows), axis=1)
        sd = self._parameters.sd[:, None].repeat(len(rows), axis=1)
        return mean, sd
