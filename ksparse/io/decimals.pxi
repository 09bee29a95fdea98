# Decimal numbers to and from text: exact, and free of the locale.

cdef enum:
    MAX_EXPONENT = 280  # Tabled powers of ten. Products stay normal and finite.

cdef double EXACT_POWERS[23]
# 10^e = (POWER_DIGITS[e + MAX_EXPONENT] + a fraction) * 2^POWER_SHIFT[...].
cdef uint64_t POWER_DIGITS[2 * MAX_EXPONENT + 1]
cdef int POWER_SHIFT[2 * MAX_EXPONENT + 1]


cdef fill_power_tables():
    cdef object power = 1, one = 1  # Python's integers, which do not overflow.
    cdef int e, bits
    for e in range(MAX_EXPONENT + 1):
        bits = power.bit_length()
        if e <= 22:
            EXACT_POWERS[e] = float(power)
        if e:
            POWER_DIGITS[MAX_EXPONENT - e] = (one << (bits + 63)) // power
            POWER_SHIFT[MAX_EXPONENT - e] = -(bits + 63)
        POWER_DIGITS[MAX_EXPONENT + e] = (power << 64) >> bits
        POWER_SHIFT[MAX_EXPONENT + e] = bits - 64
        power *= 10


fill_power_tables()


cdef inline bint is_digit(char c) noexcept:
    return <unsigned char>(c - c"0") < 10


cdef inline uint64_t high_product(uint64_t a, uint64_t b) noexcept:
    """The top 64 bits of a * b, too low by at most 2."""
    cdef uint64_t a_low = a & 0xFFFFFFFFU, b_low = b & 0xFFFFFFFFU
    a, b = a >> 32, b >> 32
    return a * b + (a * b_low >> 32) + (a_low * b >> 32)


cdef inline bint scale_exactly(uint64_t digits, int exponent, double* value) noexcept:
    """digits * 10^exponent, correctly rounded; False if 64 bits cannot tell."""
    cdef int shift = 0, step = 32, n_spare
    cdef uint64_t product, half, rest
    if digits >> 53 == 0 and -22 <= exponent <= 22:  # One rounding of exact operands.
        if exponent < 0:
            value[0] = <double><int64_t>digits / EXACT_POWERS[-exponent]
        else:
            value[0] = <double><int64_t>digits * EXACT_POWERS[exponent]
        return True
    if digits == 0 or not -MAX_EXPONENT <= exponent <= MAX_EXPONENT:
        return False
    while step:
        if digits >> (64 - step) == 0:
            digits, shift = digits << step, shift + step
        step >>= 1
    product = high_product(digits, POWER_DIGITS[exponent + MAX_EXPONENT])
    n_spare = 10 + <int>(product >> 63)
    half = <uint64_t>1 << (n_spare - 1)
    rest = product & (2 * half - 1)
    if half - 4 <= rest <= half:  # The truncations could hide a carry past the tie.
        return False
    value[0] = ldexp(
        <double><int64_t>((product >> n_spare) + (rest > half)),
        n_spare + 64 - shift + POWER_SHIFT[exponent + MAX_EXPONENT],
    )
    return True


cdef inline const char* read_decimal(const char* p, double* value) except? NULL:
    """Past the finite number at p, or NULL if there is none."""
    cdef bint negative = p[0] == c"-", exponent_negative
    cdef uint64_t digits = 0
    cdef Py_ssize_t n_digits = 0, n_significant = 0, exponent = 0, written = 0
    cdef char* stop
    p += negative or p[0] == c"+"
    cdef const char* start = p
    while is_digit(p[0]):
        digits = 10 * digits + (p[0] - c"0")
        n_significant += n_significant > 0 or digits > 0
        p, n_digits = p + 1, n_digits + 1
    if p[0] == c".":
        p += 1
        while is_digit(p[0]):
            digits = 10 * digits + (p[0] - c"0")
            n_significant += n_significant > 0 or digits > 0
            p, n_digits, exponent = p + 1, n_digits + 1, exponent - 1
    if n_digits == 0:
        return NULL
    if p[0] == c"e" or p[0] == c"E":
        exponent_negative = p[1] == c"-"
        p += 1 + (exponent_negative or p[1] == c"+")
        if not is_digit(p[0]):
            return NULL
        while is_digit(p[0]):
            written = min(10 * written + (p[0] - c"0"), 100000)
            p += 1
        exponent += -written if exponent_negative else written
    if n_significant > 19 or n_digits > 1000 or not scale_exactly(digits, exponent, value):
        value[0] = PyOS_string_to_double(start, &stop, NULL)
        if not isfinite(value[0]):
            return NULL
    if negative:
        value[0] = -value[0]
    return p


cdef inline char* write_integer(char* p, int64_t value) noexcept:
    cdef char digits[20]
    cdef int n = 0
    if value < 0:
        p[0], value = c"-", -value
        p += 1
    while n == 0 or value:
        n += 1
        digits[20 - n] = c"0" + value % 10
        value //= 10
    memcpy(p, digits + 20 - n, n)
    return p + n


cdef inline char* write_decimal(char* p, double value, int n_digits) except NULL:
    """At most 24 characters."""
    if fabs(value) < 1e6 and value == <int64_t>value:
        return write_integer(p, <int64_t>value)
    cdef char* text = PyOS_double_to_string(
        value, c"g" if n_digits else c"r", n_digits, 0, NULL
    )
    cdef size_t length = strlen(text)
    memcpy(p, text, length)
    PyMem_Free(text)
    return p + length
