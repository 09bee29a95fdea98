"""What `dispatch.py` must know before it loads any other extension."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define KS_HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define KS_HAS(feature) 0
    #endif
    #define KS_HAS_AVX2 (KS_HAS("avx2") && KS_HAS("fma"))
    #define KS_HAS_AVX512 (KS_HAS("avx512f") && KS_HAS("avx512vl") \\
                           && KS_HAS("avx512dq") && KS_HAS("avx512bw"))
    """
    const bint KS_HAS_AVX2, KS_HAS_AVX512
    const char* KS_SHARED  # From meson.build.

SHARED_MODULE = KS_SHARED.decode()


def instruction_sets():
    """The builds that the processor and the system can run, narrowest first."""
    if not KS_HAS_AVX2:
        return ["baseline"]
    return ["baseline", "avx2", "avx512"] if KS_HAS_AVX512 else ["baseline", "avx2"]
