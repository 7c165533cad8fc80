"""Size limits. Input that exceeds one is rejected before it can exhaust the memory."""

from fastirt.errors import InputError

MAX_CATEGORY_COUNT = 101  # per item; enough for a slider from 0 to 100
MAX_CODE_COUNT = 254  # distinct non-empty texts among the responses to one item
MAX_COLUMN_COUNT = 1_000_000  # per table
MAX_CELL_COUNT = 2**31  # per table, including empty cells
MAX_LINE_LENGTH = 2**25  # characters
MAX_FILE_BYTES = 2**31  # after decompression


def validate_file_size(source_name: str, byte_count: int) -> None:
    """Raise `InputError` if the uncompressed size `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"{source_name} exceeds the limit of {MAX_FILE_BYTES:,} bytes (uncompressed)."
        )
