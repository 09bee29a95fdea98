# Numbers with the precision of a double and almost any size. Counts of tree walks
# grow doubly exponentially, and differ so much within a graph that no one scale fits.

cdef struct Wide:
    double digits  # 0, or from 2^-128 up to 2^128 in magnitude.
    double place   # The value is digits * 2^(256 place). Zero has -infinity.

ctypedef fused number:
    double
    Wide


cdef inline Wide tidy(double digits, double place) noexcept nogil:
    if fabs(digits) >= 2.0**128:
        return Wide(digits * 2.0**-256, place + 1)
    if fabs(digits) < 2.0**-128:
        return Wide(digits * 2.0**256, place - 1 if digits else -INFINITY)
    return Wide(digits, place)


cdef inline Wide widen(double x) noexcept nogil:
    cdef Wide wide = tidy(x, 0)
    while wide.digits and isfinite(x) and not 2.0**-128 <= fabs(wide.digits) < 2.0**128:
        wide = tidy(wide.digits, wide.place)
    return wide


cdef inline number like(number _model, double x) noexcept nogil:
    """x as the same type of number."""
    if number is double:
        return x
    else:
        return widen(x)


cdef inline number times(number a, number b) noexcept nogil:
    if number is double:
        return a * b
    else:
        return tidy(a.digits * b.digits, a.place + b.place)


cdef inline number scaled(number a, double factor) noexcept nogil:
    return times(a, like(a, factor))


cdef inline number plus(number a, number b) noexcept nogil:
    if number is double:
        return a + b
    else:
        if a.place == b.place:
            return tidy(a.digits + b.digits, a.place)
        if a.place < b.place:
            a, b = b, a
        return tidy(a.digits + b.digits * 2.0**-256, a.place) if a.place - b.place == 1 else a
