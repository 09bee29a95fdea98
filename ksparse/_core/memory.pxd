# Scratch memory for code without the GIL.

from libc.stdlib cimport malloc

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef inline void* allocate(size_t n_bytes) except NULL nogil:
    """malloc that raises MemoryError. Release with `free`."""
    cdef void* memory = malloc(n_bytes + 64)  # Room for `aligned`.
    if memory == NULL:
        with gil:
            raise MemoryError(f"cannot allocate {n_bytes} bytes")
    return memory


cdef inline void* aligned(void* memory) noexcept nogil:
    """The first cache line in memory that came from `allocate`."""
    return <void*>((<size_t>memory + 63) & ~<size_t>63)
