"""The checks that a file must pass before it is read as a run, and their error messages."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
from h5py import h5d, h5l, h5o, h5z

from fastirt.errors import InputError
from fastirt.store.hdf5 import convert_attribute, open_file
from fastirt.store.schema import FORMAT_VERSION
from fastirt.utils.output_paths import PARTIAL_SUFFIX

# For any other filter, HDF5 would search for a plugin and execute it.
BUILT_IN_FILTERS = {h5z.FILTER_DEFLATE, h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32}
# The signature and version of a global heap, followed by a complete header.
HEAP_SIGNATURE = re.compile(rb"GCOL\x01(?=.{11})", re.DOTALL)
# The index and size of a heap object. The heap's own header has its size at the same offset.
HEAP_HEADER = struct.Struct("<H6xQ")
HEAP_ALIGNMENT = 8
FREE_SPACE_OBJECT_INDEX = 0


@contextmanager
def translate_read_errors(source_name: object) -> Iterator[None]:
    """Report any error in the block as an `InputError` about damage to `source_name`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        cause = error.args[0] if isinstance(error, KeyError) else error
        raise InputError(
            f"{source_name} is damaged or was changed by another program: {cause}. Copy it again "
            "from its source, or repeat the run."
        ) from error


def open_validated_file(path: Path) -> h5py.File:
    """Open `path`, and raise `InputError` unless it is a self-contained run of a known format."""
    try:
        file = open_file(path, prefer_locking=path.suffix != PARTIAL_SUFFIX)
    except OSError as error:
        raise InputError(f"{path} {_describe_open_failure(path, error)}") from None
    try:
        with translate_read_errors(path):
            _validate_format_version(file, path)
            _validate_global_heaps(file, _open_internal_datasets(file))
    except BaseException:
        file.close()
        raise
    return file


def _describe_open_failure(path: Path, error: OSError) -> str:
    if error.errno:
        return f"cannot be read: {os.strerror(error.errno)}."
    if not path.stat().st_size:
        return "is empty."
    if not h5py.is_hdf5(path):
        return "is not a run file. A run file is an HDF5 file, such as `fastirt fit` writes."
    if "truncated" in str(error):
        return "is truncated, possibly by an interrupted copy. Copy it again."
    return f"is damaged: {error}."


def _validate_format_version(file: h5py.File, path: Path) -> None:
    attributes = file.attrs
    version = attributes["format_version"] if "format_version" in list(attributes) else None
    version = convert_attribute(version)
    if not isinstance(version, int) or "fastirt_version" not in attributes:
        raise InputError(f"{path} is an HDF5 file, but not a run of fastirt.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from fastirt {attributes['fastirt_version']}; this "
            f"version reads formats up to {FORMAT_VERSION}. Upgrade fastirt."
        )


def _open_internal_datasets(file: h5py.File) -> Iterator[h5d.DatasetID]:
    """Reject external data, by which an untrusted run could copy local files into its tables."""
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
    for name, link_type in links:
        if link_type != h5l.TYPE_HARD:
            raise ValueError(f"{name.decode()!r} is a link, which fastirt does not follow")
        if isinstance(object_id := h5o.open(file.id, name), h5d.DatasetID):
            validate_storage(object_id)
            yield object_id


def validate_storage(dataset: h5d.DatasetID) -> None:
    """Raise `ValueError` if reading `dataset` would open another file or load a plugin."""
    creation_properties = dataset.get_create_plist()
    filters = {
        creation_properties.get_filter(index)[0]
        for index in range(creation_properties.get_nfilters())
    }
    if creation_properties.get_layout() == h5d.VIRTUAL or creation_properties.get_external_count():
        raise ValueError("it takes data from other files, which fastirt does not follow")
    if filters - BUILT_IN_FILTERS:
        raise ValueError("it needs an HDF5 plugin, which fastirt does not load")


def _validate_global_heaps(file: h5py.File, datasets: Iterator[h5d.DatasetID]) -> None:
    """Check the global heaps, which store text in the gaps between datasets.

    They have no checksum, and on a corrupt heap HDF5 2.0 enters an infinite loop that SIGINT does
    not interrupt.
    """
    # Consuming `datasets` validates them, so this precedes the platform check.
    extents = sorted(
        (offset, dataset.get_storage_size())
        for dataset in datasets
        if (offset := dataset.get_offset())
    )
    if not hasattr(os, "pread"):
        return
    descriptor = file.id.get_vfd_handle()
    extents.append((os.fstat(descriptor).st_size, 0))
    gap_start = 0
    for offset, size in extents:
        gap = os.pread(descriptor, max(offset - gap_start, 0), gap_start)
        if not all(_is_valid_heap(gap, match.start()) for match in HEAP_SIGNATURE.finditer(gap)):
            raise ValueError("its labels cannot be read")
        gap_start = offset + size


def _is_valid_heap(data: bytes, heap_start: int) -> bool:
    """Return whether the objects of the heap at `heap_start` fill it exactly."""
    _, heap_size = HEAP_HEADER.unpack_from(data, heap_start)
    heap_end = heap_start + heap_size
    offset = heap_start + HEAP_HEADER.size
    while offset + HEAP_HEADER.size <= heap_end <= len(data):
        object_index, object_size = HEAP_HEADER.unpack_from(data, offset)
        if object_index == FREE_SPACE_OBJECT_INDEX:
            return bool(offset + object_size == heap_end)
        padding = -object_size % HEAP_ALIGNMENT
        offset += HEAP_HEADER.size + object_size + padding
    return bool(offset <= heap_end <= len(data))
