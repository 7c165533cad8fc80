"""The job that samples theta on fixed items, and imputes each missing response in every draw."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.parameters.summary import build_summary_table
from fastirt.analysis.persons.imputation import build_imputation_table, find_missing_cells
from fastirt.analysis.posterior import Posterior, RunTraits
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.jobs.run_kind import RunKind
from fastirt.kernels.model.impute import draw_categories
from fastirt.options.sampling import SamplingSettings
from fastirt.report.console import SUMMARY_DECIMAL_PLACES, format_truncated_table
from fastirt.sampling.fixed_item_sampler import FixedItemSampler
from fastirt.sampling.random_streams import draw_prediction_uniforms
from fastirt.sampling.sampler import DrawBatch
from fastirt.store.inputs import RunInputs
from fastirt.store.reader import RunFile
from fastirt.store.schema import THETA_NAME, RunSchema, Variable
from fastirt.utils.arrays import Array, Indices
from fastirt.utils.threads import ParallelMap


class FixedItemJob:
    """The `Job` that samples each person's theta on `inputs.bank` with `settings`.

    `text_attributes` are stored as root attributes of the run file.
    """

    kind_name = "score"
    compiled_model = None

    def __init__(
        self, inputs: RunInputs, settings: SamplingSettings, text_attributes: dict[str, str]
    ) -> None:
        assert inputs.bank is not None
        if settings.sampler not in ("auto", "gibbs"):
            raise InputError(
                f"--sampler {settings.sampler} integrates theta out, but with fixed item "
                "parameters only theta is sampled. Omit --sampler."
            )
        settings = replace(settings, sampler="gibbs")
        responses = inputs.responses
        initial_theta = () if inputs.initial_values is None else list(inputs.initial_values)
        self.sampler = FixedItemSampler(responses, inputs.bank, settings, initial_theta)
        self._bank = inputs.bank
        self._missing_person_indices, self._missing_item_indices = find_missing_cells(responses)
        # With --keep-theta N, the summary uses all draws of theta and then only N are retained.
        thinned_count = settings.keep_theta if isinstance(settings.keep_theta, int) else None
        self.schema = RunSchema(
            kind=self.kind_name,
            inputs=inputs,
            settings=settings,
            variables=self._list_variables(responses, is_thinned=thinned_count is not None),
            retained_theta_count=thinned_count or 0,
            result_defaults={},
            text_attributes=text_attributes,
        )

    def extract_variables(
        self, chain_index: int, first_draw: int, batch: DrawBatch
    ) -> dict[str, Array]:
        """Return the thetas of `batch`, and a category (from 1) for each missing response."""
        assert batch.theta is not None
        bank_draw_indices = batch.values[:, 0].astype(np.intp)
        draw_count = len(bank_draw_indices)
        uniforms = draw_prediction_uniforms(
            self.schema.settings.seed,
            chain_index,
            first_draw,
            draw_count,
            len(self._missing_item_indices),
        )
        # Consecutive draws that use the same draw of the bank are imputed in one call.
        segment_starts = np.flatnonzero(np.diff(bank_draw_indices, prepend=-1))
        category_indices = [
            draw_categories(
                self._bank.kernel_items,
                self._bank.draws_or_point.packed[bank_draw_indices[start]],
                self._missing_item_indices,
                self._missing_person_indices,
                batch.theta[start:stop],
                uniforms[start:stop],
            )
            for start, stop in itertools.pairwise([*segment_starts, draw_count])
        ]
        return {THETA_NAME: batch.theta, "grade": np.concatenate(category_indices) + 1}

    def draw_retained_theta(
        self, run_file: RunFile, draw_indices: Indices, parallel_map: ParallelMap
    ) -> Iterable[Array]:
        """Return the thetas that `run_file` has at `draw_indices`."""
        return itertools.chain.from_iterable(
            run_file.posterior.read_draws(THETA_NAME, draw_indices)
        )

    def compute_run_statistics(
        self, run_file: RunFile, parallel_map: ParallelMap
    ) -> dict[str, float]:
        """Return an empty dict: a run on fixed items stores no statistics."""
        return {}

    def _list_variables(self, responses: Responses, *, is_thinned: bool) -> list[Variable]:
        person_axis = {"person": responses.person_ids}
        variables = [Variable(THETA_NAME, person_axis, is_summarized=True, is_transient=is_thinned)]
        if len(self._missing_item_indices):
            person_ids = responses.person_ids[self._missing_person_indices].tolist()
            item_names = np.array(responses.item_names)[self._missing_item_indices].tolist()
            cell_labels = [
                f"{person_id}:{item_name}"
                for person_id, item_name in zip(person_ids, item_names, strict=True)
            ]
            cell_axis = {"cell": np.array(cell_labels, StringDType())}
            variables.append(Variable("grade", cell_axis, dtype="u1", group="posterior_predictive"))
        return variables


def format_score_title(posterior: Posterior) -> str:
    """Return the numbers of persons and items in `posterior` as one line."""
    person_count = posterior.run_file.person_count
    return f"{person_count:,} persons on {posterior.bank.item_count:,} fixed items"


def format_score_body(posterior: Posterior) -> list[str]:
    """Return the tables of the thetas and of any imputed responses in `posterior`."""
    paragraphs = [format_truncated_table(build_summary_table(posterior), SUMMARY_DECIMAL_PLACES)]
    imputation_table = build_imputation_table(posterior)
    if len(imputation_table):
        heading = f"Probabilities of the missing {posterior.traits.response_name}s:"
        paragraphs.append(f"{heading}\n{format_truncated_table(imputation_table)}")
    return paragraphs


SCORE_KIND = RunKind(
    name=FixedItemJob.kind_name,
    job_factory=FixedItemJob,
    traits=RunTraits(),
    format_title=format_score_title,
    format_body=format_score_body,
)
