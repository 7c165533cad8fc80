"""Dictionary encoding of a table: an integer code for each distinct text of each column.

A text is then interpreted once, not once for each cell. These loops hold the GIL, because a new
text becomes a Python string.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport fabs, floor, isnan
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from fastirt.kernels.responses.tokenizer cimport (
    Cursor, Field, create_cursor, decode_field, load_word, read_field,
)

import numpy as np

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch(address)
    /* A Field that is passed to a function goes through memory, which stalls the pipeline. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #else
    #define prefetch(address) ((void) 0)
    #endif
    """
    void prefetch(const void *address) noexcept nogil

cdef enum:
    OVERFLOW_CODE = 255  # in `codes`, shared by the 255th and all later texts of a column
    SYMBOL_COUNT = 64  # a symbol is a character from "0" to "o", which covers digits and options
    MAX_INLINE_BYTES = 7  # a text up to this size is stored in its key
    QUEUE_CAPACITY = 64  # cells whose buckets are prefetched before they are looked up
    INITIAL_BUCKET_COUNT = 64  # a power of 2
    LINES_PER_SIGNAL_CHECK = 4096

cdef uint64_t GOLDEN_MULTIPLIER = 0x9E3779B97F4A7C15ULL  # 2^64 divided by the golden ratio

# An element of the hash table from column and text to code.
cdef struct Bucket:
    uint64_t key
    int32_t column
    int32_t code  # 0 in an empty bucket

cdef struct Cell:
    const char *start  # of its text
    Py_ssize_t size  # of its text, in bytes
    uint64_t key
    int32_t row
    int32_t column

cdef struct ColumnState:
    uint8_t symbol_codes[SYMBOL_COUNT]  # the code of each one-symbol text; 0 until it occurs
    int32_t *full_codes  # the column's row of ColumnFactorizer.full_codes, or NULL
    Py_ssize_t text_count  # distinct texts, without the empty text


cdef inline bint trim_field(Field *field) noexcept nogil:
    """Remove trailing spaces. Return whether the bytes are certain to equal decode_field(field)."""
    while field.size and field.start[field.size - 1] == c" ":
        field.size -= 1
    if field.size == 0:
        return True
    return (c" " < <uint8_t> field.start[0] < 128
            and c" " < <uint8_t> field.start[field.size - 1] < 128
            and not (field.is_quoted and memchr(field.start, c'"', field.size)))


cdef inline uint64_t compute_key(Field field, Py_ssize_t readable_bytes) noexcept nogil:
    """Return a short text itself with its size in the top byte, or a hash with the top bit set.

    `readable_bytes` is the size of the buffer from `field.start` on, or 0 if it is unknown.
    """
    cdef uint64_t key = <uint64_t> field.size << 56
    cdef Py_ssize_t i
    if field.size > MAX_INLINE_BYTES:
        for i in range(0, field.size - 8, 8):
            key = (key ^ key >> 32 ^ load_word(field.start + i)) * GOLDEN_MULTIPLIER
        key = (key ^ key >> 32 ^ load_word(field.start + field.size - 8)) * GOLDEN_MULTIPLIER
        return key | 1ULL << 63
    if readable_bytes >= 8:
        return key | load_word(field.start) & (1ULL << 8 * field.size) - 1
    for i in range(field.size):
        key |= <uint64_t> <uint8_t> field.start[i] << 8 * i
    return key


cdef inline uint8_t get_symbol_index(const char *position) noexcept nogil:
    """Return the index of the symbol at `position`; at least SYMBOL_COUNT for other characters."""
    return <uint8_t> (position[0] - c"0")


cdef str format_number(double value):
    """Return `value` as text: empty for NaN, and without a decimal point for an integer."""
    if isnan(value):
        return ""
    return str(<long long> value) if value == floor(value) and fabs(value) < 1e18 else repr(value)


cpdef str format_cell_value(value):
    """Return `value`, from a data frame, a workbook or JSON, as the text of a CSV cell."""
    if value is None:
        return ""
    if isinstance(value, float):
        return format_number(value)
    return str(value).strip().replace("\0", "\\x00")  # a NUL would end the text in a run file


@cython.final
cdef class ColumnFactorizer:
    """Encodes a table of `row_count` rows and `column_count` columns.

    In each column, code 0 is the empty text, and later codes follow the order of first appearance.

    Attributes
    ----------
    codes : ndarray of uint8, shape (row_count, column_count)
        Codes that saturate at OVERFLOW_CODE.
    full_codes : ndarray of int32, shape (len(full_column_indices), row_count)
        Codes without that limit, for the columns in `full_column_indices`.
    """

    cdef readonly object codes
    cdef readonly object full_codes
    cdef uint8_t *code_data  # the buffer of `codes`
    cdef Py_ssize_t row_count
    cdef Py_ssize_t column_count
    cdef list distinct_texts  # for each column, the text of each code
    cdef uint64_t[::1] column_buffer  # owns `columns`
    cdef uint64_t[::1] bucket_buffer  # owns `buckets`
    cdef ColumnState *columns
    cdef Bucket *buckets  # a hash table with linear probing, at most half full
    cdef Py_ssize_t bucket_count  # a power of 2
    cdef Py_ssize_t used_bucket_count
    cdef Cell queue[QUEUE_CAPACITY]  # cells that the next flush_queue encodes
    cdef Py_ssize_t queue_length

    def __init__(self, Py_ssize_t row_count, Py_ssize_t column_count, full_column_indices):
        cdef Py_ssize_t index, column
        # With an extra row, even an empty table has an address.
        codes = np.zeros((row_count + 1) * max(column_count, 1), np.uint8)
        full_codes = np.zeros((len(full_column_indices), row_count + 1), np.int32)
        cdef uint8_t[::1] code_view = codes
        cdef int32_t[:, ::1] full_code_view = full_codes
        self.row_count = row_count
        self.column_count = column_count
        self.code_data = &code_view[0]
        self.codes = codes[:row_count * column_count].reshape(row_count, column_count)
        self.full_codes = full_codes[:, :row_count]
        self.column_buffer = np.zeros(column_count * sizeof(ColumnState) // 8 + 1, np.uint64)
        self.columns = <ColumnState *> &self.column_buffer[0]
        self.distinct_texts = [[""] for _ in range(column_count)]
        self.resize_hash_table(INITIAL_BUCKET_COUNT)
        for index, column in enumerate(full_column_indices):
            if not 0 <= column < column_count:
                raise IndexError(f"full_column_indices has {column}; column_count={column_count}")
            self.columns[column].full_codes = &full_code_view[index, 0]

    def get_distinct_texts(self):
        """Return, for each column, the text of each code."""
        return [tuple(texts) for texts in self.distinct_texts]

    def encode_numbers(self, const double[:, :] values, Py_ssize_t first_row,
                       Py_ssize_t first_column):
        """Encode the block `values` at (`first_row`, `first_column`). NaN is an empty cell."""
        cdef Py_ssize_t i, j
        cdef double value
        cdef int32_t code
        self.validate_block(first_row, values.shape[0], first_column, values.shape[1])
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                value = values[i, j]
                code = 0
                if 0 <= value <= 9 and value == <int> value:
                    code = self.columns[first_column + j].symbol_codes[<int> value]
                if code == 0 and not isnan(value):
                    code = self.encode_string(first_column + j, format_number(value))
                self.set_code(first_row + i, first_column + j, code)

    def encode_values(self, list values, Py_ssize_t column_count, Py_ssize_t first_row,
                      Py_ssize_t first_column):
        """Encode a block of `column_count` columns at (`first_row`, `first_column`).

        `values` lists Python objects in row-major order.
        """
        cdef Py_ssize_t row_count = len(values) // max(column_count, 1)
        cdef Py_ssize_t i, j
        cdef int32_t code
        self.validate_block(first_row, row_count, first_column, column_count)
        for i in range(row_count):
            for j in range(column_count):
                text = format_cell_value(values[i * column_count + j])
                code = self.encode_string(first_column + j, text)
                self.set_code(first_row + i, first_column + j, code)

    def encode_text(self, str text, *, str separator, Py_ssize_t byte_offset,
                    Py_ssize_t first_line_number, bint has_header, bint pad_rows,
                    int32_t[::1] line_numbers):
        """Encode the rows of delimited `text`, skipping the header and empty lines.

        Parameters
        ----------
        byte_offset, first_line_number : int
            Where the table starts in the UTF-8 encoding of `text`.
        pad_rows : bool
            Whether a row with too few cells is padded with empty cells. Otherwise it is an error.
        line_numbers : ndarray
            Receives the line number of each row.

        Returns
        -------
        row_count, error_line_number, error_cell_count : int
            Encoding stops at a row of the wrong length, which the last two values describe. They
            are 0 if there is no such row.
        """
        cdef Cursor cursor = create_cursor(text, separator)
        cdef Py_ssize_t column_count = self.column_count
        cdef Py_ssize_t row_capacity = min(line_numbers.shape[0], self.row_count)
        cdef Py_ssize_t row = 0
        cdef Py_ssize_t column, next_column, line_number
        cdef bint has_text, has_extra_text
        cdef Field field
        cursor.position += byte_offset
        cursor.line_number = first_line_number
        while has_header and not cursor.is_row_end:
            read_field(&cursor)
        while cursor.position < cursor.end:
            if row == row_capacity:
                raise IndexError(f"text has more than the {row_capacity} rows that were allocated")
            line_number = cursor.line_number
            column = 0
            has_text = False
            has_extra_text = False
            cursor.is_row_end = False
            while not cursor.is_row_end:
                next_column = self.encode_known_symbols(&cursor, row, column)
                has_text |= next_column > column
                column = next_column
                field = read_field(&cursor)
                if column < column_count:
                    has_text |= self.encode_field(row, column, field, cursor.end)
                elif field.size and decode_field(field):
                    has_extra_text = True
                column += 1
            if has_extra_text or (has_text and column < column_count and not pad_rows):
                self.flush_queue()
                return row, line_number, column
            if has_text or (column >= column_count > 1):
                line_numbers[row] = <int32_t> line_number
                row += 1
            if line_number % LINES_PER_SIGNAL_CHECK == 0:
                PyErr_CheckSignals()
        self.flush_queue()
        return row, 0, 0

    cdef validate_block(self, Py_ssize_t first_row, Py_ssize_t row_count, Py_ssize_t first_column,
                        Py_ssize_t column_count):
        """Raise IndexError unless the block lies within the table."""
        if (min(first_row, first_column) < 0 or first_row + row_count > self.row_count
                or first_column + column_count > self.column_count):
            raise IndexError(
                f"a block of shape {row_count, column_count} at {first_row, first_column} exceeds "
                f"the table of shape {self.row_count, self.column_count}")

    cdef inline void set_code(self, Py_ssize_t row, Py_ssize_t column, int32_t code) noexcept:
        """Store `code` in `codes`, and in `full_codes` if `column` is there."""
        if self.columns[column].full_codes != NULL:
            self.columns[column].full_codes[row] = code
        self.code_data[row * self.column_count + column] = <uint8_t> min(code, OVERFLOW_CODE)

    cdef int32_t encode_string(self, Py_ssize_t column, str text) except -1:
        """Return the code of `text` in `column`."""
        cdef bytes encoded = text.encode("utf-8", "backslashreplace")  # escapes lone surrogates
        cdef Field field = Field(encoded, len(encoded), False)
        cdef Cell cell = Cell(field.start, field.size, compute_key(field, 0), 0, <int32_t> column)
        return self.find_code(&cell) if field.size else 0

    cdef inline Py_ssize_t encode_known_symbols(self, Cursor *cursor, Py_ssize_t row,
                                                Py_ssize_t column) noexcept:
        """Encode consecutive one-symbol cells whose codes are known, and return the next column."""
        cdef const char *position = cursor.position
        cdef char separator = cursor.separator
        cdef Py_ssize_t column_count = self.column_count
        cdef const ColumnState *columns = self.columns
        cdef uint8_t *codes = self.code_data + row * column_count
        cdef uint8_t code
        while (column < column_count and get_symbol_index(position) < SYMBOL_COUNT
               and position[1] == separator):
            code = columns[column].symbol_codes[get_symbol_index(position)]
            if code == 0 or columns[column].full_codes != NULL or position[0] == separator:
                break
            codes[column] = code
            position += 2
            column += 1
        cursor.position = position
        return column

    cdef inline bint encode_field(self, Py_ssize_t row, Py_ssize_t column, Field field,
                                  const char *text_end) except -1:
        """Encode `field`, now or in the next flush_queue. Return whether it is not empty.

        With many IDs the hash table exceeds the caches, so buckets are prefetched in batches.
        """
        cdef int32_t code
        cdef uint64_t key
        if not trim_field(&field):
            self.flush_queue()  # codes are assigned in order of appearance
            code = self.encode_string(column, decode_field(field))
            self.set_code(row, column, code)
            return code != 0
        if field.size == 0:
            return False
        if field.size == 1 and get_symbol_index(field.start) < SYMBOL_COUNT:
            code = self.columns[column].symbol_codes[get_symbol_index(field.start)]
            if code:
                self.set_code(row, column, code)
                return True
        key = compute_key(field, text_end - field.start)
        prefetch(self.buckets + self.compute_bucket_index(key, column))
        self.queue[self.queue_length] = Cell(
            field.start, field.size, key, <int32_t> row, <int32_t> column)
        self.queue_length += 1
        if self.queue_length == QUEUE_CAPACITY:
            self.flush_queue()
        return True

    cdef int flush_queue(self) except -1:
        """Encode the cells in the queue, and empty it."""
        cdef Cell *cell
        cdef Py_ssize_t cell_count = self.queue_length
        cdef Py_ssize_t i
        self.queue_length = 0
        for i in range(cell_count):
            cell = &self.queue[i]
            self.set_code(cell.row, cell.column, self.find_code(cell))
        return 0

    cdef inline Py_ssize_t compute_bucket_index(self, uint64_t key, Py_ssize_t column) noexcept:
        """Return the first bucket to probe for `key` in `column`, by multiplicative hashing."""
        cdef uint64_t mixed = key * GOLDEN_MULTIPLIER + column
        return ((mixed ^ mixed >> 32) * GOLDEN_MULTIPLIER >> 32) & (self.bucket_count - 1)

    cdef inline int32_t find_code(self, const Cell *cell) except -1:
        """Return the code of the non-empty text of `cell`, inserting the text if it is new."""
        cdef Py_ssize_t index = self.compute_bucket_index(cell.key, cell.column)
        cdef Bucket *bucket = self.buckets + index
        while bucket.code:
            if bucket.key == cell.key and bucket.column == cell.column and (
                    cell.size <= MAX_INLINE_BYTES or self.matches_text(cell, bucket.code)):
                return bucket.code
            index = (index + 1) & (self.bucket_count - 1)
            bucket = self.buckets + index
        return self.insert_text(cell, bucket)

    cdef bint matches_text(self, const Cell *cell, int32_t code) except -1:
        """Return whether the text of `cell` is that of `code` in its column."""
        cdef Py_ssize_t size
        cdef list texts = self.distinct_texts[cell.column]
        cdef const char *start = PyUnicode_AsUTF8AndSize(texts[code], &size)
        return size == cell.size and memcmp(start, cell.start, size) == 0

    cdef int32_t insert_text(self, const Cell *cell, Bucket *empty_bucket) except -1:
        """Assign the next code of its column to the text of `cell`, and return that code."""
        cdef ColumnState *column = self.columns + cell.column
        cdef int32_t code = <int32_t> column.text_count + 1
        if code > OVERFLOW_CODE and column.full_codes == NULL:
            return OVERFLOW_CODE
        cdef list texts = self.distinct_texts[cell.column]
        texts.append(PyUnicode_DecodeUTF8(cell.start, cell.size, NULL))
        column.text_count = code
        if cell.size == 1 and get_symbol_index(cell.start) < SYMBOL_COUNT and code < OVERFLOW_CODE:
            column.symbol_codes[get_symbol_index(cell.start)] = <uint8_t> code
        empty_bucket[0] = Bucket(cell.key, cell.column, code)
        self.used_bucket_count += 1
        if 2 * self.used_bucket_count > self.bucket_count:
            self.resize_hash_table(2 * self.bucket_count)
        return code

    cdef resize_hash_table(self, Py_ssize_t bucket_count):
        """Move the used buckets to a table of `bucket_count` buckets."""
        cdef uint64_t[::1] buffer = np.zeros(bucket_count * sizeof(Bucket) // 8, np.uint64)
        cdef Bucket *buckets = <Bucket *> &buffer[0]
        cdef Py_ssize_t old_bucket_count = self.bucket_count
        cdef Py_ssize_t old_index, index
        self.bucket_count = bucket_count
        for old_index in range(old_bucket_count):
            if self.buckets[old_index].code:
                index = self.compute_bucket_index(self.buckets[old_index].key,
                                                  self.buckets[old_index].column)
                while buckets[index].code:
                    index = (index + 1) & (bucket_count - 1)
                buckets[index] = self.buckets[old_index]
        self.buckets = buckets
        self.bucket_buffer = buffer
