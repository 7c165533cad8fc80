"""Validation of output paths, and atomic replacement of output files."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path

from fastirt.errors import InputError
from fastirt.utils.permissions import NO_PERMISSION_LIMIT, PermissionLimit
from fastirt.utils.records import define_record

type FilePath = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"  # appended to a run file's name until the run is complete
STANDARD_STREAM = "-"
STANDARD_INPUT_DESCRIPTOR = 0
# A temporary file's name includes at most this many characters of its target's name.
MAX_TEMPORARY_NAME_LENGTH = 40
SYNC_UNSUPPORTED_ERRNOS = frozenset({errno.EINVAL, errno.ENOSYS, errno.ENOTSUP})
# Suffixes of formats that the package never writes.
UNSUPPORTED_SUFFIXES = frozenset(
    {".dta", ".gz", ".json", ".jsonl", ".ods", ".parquet", ".pdf"}
    | {".png", ".rds", ".sav", ".tsv", ".xls", ".xlsx", ".zip"}
)


class FileFormat(Enum):
    """An output format, with its `description` for messages and its `suffixes`, default first."""

    CSV = ("CSV", (".csv",))
    RUN_FILE = ("a run file in HDF5", (".h5", ".hdf5", ".nc"))
    HTML = ("an HTML page", (".html", ".htm"))

    def __init__(self, description: str, suffixes: tuple[str, ...]) -> None:
        self.description = description
        self.suffixes = suffixes


@define_record
class OutputTarget:
    """An output file with the conditions under which it may be written.

    Parameters
    ----------
    path : str or path-like
        The file to write.
    overwrite : bool, default False
        Whether an existing file may be replaced.
    input_paths : iterable, default ()
        The inputs of the command, which are never replaced. See `is_input_file`.
    """

    path: FilePath
    overwrite: bool = False
    input_paths: Iterable[object] = ()

    def validate(self, file_format: FileFormat | None = None) -> None:
        """Raise InputError if the path is not writable or its suffix contradicts `file_format`.

        Call this before a long computation, so that an invalid path is reported immediately.
        """
        path = convert_to_output_path(self.path)
        if path.is_dir():
            raise InputError(f"{self.path} is a directory. Specify a file name.")
        if not path.parent.is_dir():
            raise InputError(f"{self.path} cannot be written: there is no directory {path.parent}.")
        validate_not_input(self.path, self.input_paths)
        if path.is_file() and not self.overwrite:
            raise InputError(f"{self.path} exists already. Pass --force to replace it.")
        if file_format is not None:
            validate_format_suffix(self.path, file_format)


def convert_to_path(value: object) -> Path:
    """Return `value` as a Path, or raise InputError if it is not a string or path-like."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {type(value).__name__}.")
    return Path(value)


def convert_to_output_path(value: object) -> Path:
    """Return `value` as the Path of an output that cannot be written to standard output."""
    if _is_standard_stream(value):
        raise InputError(
            "Only a command's table can be written to standard output (-). Specify a file name."
        )
    return convert_to_path(value)


def has_format_suffix(path: FilePath | None, file_format: FileFormat) -> bool:
    """Return whether `path` ends in a suffix of `file_format`, ignoring case."""
    return path is not None and convert_to_path(path).name.lower().endswith(file_format.suffixes)


def validate_format_suffix(path: FilePath, file_format: FileFormat) -> None:
    """Raise InputError if the suffix of `path` denotes a format other than `file_format`.

    Programs choose a parser by the suffix, so they could not open such a file.
    """
    output_path = convert_to_output_path(path)
    denotes_other_format = output_path.suffix.lower() in UNSUPPORTED_SUFFIXES or any(
        has_format_suffix(output_path, other_format)
        for other_format in FileFormat
        if other_format is not file_format
    )
    if not denotes_other_format:
        return
    stem, _ = os.path.splitext(str(path).removesuffix(".gz"))
    message = (
        f"{path} would contain {file_format.description}, which its extension does not match. "
        f"Name it {stem}{file_format.suffixes[0]}."
    )
    if file_format is FileFormat.RUN_FILE:
        message += " `fastirt export` writes its tables as CSV."
    raise InputError(message)


def validate_table_output(
    path: FilePath | None, overwrite: bool, input_paths: Iterable[object]
) -> None:
    """Validate `path` as a CSV `OutputTarget`. None denotes standard output, which is valid."""
    if path is not None:
        OutputTarget(path, overwrite, input_paths).validate(FileFormat.CSV)


def is_input_file(path: FilePath, input_paths: Iterable[object]) -> bool:
    """Return whether `path` is the same file as one of `input_paths`, under any name.

    An input is a path, "-" for standard input, or an object with a `path` attribute, such as a
    run. Any other input is in memory and matches no file.
    """
    output_statuses = list(_stat_files(path))
    return any(
        os.path.samestat(input_status, output_status)
        for source in input_paths
        for input_status in _stat_input(source)
        for output_status in output_statuses
    )


def validate_not_input(path: FilePath, input_paths: Iterable[object]) -> None:
    """Raise InputError if writing `path` would replace one of `input_paths`."""
    if is_input_file(path, input_paths):
        raise InputError(f"{path} is one of the inputs. Give the output another name.")


def read_permission_limit(input_paths: Iterable[object]) -> PermissionLimit:
    """Return the limit on the permissions of outputs of `input_paths`; see `is_input_file`."""
    return PermissionLimit.from_statuses(
        status for source in input_paths for status in _stat_input(source)
    )


def sync_path(path: Path) -> None:
    """Wait until the file or directory `path` is on the disk, so that it survives a power cut."""
    # Windows syncs only a file that is open for writing.
    flags = os.O_RDWR if os.name == "nt" else os.O_RDONLY
    try:
        descriptor = os.open(path, flags)
    except PermissionError:  # a directory on Windows, or one without read permission
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in SYNC_UNSUPPORTED_ERRNOS:
            raise
    finally:
        os.close(descriptor)


def replace_durably(source_path: Path, target_path: Path) -> None:
    """Rename the closed file `source_path`, so that a power cut leaves the old or the new file."""
    sync_path(source_path)
    os.replace(source_path, target_path)
    sync_path(target_path.parent)


@contextmanager
def open_atomic_output(
    path: FilePath, overwrite: bool = False, permission_limit: PermissionLimit = NO_PERMISSION_LIMIT
) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block raises no exception.

    An existing file is replaced only if `overwrite` is true. A pipe or device is yielded itself,
    because renaming would replace it with a regular file. The file's mode is within
    `permission_limit`.
    """
    target = OutputTarget(path, overwrite)
    target.validate()
    output_path = Path(path)
    if output_path.exists() and not output_path.is_file():
        yield output_path
        return
    output_path = output_path.resolve()
    temporary_name = f".{os.urandom(6).hex()}.{output_path.name[-MAX_TEMPORARY_NAME_LENGTH:]}"
    temporary_path = output_path.with_name(temporary_name)
    try:
        permission_limit.create_file(temporary_path, [output_path])
        yield temporary_path
        target.validate()  # another process may have created the file meanwhile
        replace_durably(temporary_path, output_path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _is_standard_stream(value: object) -> bool:
    return isinstance(value, str) and value == STANDARD_STREAM


def _stat_input(source: object) -> Iterable[os.stat_result]:
    if _is_standard_stream(source):
        with suppress(OSError):
            return [os.fstat(STANDARD_INPUT_DESCRIPTOR)]
    return _stat_files(getattr(source, "path", source))


def _stat_files(path: object) -> Iterator[os.stat_result]:
    """Yield the status of `path` and of its partial run file, for those that are regular files."""
    if isinstance(path, str | os.PathLike):
        with suppress(OSError, ValueError):
            for candidate in (path, os.path.realpath(path) + PARTIAL_SUFFIX):
                if os.path.isfile(candidate):
                    yield os.stat(candidate)
