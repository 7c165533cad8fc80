"""Bank files: the items' draws and the population of a run, with nothing about any person."""

from contextlib import closing

from fastirt.items.bank import Bank
from fastirt.store.checksums import Manifest
from fastirt.store.file_validation import translate_read_errors
from fastirt.store.hdf5 import ROOT_GROUP, GroupWriter, create_file
from fastirt.store.inputs import read_bank, write_bank
from fastirt.store.schema import BANK_KIND, write_file_identity, write_manifest
from fastirt.store.verified_file import VerifiedFile
from fastirt.utils.output_paths import FilePath, convert_to_path, open_atomic_output
from fastirt.utils.permissions import NO_PERMISSION_LIMIT, PermissionLimit


def write_bank_file(
    bank: Bank,
    path: FilePath,
    overwrite: bool = False,
    permission_limit: PermissionLimit = NO_PERMISSION_LIMIT,
) -> None:
    """Write `bank` to `path`, which may exist only if `overwrite`, within `permission_limit`."""
    with closing(create_file(None)) as file:
        manifest = Manifest()
        write_file_identity(GroupWriter(file, ROOT_GROUP, manifest), BANK_KIND)
        write_bank(GroupWriter(file, "bank", manifest), bank)
        write_manifest(file, manifest)
        file.flush()
        image = file.id.get_file_image()
    with open_atomic_output(path, overwrite, permission_limit) as temporary_path:
        temporary_path.write_bytes(image)


def is_bank_file(path: FilePath) -> bool:
    """Return whether the HDF5 file `path` is a bank file, and not a run."""
    file_path = convert_to_path(path)
    if not file_path.is_file():  # the name of an unfinished run
        return False
    with closing(VerifiedFile.open(file_path)) as file, translate_read_errors(path):
        return bool(file.root_attributes["kind"] == BANK_KIND)


def read_bank_file(path: FilePath) -> Bank:
    """Read and validate the bank file `path`."""
    with closing(VerifiedFile.open(convert_to_path(path))) as file, translate_read_errors(path):
        bank = read_bank(file)
        if bank is None:
            raise ValueError("it has no items")
        return bank
