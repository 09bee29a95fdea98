"""What the processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define KS_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #else
    #define KS_HAS_AVX2 0
    #endif
    """
    const bint KS_HAS_AVX2


def has_avx2():
    """Whether the processor and the system support AVX2 and FMA."""
    return KS_HAS_AVX2
