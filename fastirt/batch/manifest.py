"""The fits that a study consists of, its output directory, and the fits that exist already."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from fastirt.batch.fingerprint import compute_fingerprint
from fastirt.data.responses import Responses
from fastirt.errors import InputError, LockHeldError
from fastirt.jobs.fit_request import FitRequest
from fastirt.options.command_line import replace_command_options
from fastirt.results.run import Run
from fastirt.results.study import FitSummary
from fastirt.store.added_fields import restore_absent_values
from fastirt.store.destination import DefaultName, RunOutput
from fastirt.store.reader import RunFile
from fastirt.store.study_directory import FitIdentity, StudyDirectory, build_file_names
from fastirt.utils.formatting import format_name_list
from fastirt.utils.output_paths import convert_to_output_path
from fastirt.utils.permissions import PermissionLimit


class _StudyModel(NamedTuple):
    request: FitRequest
    fingerprints: dict[str, str]  # by label


class StudyManifest:
    """The file name and the identity of each fit of a study.

    Parameters
    ----------
    subsets : mapping of str to Responses
        The responses of each label.
    request : FitRequest
        The options that all the fits share.
    split_column : str
        The column that defines the labels.
    is_seed_generated : bool
        Whether the seed of `request` was generated. If so, and the output directory contains a
        study, that study's seed is used instead.
    """

    def __init__(
        self,
        subsets: Mapping[str, Responses],
        request: FitRequest,
        *,
        split_column: str,
        is_seed_generated: bool,
    ) -> None:
        self.file_names = build_file_names(subsets)
        self._request = request
        self._is_seed_generated = is_seed_generated
        self._subsets = subsets
        self._split_column = split_column
        self._current_model = self._create_study_model(request)

    def build_identities(self, directory: StudyDirectory | None) -> dict[str, FitIdentity]:
        """Return, by file name, the identity that each fit in `directory` must have."""
        seed = self._select_seed(directory)
        fingerprints = self._select_model(directory).fingerprints
        return {
            file_name: FitIdentity(label, seed, fingerprints[label])
            for label, file_name in self.file_names.items()
        }

    def build_request(self, directory: StudyDirectory | None) -> FitRequest:
        """Return the request with the seed and the model that the study has in `directory`."""
        seed = self._select_seed(directory)
        request = self._select_model(directory).request
        return replace(
            request,
            settings=request.settings.with_seed(seed),
            command=replace_command_options(request.command, {"seed": seed}),
        )

    def uses_format_1_model(self, directory: StudyDirectory | None) -> bool:
        """Return whether `directory` holds this study as a release of format 1 began it."""
        return self._select_model(directory) is not self._current_model

    def _select_seed(self, directory: StudyDirectory | None) -> int:
        existing_seed = directory.seed if directory and self._is_seed_generated else None
        return self._request.settings.seed if existing_seed is None else existing_seed

    def _select_model(self, directory: StudyDirectory | None) -> _StudyModel:
        """The fits of a study are comparable only under one model, so the finished fits set it."""
        seed = self._select_seed(directory)
        identities = directory.fit_identities.values() if directory else ()
        stored = {fit.fingerprint for fit in identities if fit and fit.seed == seed}
        if (
            stored
            and stored.isdisjoint(self._current_model.fingerprints.values())
            and not stored.isdisjoint(self._format_1_model.fingerprints.values())
        ):
            return self._format_1_model
        return self._current_model

    @cached_property
    def _format_1_model(self) -> _StudyModel:
        request = self._request.restore_format_1_defaults()
        return self._create_study_model(
            replace(request, base_spec=restore_absent_values(request.base_spec))
        )

    def _create_study_model(self, request: FitRequest) -> _StudyModel:
        options_fingerprint = compute_fingerprint([self._split_column, request])
        fingerprints = {
            label: compute_fingerprint([options_fingerprint, responses])
            for label, responses in self._subsets.items()
        }
        return _StudyModel(request, fingerprints)


@contextmanager
def reserve_study_directory(
    output: RunOutput, overwrite: bool, manifest: StudyManifest, permission_limit: PermissionLimit
) -> Iterator[StudyDirectory | None]:
    """Lock the directory `output` for the study `manifest`, or yield None if `output` is None.

    A directory with other results is an error unless `overwrite` is set. For a default name, the
    first numbered directory that is empty or contains this study is used instead. A new directory
    and the files written to it are within `permission_limit`.
    """
    if output is None:
        yield None
        return
    if isinstance(output, DefaultName):
        candidates = output.generate_candidates("")
    else:
        candidates = iter([convert_to_output_path(output)])
    can_skip = isinstance(output, DefaultName) and not overwrite
    for path in candidates:
        if can_skip and not StudyDirectory.can_hold_study(path):
            continue
        with ExitStack() as stack:
            try:
                directory = stack.enter_context(StudyDirectory.open_locked(path, permission_limit))
            except LockHeldError:
                if can_skip:
                    continue
                raise
            conflicts = directory.find_conflicting_files(manifest.build_identities(directory))
            if overwrite or not conflicts:
                yield directory
                return
            if not can_skip:
                raise InputError(
                    f"{path} contains results from other data, options or seed: "
                    f"{format_name_list(conflicts)}. Choose another --out, or pass --force to "
                    "replace them."
                )


def read_existing_fits(
    directory: StudyDirectory, identities: Mapping[str, FitIdentity]
) -> dict[str, FitSummary]:
    """Summarize, by label, the files in `directory` that have their expected `identities`."""
    summaries = {}
    for file_name, identity in identities.items():
        if directory.fit_identities.get(file_name) == identity:
            with Run(RunFile.open(directory.path / file_name)) as run:
                summaries[identity.label] = FitSummary.from_run(run)
    return summaries
