"""The output path of a run and its lock. A run is NAME.partial until it finishes, then NAME."""

import errno
import itertools
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fastirt.errors import InputError, LockHeldError
from fastirt.utils.output_paths import (
    PARTIAL_SUFFIX,
    FilePath,
    OutputTarget,
    convert_to_path,
    validate_not_input,
)

RUN_SUFFIX = ".h5"
LOCK_SUFFIX = ".lock"
# The errors of `flock` on a file system without locks, such as NFS without its lock daemon.
LOCKS_UNSUPPORTED_ERRNOS = frozenset({errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP})


class DefaultName:
    """An output name that the user did not choose: `stem`, with a number if that is in use."""

    def __init__(self, stem: str) -> None:
        self.stem = stem

    def generate_candidates(self, suffix: str) -> Iterator[Path]:
        """Yield the paths STEM, STEM-2, STEM-3 and so on, each ending in `suffix`."""
        yield Path(self.stem + suffix)
        for number in itertools.count(2):
            yield Path(f"{self.stem}-{number}{suffix}")


# None keeps the run in memory.
type RunOutput = FilePath | DefaultName | None


def get_partial_path(path: Path) -> Path:
    """Return the name that the run `path` has until it finishes."""
    return path.with_name(path.name + PARTIAL_SUFFIX)


def resolve_symlink(path: Path) -> Path:
    """Return the target of `path` if it is a symbolic link, so that a run preserves the link."""
    return Path(os.path.realpath(path)) if os.path.islink(path) else path


def format_resume_command(path: Path) -> str:
    """Return the command that resumes the run `path`, quoted for a message."""
    return f"`fastirt resume {shlex.quote(str(path))}`"


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Hold the lock file PATH.lock, or raise `LockHeldError` if another run holds it.

    The operating system releases the lock when its process ends for any reason. On a file system
    without locks, the existence of the lock file is the lock, and it can outlive a killed process.
    """
    lock_file_path = path.with_name(path.name + LOCK_SUFFIX)
    with ExitStack() as stack:
        try:
            if not _acquire_native_lock(stack, path, lock_file_path):
                _acquire_soft_lock(stack, path, lock_file_path)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None
        yield


def _acquire_native_lock(stack: ExitStack, path: Path, lock_file_path: Path) -> bool:
    """Lock `lock_file_path` until `stack` exits. Return False if the file system has no locks."""
    from filelock import FileLock, Timeout

    # A failed `FileLock` leaves an empty file, which `SoftFileLock` treats as held. Creating the
    # file here shows whether it belongs to this process, and so whether it is safe to delete.
    try:
        lock_file_path.touch(exist_ok=False)
        is_new_file = True
    except FileExistsError:
        is_new_file = False
    try:
        stack.enter_context(FileLock(lock_file_path, blocking=False, fallback_to_soft=False))
    except Timeout:
        raise LockHeldError(f"Another run is writing {path}. Wait for it, or stop it.") from None
    except OSError as error:
        if error.errno not in LOCKS_UNSUPPORTED_ERRNOS:
            raise
        if is_new_file:
            _remove_lock_file(lock_file_path)
        return False
    # filelock leaves the file in place. Deleting it before the release is safe, because filelock
    # never accepts a lock on a deleted file.
    stack.callback(_remove_lock_file, lock_file_path)
    return True


def _acquire_soft_lock(stack: ExitStack, path: Path, lock_file_path: Path) -> None:
    """Create `lock_file_path` exclusively, and delete it when `stack` exits."""
    from filelock import SoftFileLock, Timeout

    try:
        stack.enter_context(SoftFileLock(lock_file_path, blocking=False))
    except Timeout:
        raise LockHeldError(
            f"Another run may be writing {path}; this file system does not support locks, so that "
            f"cannot be checked. If no other run is active, delete {lock_file_path}."
        ) from None


def _remove_lock_file(lock_file_path: Path) -> None:
    with suppress(OSError):  # Windows cannot delete an open file
        lock_file_path.unlink()


def validate_destination(
    output: RunOutput, overwrite: bool, input_sources: Iterable[object]
) -> None:
    """Raise `InputError` if `output` is among `input_sources` or cannot be reserved.

    Call this before reading the data, so that a bad path fails early. `overwrite` permits an
    existing file.
    """
    if isinstance(output, DefaultName):
        if overwrite:
            validate_not_input(next(output.generate_candidates(RUN_SUFFIX)), input_sources)
    elif output is not None:
        validate_not_input(convert_to_path(output), input_sources)
    with reserve_output_path(output, overwrite):
        pass


@contextmanager
def reserve_output_path(output: RunOutput, overwrite: bool) -> Iterator[Path | None]:
    """Lock and yield the path of a new run, or yield None if `output` is None.

    Without `overwrite`, an existing path is an error and a `DefaultName` takes the next number.
    """
    if output is None:
        yield None
        return
    if not isinstance(output, DefaultName):
        reservation = _reserve_explicit_path(output, overwrite)
    elif overwrite:
        reservation = _reserve_explicit_path(next(output.generate_candidates(RUN_SUFFIX)), True)
    else:
        reservation = _reserve_unused_path(output)
    with reservation as path:
        yield path


@contextmanager
def _reserve_unused_path(default_name: DefaultName) -> Iterator[Path]:
    for path in filter(_is_unused, default_name.generate_candidates(RUN_SUFFIX)):
        with ExitStack() as stack:
            try:
                stack.enter_context(lock_path(path))
            except LockHeldError:
                continue
            if _is_unused(path):  # another run may have finished before the lock was acquired
                yield path
                return


def _is_unused(path: Path) -> bool:
    return not (os.path.lexists(path) or os.path.lexists(get_partial_path(path)))


@contextmanager
def _reserve_explicit_path(output: FilePath, overwrite: bool) -> Iterator[Path]:
    path = resolve_symlink(Path(output))
    try:
        OutputTarget(path, overwrite=True).validate()
        is_special_file = path.exists() and not path.is_file()
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror}.") from None
    if is_special_file:
        raise InputError(f"{output} is a pipe or a device; a run needs a regular file.")
    if path.suffix == PARTIAL_SUFFIX:
        raise InputError(
            f"{output}: the suffix {PARTIAL_SUFFIX} marks unfinished runs. Choose another name."
        )
    with lock_path(path):
        if os.path.lexists(get_partial_path(path)) and not overwrite:
            raise InputError(
                f"{get_partial_path(path)} holds an interrupted run. Finish it with "
                f"{format_resume_command(path)}, or pass --force to start again."
            )
        OutputTarget(output, overwrite).validate()
        yield path
