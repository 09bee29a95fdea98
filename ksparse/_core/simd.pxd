# Scalar functions without branches or calls, so that loops over them vectorise,
# and vector types for the few loops whose sums must stay in registers.

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef fused real:
    float
    double

cdef extern from *:
    """
    #if defined(__AVX512F__)
    #define KS_VECTOR_BYTES 64
    #elif defined(__AVX__)
    #define KS_VECTOR_BYTES 32
    #else
    #define KS_VECTOR_BYTES 16
    #endif
    typedef float ks_floats __attribute__((vector_size(KS_VECTOR_BYTES), aligned(4), may_alias));
    typedef double ks_doubles __attribute__((vector_size(KS_VECTOR_BYTES), aligned(8), may_alias));
    #define ks_no_floats ((ks_floats){0})
    #define ks_no_doubles ((ks_doubles){0})
    #define KS_SIZES(type) static inline type type##_sizes(type v) { \\
        return (type)((__typeof__(v < v))v & ~(__typeof__(v < v))-(type){0}); }
    KS_SIZES(ks_floats)
    KS_SIZES(ks_doubles)
    """
    enum:
        VECTOR_BYTES "KS_VECTOR_BYTES"
    # Cython takes these for scalars; the C compiler applies + and * lane by lane.
    ctypedef float floats "ks_floats"
    ctypedef double doubles "ks_doubles"
    const floats ZERO_FLOATS "ks_no_floats"
    const doubles ZERO_DOUBLES "ks_no_doubles"
    floats sizes_of_floats "ks_floats_sizes"(floats) noexcept nogil
    doubles sizes_of_doubles "ks_doubles_sizes"(doubles) noexcept nogil

ctypedef fused vector:
    floats
    doubles


cdef inline int32_t float_bits(float x) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &x, 4)
    return bits


cdef inline float bits_float(uint32_t bits) noexcept nogil:
    cdef float x
    memcpy(&x, &bits, 4)
    return x


cdef inline int64_t double_bits(double x) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double bits_double(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline real larger(real a, real b) noexcept nogil:
    """The larger of the two; b if either is NaN."""
    return a if a > b else b


cdef inline real smaller(real a, real b) noexcept nogil:
    """The smaller of the two; b if either is NaN."""
    return a if a < b else b


cdef inline real root(real x) noexcept nogil:
    if real is float:
        return sqrtf(x)
    else:
        return sqrt(x)


cdef inline real exp_negative(real x) noexcept nogil:
    """exp(x) for x that is at most about 0, to a few ulp. NaN gives 0.

    Writes x = n log 2 + r and evaluates a polynomial in r: minimax for float,
    Taylor's for double. Results too small to matter become 0, so that no later
    product is subnormal and slow.
    """
    cdef real shifted, n, r, p
    if real is float:
        # Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
        shifted = x * <float>1.44269504 + <float>12582912
        n = shifted - <float>12582912
        r = x - n * <float>0.693147181
        p = <float>0.00829031707 * r + <float>0.0418979298
        p = (p * r + <float>0.166676361) * r + <float>0.499991495
        p = (p * r + <float>0.999999707) * r + <float>1
        p = bits_float(<uint32_t>float_bits(p) + (<uint32_t>float_bits(shifted) << 23))
        return p if x > <float>-60 else <float>0
    else:
        shifted = x * 1.4426950408889634 + 6755399441055744.0
        n = shifted - 6755399441055744.0
        r = (x - n * 0.6931471803691238) - n * 1.9082149292705877e-10
        p = (r * (1.0 / 479001600) + 1.0 / 39916800) * r + 1.0 / 3628800
        p = ((p * r + 1.0 / 362880) * r + 1.0 / 40320) * r + 1.0 / 5040
        p = ((p * r + 1.0 / 720) * r + 1.0 / 120) * r + 1.0 / 24
        p = (((p * r + 1.0 / 6) * r + 0.5) * r + 1) * r + 1
        p = bits_double(
            <uint64_t>double_bits(p) + (<uint64_t>double_bits(shifted) << 52)
        )
        return p if x > -700 else 0


cdef inline double log_one_plus(double x) noexcept nogil:
    """log(1 + x) for a finite x >= 0, to a few ulp.

    Writes 1 + x = 2^n m, with m within a factor of sqrt(2) of 1, and sums the series of
    2 atanh((m - 1) / (m + 1)). While n is 0, m - 1 is x itself, which keeps its digits.
    """
    cdef uint64_t bits = <uint64_t>double_bits(1 + x)
    cdef uint64_t exponent = (bits - <uint64_t>double_bits(0.7071067811865476)) >> 52
    # The exponent is put in the low bits of 2^52, which converts it without a slow instruction.
    cdef double n = bits_double(exponent | <uint64_t>double_bits(4503599627370496.0))
    n -= 4503599627370496.0
    cdef double excess = bits_double(bits - (exponent << 52)) - 1 if n > 0 else x
    cdef double f = excess / (2 + excess), s = f * f, p
    p = ((s * (1.0 / 19) + 1.0 / 17) * s + 1.0 / 15) * s + 1.0 / 13
    p = (((p * s + 1.0 / 11) * s + 1.0 / 9) * s + 1.0 / 7) * s + 1.0 / 5
    return n * 0.6931471805599453 + 2 * f * ((p * s + 1.0 / 3) * s + 1)
