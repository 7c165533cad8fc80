"""The arguments of `fit` other than the responses, and the job that they define."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.jobs.calibration import CalibrationJob
from fastirt.model.compiled import CompiledModel
from fastirt.model.measurement.following_items import select_bank_models
from fastirt.model.measurement.linking_priors import compute_linking_priors
from fastirt.model.measurement.rating_scale import extend_rating_scales
from fastirt.model.spec import ModelSpec, select_item_families
from fastirt.options.fit import DEFAULT_MODELS
from fastirt.options.sampling import SamplingSettings
from fastirt.store.inputs import RunInputs
from fastirt.utils.notes import Information
from fastirt.utils.records import define_record
from fastirt.validation.connectivity import validate_anchor_responses, validate_group_connectivity
from fastirt.validation.identifiability import validate_identifiability
from fastirt.validation.response_checks import validate_responses

if TYPE_CHECKING:
    from fastirt.store.study_directory import FitIdentity


@define_record
class FitRequest:
    """Everything that defines a fit apart from its responses. It can be pickled.

    Parameters
    ----------
    model_option : str or sequence of str, or None
        The value of `--model`. None gives new items the models of `bank`.
    base_spec : ModelSpec
        The model options, without item families and anchors, which depend on the responses.
    bank : Bank or None
        The bank of `--anchor`, with its items matched to the responses.
    settings : SamplingSettings
        The sampling options.
    command : str
        The command line that repeats the fit.
    released_items : frozenset of str
        The items of `bank` that are estimated instead of anchored.
    detects_forms : bool
        Whether test forms whose takers differ get separate populations.
    """

    model_option: str | Sequence[str] | None
    base_spec: ModelSpec
    bank: Bank | None
    settings: SamplingSettings
    command: str
    released_items: frozenset[str] = frozenset()
    detects_forms: bool = True

    def create_job(
        self,
        responses: Responses,
        notes_callback: Callable[[list[str]], object],
        *,
        fit_identity: FitIdentity | None = None,
        thread_count: int | None = 1,
    ) -> CalibrationJob:
        """Validate `responses` and the model, and return the job that fits them.

        `notes_callback` receives the notes about the responses, once all checks have passed.
        `fit_identity` is stored in the run file of a fit that belongs to a study. Anchors are
        tested for drift on `thread_count` threads, and the job has only those that remain.
        """
        inputs, notes = self._build_inputs(responses, self.released_items)
        text_attributes: dict[str, str] = {}
        if self.bank is not None:
            from fastirt.jobs.anchor_screening import screen_anchors

            drifted_items, drift_notes, text_attributes = screen_anchors(
                _compile_identified_model(inputs), thread_count
            )
            if drifted_items:
                inputs, notes = self._release_drifted_anchors(responses, drifted_items, drift_notes)
            notes.insert(1, Information(self.bank.format_assumptions(include_population=False)))
            notes += drift_notes
        text_attributes |= {"command": self.command, "notes": "\n".join(notes)}
        if fit_identity is not None:
            text_attributes["study"] = fit_identity.to_json()
        job = CalibrationJob(inputs, self.settings, text_attributes)
        validate_identifiability(job.compiled_model)
        notes_callback([Information(notes[0]), *notes[1:]])
        return job

    def restore_format_1_defaults(self) -> FitRequest:
        """Return the request with the bank and the models that a study of format 1 has."""
        bank = self.bank
        if bank is not None and bank.has_table_errors:
            bank = replace(bank, draws=None, has_table_errors=False)
        return replace(self, bank=bank, model_option=self.model_option or DEFAULT_MODELS)

    def _release_drifted_anchors(
        self, responses: Responses, drifted_items: Iterable[str], drift_notes: list[str]
    ) -> tuple[RunInputs, list[str]]:
        try:
            return self._build_inputs(responses, self.released_items.union(drifted_items))
        except InputError as error:
            raise InputError(
                f"{' '.join(drift_notes)} {error.args[0]} To link through the drifted anchors as "
                "they are, pass --keep-drifted."
            ) from None

    def _build_inputs(
        self, responses: Responses, released_items: frozenset[str]
    ) -> tuple[RunInputs, list[str]]:
        """Return the validated responses with their model, and the notes about them."""
        anchors = self._select_anchors(responses, released_items)
        anchor_items = {} if anchors is None else anchors.item_indices
        is_anchor = [item_name in anchor_items for item_name in responses.item_names]
        # Disconnected groups are also disconnected booklets. Groups are checked first, because the
        # user knows them by name.
        connectivity_notes = validate_group_connectivity(
            responses, self.base_spec.group, self.base_spec.reference, is_anchor
        )
        response_notes = validate_responses(
            responses, signed=self.base_spec.signed, anchor_items=anchor_items
        )

        families = select_item_families(self._select_models(), responses, self.bank)
        responses = extend_rating_scales(responses, families, is_anchor)
        spec = replace(self.base_spec, families=families, anchors=anchors)
        if anchors is None or anchors.draws is None:  # exact anchors are constants in any case
            spec = replace(spec, fix_anchors=False)
        if self.detects_forms and spec.prior_version > 1 and not responses.is_complete:
            from fastirt.model.latent.form_detection import find_nonequivalent_forms

            spec = replace(spec, forms=find_nonequivalent_forms(responses, spec))
        spec.validate_priors()
        spec = replace(spec, priors=compute_linking_priors(spec) | spec.priors)
        return RunInputs(responses, spec), response_notes + connectivity_notes

    def _select_models(self) -> str | Sequence[str]:
        if self.model_option is not None:
            return self.model_option
        assert self.bank is not None
        return select_bank_models(self.bank)

    def _select_anchors(self, responses: Responses, released_items: frozenset[str]) -> Bank | None:
        if self.bank is None:
            return None
        candidates = self.bank.item_indices.keys() - released_items
        anchor_names = [item_name for item_name in responses.item_names if item_name in candidates]
        if not anchor_names:
            raise InputError("No anchor item remains to link these items to the bank's scale.")
        anchors = self.bank.select_items(anchor_names)
        validate_anchor_responses(responses, anchors.item_indices)
        return anchors


def _compile_identified_model(inputs: RunInputs) -> CompiledModel:
    assert inputs.model_spec is not None
    compiled_model = CompiledModel(inputs.responses, inputs.model_spec)
    validate_identifiability(compiled_model)
    return compiled_model
