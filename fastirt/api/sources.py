"""Detection of runs among arguments that may be either a run or a table."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from fastirt.options.types import Source
from fastirt.utils.output_paths import PARTIAL_SUFFIX

if TYPE_CHECKING:
    from fastirt.analysis.posterior import Posterior
    from fastirt.items.bank import Bank

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


@contextmanager
def open_posterior(source: Source) -> Iterator[Posterior | None]:
    """Yield the posterior of `source` if it is a `Run` or a run file's path, and otherwise None.

    h5py is imported only for a run.
    """
    if not (hasattr(source, "posterior_view") or _is_hdf5_file(source)):
        yield None
        return
    from fastirt.results.run import Run, warn_if_unfinished
    from fastirt.store.reader import RunFile

    with nullcontext(source) if isinstance(source, Run) else Run(RunFile.open(source)) as run:
        warn_if_unfinished(run.file)
        yield run.posterior_view


def load_stored_bank(source: Source) -> Bank | None:
    """Return the items of a `Run`, run file or bank file, or None if `source` is none of these."""
    if _is_hdf5_file(source):
        from fastirt.store.bank_file import is_bank_file, read_bank_file

        if is_bank_file(source):
            return read_bank_file(source)
    with open_posterior(source) as posterior:
        return None if posterior is None else posterior.bank


def _is_hdf5_file(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    path = source if os.path.exists(source) else os.fsdecode(source) + PARTIAL_SUFFIX
    if os.path.isfile(path):  # A pipe can be read only once.
        with suppress(OSError), open(path, "rb") as file:  # The table reader reports the error.
            return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE
    return False
