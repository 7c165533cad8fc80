"""The view of a run that all statistics and reports take, whatever the kind of run."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fastirt.analysis.parameter_draws import BankDraws, ChainDraws, ParameterDraws
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank, BankParameters
from fastirt.model.latent.selection import create_latent_distribution
from fastirt.model.spec import ModelSpec
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.sampling.stopping_rule import has_converged
from fastirt.scoring.reporting_scale import get_reference_population
from fastirt.store.reader import RunFile
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats, Indices, select_spaced_indices
from fastirt.utils.records import define_record
from fastirt.utils.threads import ParallelMap

if TYPE_CHECKING:
    from fastirt.model.compiled import CompiledModel
    from fastirt.model.latent.distribution import LatentDistribution

# Limits on the draws that represent the joint posterior of the items in a bank.
MAX_BANK_DRAWS = 4000
MAX_BANK_VALUES = 8_000_000

type VariableConverter = Callable[[dict[str, Floats]], dict[str, Floats]]


@define_record
class RunTraits:
    """What statistics and reports need to know about one kind of run.

    Parameters
    ----------
    title : str, optional
        The title of the report. By default the report is named after the run file.
    theta_label : str, default "Theta"
        The label of the theta axis.
    scores_heading : str, default "EAP estimates"
        The heading of the report's section on the persons' estimates.
    theta_description : str, default "person's theta"
        What one theta is, as the object of "The posterior of each".
    response_name : str, default "response"
        The noun for one person's response to one item.
    category_name : str, default "category"
        The noun for a response category.
    item_score_name : str, default "item score"
        The noun for a response as a number.
    slope_name : str, default "a"
        The name of the slope in the report's item table.
    has_model_options : bool, default False
        Whether the user chooses the model, so that advice may name --model, --prior and --sampler.
    convert_variables : callable, optional
        For a kind that stores its parameters under other names, a function from its summarized
        variables to `slope`, `intercept`, `guessing` and the latent distribution's variables.
        The parameter axis is last, and has length 1 for a scalar.
    compute_mml_estimates : callable, optional
        A function from the compiled model to the marginal maximum likelihood estimate of each
        summarized parameter, which the parameter table then includes.
    parameter_note : str, default ""
        A sentence that explains the rows of the report's parameter table.
    """

    title: str | None = None
    theta_label: str = "Theta"
    scores_heading: str = "EAP estimates"
    theta_description: str = "person's theta"
    response_name: str = "response"
    category_name: str = "category"
    item_score_name: str = "item score"
    slope_name: str = "a"
    has_model_options: bool = False
    convert_variables: VariableConverter | None = None
    compute_mml_estimates: Callable[[CompiledModel], Floats] | None = None
    parameter_note: str = ""


class Posterior(ABC):
    """A run's draws as item and population parameters, with the results derived from them cached.

    Use `create_posterior` to get the implementation for a run file.

    Parameters
    ----------
    run_file : RunFile
        The open run file.
    traits : RunTraits
        The properties of the run's kind.
    compiled_model : CompiledModel, optional
        The run's model, if it has been compiled already. Otherwise it is compiled on first use.

    Attributes
    ----------
    estimates_items : bool
        Whether the item parameters were estimated from the run's responses, or else fixed.
    """

    estimates_items: ClassVar[bool]

    def __init__(
        self, run_file: RunFile, traits: RunTraits, compiled_model: CompiledModel | None = None
    ) -> None:
        self.run_file = run_file
        self.traits = traits
        self._compiled_model = compiled_model

    @property
    @abstractmethod
    def model_spec(self) -> ModelSpec:
        """The model. With fixed items it has no groups, regression or anchors."""

    @property
    @abstractmethod
    def bank(self) -> Bank:
        """The items and the overall population, with draws of their joint posterior if any."""

    @property
    @abstractmethod
    def point_bank(self) -> Bank:
        """The bank for callers that need only its point estimate, which reads no chain."""

    @abstractmethod
    def get_reference_population(self) -> tuple[float, float]:
        """Return the mean and sd of theta in the population that --scale refers to."""

    @abstractmethod
    def select_draws(self, target_count: int) -> ParameterDraws:
        """Return about `target_count` evenly spaced draws, or all of them if there are fewer.

        Items that are known exactly have a single draw.
        """

    @abstractmethod
    def summarize_persons(self, parallel_map: ParallelMap) -> Table:
        """Return the posterior mean, sd and 95% credible interval of each row's theta."""

    @abstractmethod
    def _compile_model(self) -> CompiledModel: ...

    @property
    def title(self) -> str:
        """The title of the run's report."""
        if self.traits.title is not None:
            return self.traits.title
        path = self.run_file.path
        return "Report" if path is None else f"Report on {path.name}"

    @property
    def responses(self) -> Responses:
        """The responses that the posterior is conditional on."""
        return self.run_file.responses

    @property
    def summary(self) -> dict[str, Diagnostics]:
        """The diagnostics of each summarized variable, under its stored name."""
        return self.run_file.summary

    @property
    def compiled_model(self) -> CompiledModel:
        """The model, compiled with the responses."""
        if self._compiled_model is None:
            self._compiled_model = self._compile_model()
        return self._compiled_model

    @property
    def total_draw_count(self) -> int:
        """The number of draws in all chains together."""
        return self.run_file.settings.chains * self.run_file.draw_count

    @property
    def stores_item_draws(self) -> bool:
        """Whether the chains hold the variables `slope`, `intercept` and `guessing`."""
        return self.estimates_items and self.traits.convert_variables is None

    @property
    def is_converged(self) -> bool:
        """Whether the run is finished and satisfies its stopping rule."""
        return self.run_file.is_finished and has_converged(self.summary, self.run_file.settings.ess)

    def validate_has_draws(self) -> None:
        """Raise InputError if the run has committed no draws."""
        if not self.run_file.draw_count:
            raise InputError(
                f"{self.run_file.path} holds no draws yet: the run has not finished its burn-in."
            )

    def read_parameter_draws(self, draw_indices: Indices) -> ParameterDraws:
        """Read the estimated parameters at `draw_indices` of every chain, chain by chain."""
        return ChainDraws(self.compiled_model, self._read_variables(draw_indices))

    def read_population_variables(self) -> dict[str, Floats]:
        """Read all draws of the estimated latent distribution, as (chain, draw, parameter)."""
        latent_names = [variable.name for variable in self.compiled_model.latent.list_variables()]
        names = latent_names if self.stores_item_draws else self.run_file.summary_variable_names
        draws = self.run_file.posterior
        variables = self._convert_variables({name: np.atleast_3d(draws[name]) for name in names})
        return {name: variables[name] for name in latent_names}

    def _read_variables(self, draw_indices: Indices) -> dict[str, Floats]:
        """Read the summarized variables at `draw_indices`, as (chain * draw, parameter)."""
        draws = self.run_file.posterior
        row_count = self.run_file.settings.chains * len(draw_indices)
        variables = {}
        for name in self.run_file.summary_variable_names:
            values = draws.read_draws(name, draw_indices).reshape(row_count, -1)
            variables[name] = values.astype(float, copy=False)
        return self._convert_variables(variables)

    def _convert_variables(self, variables: dict[str, Floats]) -> dict[str, Floats]:
        converter = self.traits.convert_variables
        return variables if converter is None else converter(variables)


class EstimatedItemPosterior(Posterior):
    """The posterior of a run whose chains hold the item and population parameters."""

    estimates_items = True

    @property
    def model_spec(self) -> ModelSpec:
        """The model that was fitted."""
        assert self.run_file.model_spec is not None
        return self.run_file.model_spec

    @cached_property
    def bank(self) -> Bank:
        """The posterior means, with evenly spaced draws as the joint posterior."""
        point_bank = self.point_bank
        draw_indices = select_bank_draw_indices(self.run_file, point_bank.category_counts)
        draws = self._build_bank_parameters(self._read_variables(draw_indices))
        return replace(
            point_bank,
            draws=draws,
            reference_population=self.distinct_reference,
        )

    @cached_property
    def distinct_reference(self) -> tuple[float, float] | None:
        """The reference population's mean and sd, or None if they are those of `point_bank`.

        It is that of the anchors' bank, or else the reference group, or else all persons. Its sd
        includes the variance that covariates explain.
        """
        spec = self.model_spec
        if spec.anchors is not None:
            return get_reference_population(spec.anchors)
        if not spec.group and not spec.regress:
            return None
        self.validate_has_draws()
        latent = self.compiled_model.latent
        variables = self.read_population_variables()
        if spec.group:
            reference_index = self.compiled_model.populations.reference_index
            group_moments = latent.compute_group_moments(variables)
            mean, variance = (values[..., reference_index] for values in group_moments)
        else:
            mean, variance = latent.compute_moments(variables)
        return float(mean.mean()), float(np.sqrt(variance).mean())

    def get_reference_population(self) -> tuple[float, float]:
        """Return `distinct_reference`, or else the mean and sd of all persons."""
        return self.distinct_reference or get_reference_population(self.point_bank)

    @cached_property
    def point_bank(self) -> Bank:
        """The posterior means, without draws."""
        category_labels = self.run_file.category_labels
        means = {name: diagnostics.mean[None] for name, diagnostics in self.summary.items()}
        return Bank(
            items=self.run_file.item_names,
            families=self.model_spec.families,
            category_counts=np.array([len(labels) for labels in category_labels], dtype=np.intp),
            category_labels=category_labels,
            point=self._build_bank_parameters(self._convert_variables(means)),
            coding_rules=self.run_file.coding_rules,
        )

    def select_draws(self, target_count: int) -> ParameterDraws:
        """Return about `target_count` draws, interleaved so that any prefix covers the chains."""
        self.validate_has_draws()
        chain_count = self.run_file.settings.chains
        draws_per_chain = min(math.ceil(target_count / chain_count), self.run_file.draw_count)
        draw_indices = select_spaced_indices(draws_per_chain, self.run_file.draw_count)
        interleaved_order = np.arange(chain_count * draws_per_chain).reshape(chain_count, -1).T
        variables = {
            name: values[interleaved_order.ravel()]
            for name, values in self._read_variables(draw_indices).items()
        }
        return ChainDraws(self.compiled_model, variables)

    def summarize_persons(self, parallel_map: ParallelMap) -> Table:
        """Return the EAP estimates, integrated over the draws of the items."""
        from fastirt.scoring.eap import score_persons

        return score_persons(self.responses, self.bank, parallel_map=parallel_map)

    def _compile_model(self) -> CompiledModel:
        from fastirt.model.compiled import CompiledModel

        return CompiledModel(self.responses, self.model_spec)

    def _build_bank_parameters(self, variables: dict[str, Floats]) -> BankParameters:
        """Pool all persons into one population, so that equal responses get equal scores."""
        mean, variance = self._get_latent_distribution().compute_moments(variables)
        return BankParameters(
            slope=variables["slope"],
            intercept=variables["intercept"],
            guessing=variables["guessing"],
            mean=mean,
            sd=np.sqrt(variance),
        )

    def _get_latent_distribution(self) -> LatentDistribution:
        """Return the latent distribution, reading the responses only if it needs populations."""
        if self._compiled_model is not None:
            return self._compiled_model.latent
        return create_latent_distribution(self.model_spec, lambda: self.compiled_model.populations)


class FixedItemPosterior(Posterior):
    """The posterior of a run that took its items from a bank, and whose chains hold theta."""

    estimates_items = False

    @cached_property
    def model_spec(self) -> ModelSpec:
        """A model with the bank's item families and no other options."""
        return ModelSpec(self.bank.families)

    @property
    def bank(self) -> Bank:
        """The bank that the persons were scored on."""
        assert self.run_file.bank is not None
        return self.run_file.bank

    @property
    def point_bank(self) -> Bank:
        """The same bank, whose draws are stored with its point estimate."""
        return self.bank

    def get_reference_population(self) -> tuple[float, float]:
        """Return the mean and sd of the bank's reference population."""
        return get_reference_population(self.bank)

    def select_draws(self, target_count: int) -> ParameterDraws:
        """Return at most `target_count` of the bank's draws, or else its point estimate."""
        parameters = self.bank.draws_or_point
        draw_count = min(target_count, len(parameters))
        draw_indices = select_spaced_indices(draw_count, len(parameters))
        return BankDraws(parameters.select_draws(draw_indices))

    def summarize_persons(self, parallel_map: ParallelMap) -> Table:
        """Return the summary of the sampled thetas."""
        theta = self.summary["theta"]
        return Table(
            {
                "person": self.responses.person_ids,
                "n": self.responses.response_counts,
                "theta": theta.mean,
                "sd": theta.sd,
                "lower": theta.lower,
                "upper": theta.upper,
            }
        )

    def _compile_model(self) -> CompiledModel:
        from fastirt.model.compiled import CompiledModel

        return CompiledModel.from_bank(self.responses, self.bank)


def create_posterior(
    run_file: RunFile, traits: RunTraits, compiled_model: CompiledModel | None = None
) -> Posterior:
    """Return the posterior of `run_file`, whose kind has `traits`.

    Passing the `compiled_model` of the job that wrote the file avoids compiling it again.
    """
    if run_file.model_spec is None:
        return FixedItemPosterior(run_file, traits, compiled_model)
    return EstimatedItemPosterior(run_file, traits, compiled_model)


def select_bank_draw_indices(run_file: RunFile, category_counts: Indices) -> Indices:
    """Return as many evenly spaced draw indices as a bank with `category_counts` may hold."""
    values_per_draw = len(category_counts) + int(category_counts.sum())
    max_count = min(MAX_BANK_DRAWS, MAX_BANK_VALUES // values_per_draw)
    draws_per_chain = int(np.clip(max_count // run_file.settings.chains, 1, run_file.draw_count))
    # A study's fingerprint hashes the draws of its bank, so another alignment would prevent resume.
    return select_spaced_indices(draws_per_chain, run_file.draw_count, "start")
