cdef enum:
    NO_FAILURE_INDEX = -1  # returned by a successful update, in place of the index that failed
