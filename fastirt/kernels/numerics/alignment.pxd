# Workspaces are aligned to cache lines, because a load across two lines takes twice as long.

cdef enum:
    CACHE_LINE_BYTES = 64


cdef inline allocate_aligned(allocator, Py_ssize_t count):
    """Return `count` doubles that start on a cache line. `allocator` is np.empty or np.zeros."""
    buffer = allocator(count + CACHE_LINE_BYTES // sizeof(double))
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // sizeof(double)
    return buffer[start:start + count]
