# A cursor over the fields of delimited UTF-8 text.
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint64_t


cdef struct Cursor:
    const char *position  # the first byte of the next field
    const char *end  # points to the terminating NUL, so one byte can always be read there
    Py_ssize_t line_number  # of `position`, counted from 1
    char separator  # between the fields of a row
    bint is_row_end  # whether the field that was read last ended its row

cdef struct Field:
    const char *start  # the first byte, after any leading spaces and opening quote
    Py_ssize_t size  # in bytes, without a closing quote
    bint is_quoted  # if so, two consecutive quotes stand for one


cdef inline Cursor create_cursor(str text, str separator) except *:
    """Return a cursor at the start of `text`, which the caller keeps alive."""
    cdef Py_ssize_t size
    cdef const char *start = PyUnicode_AsUTF8AndSize(text, &size)
    return Cursor(start, start + size, 1, <char> ord(separator), False)


cdef inline bint is_field_end(const Cursor *cursor, const char *position) noexcept nogil:
    """Return whether `position` is at a separator, a line break or the end of the text."""
    return (position[0] == cursor.separator or position[0] == c"\n" or position[0] == c"\r"
            or position == cursor.end)


cdef inline const char *read_quoted_field(Cursor *cursor, const char *opening_quote,
                                          Field *field) noexcept nogil:
    """Read a quoted field (RFC 4180) into `field`, and return the position of its delimiter.

    Returns NULL if `opening_quote` is not closed at the end of a field, and so is literal text.
    """
    cdef const char *position = opening_quote + 1
    cdef Py_ssize_t line_break_count = 0
    while position < cursor.end and not (position[0] == c'"' and position[1] != c'"'):
        if position[0] == c"\n" or (position[0] == c"\r" and position[1] != c"\n"):
            line_break_count += 1
        position += 2 if position[0] == c'"' else 1
    if position == cursor.end:
        return NULL
    field[0] = Field(opening_quote + 1, position - opening_quote - 1, True)
    position += 1
    while position[0] == c" " and cursor.separator != c" ":
        position += 1
    if not is_field_end(cursor, position):
        return NULL
    cursor.line_number += line_break_count
    return position


cdef inline uint64_t load_word(const char *position) noexcept nogil:
    """Return the eight bytes at `position` in little-endian order. It compiles to one load."""
    cdef const uint8_t *byte = <const uint8_t *> position
    return (<uint64_t> byte[0] | <uint64_t> byte[1] << 8 | <uint64_t> byte[2] << 16
            | <uint64_t> byte[3] << 24 | <uint64_t> byte[4] << 32 | <uint64_t> byte[5] << 40
            | <uint64_t> byte[6] << 48 | <uint64_t> byte[7] << 56)


cdef inline const char *find_field_end(const Cursor *cursor, const char *position) noexcept nogil:
    """Return the position of the delimiter of the unquoted field at `position`.

    It tests eight bytes at once, because a loop over bytes mispredicts a branch in every field.
    """
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t word, difference, matches
    while cursor.end - position >= 8:
        # The lowest bit of `matches` is in the first byte that is the separator or at most CR.
        word = load_word(position)
        difference = word ^ ones * <uint8_t> cursor.separator
        matches = (((difference - ones) & ~difference | (word - ones * (c"\r" + 1)) & ~word)
                   >> 7 & ones)
        if matches:
            position += (matches & -matches) * 0x0001020304050607ULL >> 56  # that byte's index
            break
        position += 8
    while not is_field_end(cursor, position):
        position += 1
    return position


cdef inline Field read_field(Cursor *cursor) noexcept nogil:
    """Return the next field, and advance `cursor` past its delimiter."""
    cdef Field field
    cdef const char *start = cursor.position
    cdef const char *delimiter = NULL
    while start[0] == c" ":
        start += 1
    if start[0] == c'"':
        delimiter = read_quoted_field(cursor, start, &field)
    if delimiter == NULL:
        delimiter = find_field_end(cursor, start)
        field = Field(start, delimiter - start, False)
    cursor.is_row_end = delimiter[0] != cursor.separator
    cursor.line_number += 1 if cursor.is_row_end else 0
    if delimiter < cursor.end:
        delimiter += 2 if delimiter[0] == c"\r" and delimiter[1] == c"\n" else 1
    cursor.position = delimiter
    return field


cdef inline str decode_field(Field field):
    """Return the text of `field`, with quotes unescaped and outer whitespace removed."""
    cdef str text = PyUnicode_DecodeUTF8(field.start, field.size, NULL)
    return (text.replace('""', '"') if field.is_quoted else text).strip()
