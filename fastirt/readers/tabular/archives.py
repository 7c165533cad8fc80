"""Extraction of a file from a gzip or ZIP archive, within the size limit."""

import gzip
import io
import zlib
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from fastirt.errors import InputError
from fastirt.readers import limits
from fastirt.utils.formatting import format_name_list

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

_DECOMPRESSION_CHUNK_BYTES = 2**20
_MAX_DEFLATE_RATIO = 1032  # the largest possible ratio of decompressed to compressed size
_OFFICE_MANIFEST_NAME = "[Content_Types].xml"
_OPEN_DOCUMENT_MANIFEST_NAME = "META-INF/manifest.xml"


def decompress_gzip(source_name: str, content: bytes) -> bytes:
    """Return the file that the gzip `content` contains."""
    try:
        if len(content) * _MAX_DEFLATE_RATIO > limits.MAX_FILE_BYTES:
            # The result could exceed the limit, so measure it first and discard the output.
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
                while file.read(_DECOMPRESSION_CHUNK_BYTES):
                    limits.validate_file_size(source_name, file.tell())
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source_name} is a damaged gzip file: {error}.") from None


def extract_zip_member(source_name: str, content: bytes) -> bytes:
    """Return the only file of the ZIP archive `content`, or `content` if it is a workbook."""
    from zipfile import ZipFile

    try:
        archive = ZipFile(io.BytesIO(content))
        if _OFFICE_MANIFEST_NAME in archive.namelist():
            return content
        member = _select_member(source_name, archive)
        limits.validate_file_size(source_name, member.file_size)
        with archive.open(member) as file:
            return file.read(member.file_size + 1)  # reaching the end verifies the checksum
    except InputError:
        raise
    except Exception as error:  # each compression method has its own errors
        raise InputError(
            f"{source_name} cannot be read as a ZIP archive or .xlsx workbook: {error}."
        ) from None


def _select_member(source_name: str, archive: ZipFile) -> ZipInfo:
    if _OPEN_DOCUMENT_MANIFEST_NAME in archive.namelist():
        raise InputError(f"{source_name} is an OpenDocument file. Save it as .xlsx or CSV.")
    members = [
        member
        for member in archive.infolist()
        # macOS adds a hidden file for each file that it archives.
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        names = format_name_list([member.filename for member in members]) or "none"
        raise InputError(
            f"{source_name}: a ZIP archive must contain one file, but this one has {names}. "
            "Extract the file that you need."
        )
    return members[0]
