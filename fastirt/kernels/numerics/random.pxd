# Standard random variates from a NumPy bit generator. The caller owns the generator, and keeps a
# reference to it while a kernel uses it.
from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy.random cimport bitgen_t


cdef extern from "numpy/random/distributions.h" nogil:
    double draw_exponential "random_standard_exponential" (bitgen_t *rng) noexcept
    double draw_normal "random_standard_normal" (bitgen_t *rng) noexcept


cdef inline bitgen_t *get_bit_generator(generator) except NULL:
    """Return the C interface of `generator`, a numpy.random.Generator."""
    return <bitgen_t *> PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")


cdef inline double draw_uniform(bitgen_t *rng) noexcept nogil:
    """Draw from the uniform distribution on [0, 1) with `rng`."""
    return rng.next_double(rng.state)
