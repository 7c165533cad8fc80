"""Lines and rows of delimited text, for detecting its dialect and locating its table."""
from libc.stdint cimport uint8_t

cdef enum:
    BLOCK_BYTES = 224  # a multiple of the vector width whose line count fits in one byte


def split_rows(str text, str separator, Py_ssize_t max_cell_count):
    """Yield (line number, byte offset, cells) for each row of `text` that is not an empty line.

    A row is truncated after `max_cell_count` + 1 cells, and a truncated row is the last.
    """
    cdef Cursor cursor = create_cursor(text, separator)
    cdef const char *start = cursor.position
    cdef list cells
    while cursor.position < cursor.end:
        if cursor.position[0] == c"\n" or cursor.position[0] == c"\r":
            read_field(&cursor)
            continue
        line_number = cursor.line_number
        byte_offset = cursor.position - start
        cells = [decode_field(read_field(&cursor))]
        while not cursor.is_row_end and len(cells) <= max_cell_count:
            cells.append(decode_field(read_field(&cursor)))
        yield line_number, byte_offset, cells
        if not cursor.is_row_end:
            return


def count_lines(str text):
    """Return the number of line breaks (LF, CR or CRLF) in `text`, plus 1."""
    cdef Cursor cursor = create_cursor(text, "\n")
    cdef const char *block = cursor.position
    cdef Py_ssize_t line_count = 1
    cdef Py_ssize_t i, block_size
    cdef uint8_t break_count  # one byte, so that a vector holds as many counters as possible
    with nogil:
        while block < cursor.end:
            block_size = min(cursor.end - block, <Py_ssize_t> BLOCK_BYTES)
            break_count = 0
            for i in range(block_size):
                break_count += (block[i] == c"\n") | (block[i] == c"\r") & (block[i + 1] != c"\n")
            line_count += break_count
            block += block_size
    return line_count
