"""The directory of a study: one run file for each label, and one summary table."""

import hashlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.store.destination import LOCK_SUFFIX, RUN_SUFFIX, get_partial_path, lock_path
from fastirt.store.reader import RunFile
from fastirt.table.table import Table
from fastirt.utils.output_paths import open_atomic_output, validate_not_input
from fastirt.utils.permissions import PermissionLimit

SUMMARY_FILE_NAME = "summary.csv"
MAX_STEM_LENGTH = 40
LABEL_HASH_LENGTH = 12
WINDOWS_RESERVED_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class FitIdentity(NamedTuple):
    """Identifies one fit of a study. It is stored as the root attribute `study`."""

    label: str
    seed: int  # of the study, not of this fit
    fingerprint: str  # a hash of the data and the options

    @classmethod
    def from_json(cls, text: str) -> FitIdentity:
        """Parse the `text` that `to_json` returned."""
        stored_fields = json.loads(text)
        return cls(
            label=stored_fields["label"],
            seed=stored_fields["seed"],
            fingerprint=stored_fields["fingerprint"],
        )

    def to_json(self) -> str:
        """Return the text of the root attribute."""
        return json.dumps({"label": self.label, "seed": self.seed, "fingerprint": self.fingerprint})


def build_file_names(labels: Iterable[str]) -> dict[str, str]:
    """Return a file name for each of `labels` that is valid and distinct on any file system.

    A label that is already such a name is its own stem. Any other is sanitized and gets a hash.
    """
    normalized_labels = {label: unicodedata.normalize("NFKC", label).casefold() for label in labels}
    label_counts = Counter(normalized_labels.values())
    file_names = {}
    for label, normalized_label in normalized_labels.items():
        stem = re.sub(r"[^\w.-]+", "_", label).lstrip(".-")[:MAX_STEM_LENGTH]
        if WINDOWS_RESERVED_NAME.fullmatch(stem):
            stem = f"_{stem}"
        if stem != label or label_counts[normalized_label] > 1:
            stem += "~" + hashlib.sha256(label.encode()).hexdigest()[:LABEL_HASH_LENGTH]
        file_names[label] = stem + RUN_SUFFIX
    return file_names


class StudyDirectory:
    """The directory at `path` and the fits in it.

    `fit_identities` has an entry for each .h5 file, by file name. The entry is None unless the file
    is a finished fit of a study. The methods' `expected_identities` has the same keys for the fits
    of the study that is being run. New files are within `permission_limit`.
    """

    def __init__(self, path: Path, permission_limit: PermissionLimit) -> None:
        self.path = path
        self._permission_limit = permission_limit
        self.fit_identities = {
            run_path.name: _read_fit_identity(run_path) for run_path in _list_run_paths(path)
        }

    @classmethod
    @contextmanager
    def open_locked(cls, path: Path, permission_limit: PermissionLimit) -> Iterator[StudyDirectory]:
        """Create the directory `path` if necessary, and lock it against other studies."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, but with --each, --out names a directory.")
        try:
            permission_limit.create_directory(path)
        except OSError as error:
            raise InputError(f"{path} cannot be created: {error.strerror}.") from None
        with lock_path(path / SUMMARY_FILE_NAME):
            yield cls(path, permission_limit)

    @staticmethod
    def can_hold_study(path: Path) -> bool:
        """Return whether `path` is absent, an empty directory, or the directory of a study."""
        if not path.is_dir():
            return not os.path.lexists(path)
        is_empty = all(entry.suffix == LOCK_SUFFIX for entry in path.iterdir())
        return is_empty or any(map(_read_fit_identity, _list_run_paths(path)))

    @property
    def seed(self) -> int | None:
        """The seed of the study here; of the newest, if one study is replacing another."""
        seeds = {name: identity.seed for name, identity in self._study_fits.items()}
        if not seeds:
            return None
        return seeds[max(seeds, key=lambda name: (self.path / name).stat().st_mtime_ns)]

    def find_conflicting_files(self, expected_identities: Mapping[str, FitIdentity]) -> list[str]:
        """Return the files that the study of `expected_identities` would replace or delete."""
        # An unrelated file under an unused name has None on both sides, so it is no conflict.
        file_names = [
            name
            for name, identity in self.fit_identities.items()
            if identity != expected_identities.get(name)
        ]
        if not self._study_fits and (self.path / SUMMARY_FILE_NAME).exists():
            file_names.append(SUMMARY_FILE_NAME)  # no study wrote it
        return file_names

    def validate_inputs_preserved(
        self, file_names: Iterable[str], input_sources: Sequence[object]
    ) -> None:
        """Raise `InputError` if writing `file_names` could remove one of `input_sources`."""
        for name in {*file_names, *self._study_fits, SUMMARY_FILE_NAME}:
            validate_not_input(self.path / name, input_sources)

    def write_fit(self, file_name: str, image: bytes, identity: FitIdentity) -> None:
        """Write `image`, the run file of the fit `identity`, atomically as `file_name`."""
        run_path = self.path / file_name
        with (
            lock_path(run_path),
            open_atomic_output(run_path, True, self._permission_limit) as temporary_path,
        ):
            temporary_path.write_bytes(image)
            # `resume` would prefer an interrupted extension of the previous fit to this file.
            get_partial_path(run_path).unlink(missing_ok=True)
        self.fit_identities[file_name] = identity

    def finalize_study(
        self, expected_identities: Mapping[str, FitIdentity], summary_table: Table | None
    ) -> None:
        """Write `summary_table`, and delete the fits that are not in `expected_identities`.

        `summary_table` is None if no fit succeeded. The previous study is then left intact.
        """
        if summary_table is None:
            return
        summary_table.to_csv(self.path / SUMMARY_FILE_NAME, force=True)
        for name, identity in self._study_fits.items():
            if identity != expected_identities.get(name):
                (self.path / name).unlink(missing_ok=True)

    @property
    def _study_fits(self) -> dict[str, FitIdentity]:
        return {name: identity for name, identity in self.fit_identities.items() if identity}


def _list_run_paths(directory: Path) -> list[Path]:
    return sorted(directory.glob(f"*{RUN_SUFFIX}"))


def _read_fit_identity(path: Path) -> FitIdentity | None:
    with (
        suppress(InputError, KeyError, TypeError, ValueError),
        closing(RunFile.open(path)) as run_file,
    ):
        if run_file.is_finished:
            return FitIdentity.from_json(run_file.text_attributes["study"])
    return None
