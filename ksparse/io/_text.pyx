"""Read and write lines of `label index:value ...`."""

import numpy as np

from cpython.conversion cimport PyOS_double_to_string, PyOS_string_to_double
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free
from libc.math cimport fabs, isfinite, ldexp
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, strlen

include "decimals.pxi"

ctypedef fused index_t:
    int32_t
    int64_t


class BadLine(Exception):
    """Its arguments are a key for the cause, and an offset into the text."""


cdef inline bint is_blank(char c) noexcept:
    return c == c" " or c == c"\t" or c == c"\v" or c == c"\f"


cdef inline const char* skip_blanks(const char* p) noexcept:
    while is_blank(p[0]):
        p += 1
    return p


cdef inline bint ends_line(char c) noexcept:
    return c == c"\n" or c == c"\r" or c == c"#" or c == 0


cdef inline bint ends_field(char c) noexcept:
    return is_blank(c) or ends_line(c)


cdef inline const char* read_index(const char* p, int64_t* index) noexcept:
    """Past the digits at p; NULL if there are none, or too many."""
    cdef const char* start = p
    cdef uint64_t value = 0
    while is_digit(p[0]):
        value = 10 * value + (p[0] - c"0")
        p += 1
    index[0] = <int64_t>value
    return p if 0 < p - start <= 19 and value < <uint64_t>INT64_MAX else NULL


cdef inline bint starts_with_feature(const char* p) noexcept:
    while not ends_field(p[0]) and p[0] != c":":
        p += 1
    return p[0] == c":"


def count_fields(bytes text):
    """Upper bounds on the lines, the entries and the commas."""
    cdef const char* p = text
    cdef Py_ssize_t n = len(text), k, n_lines = 1, n_colons = 0, n_commas = 0
    for k in range(n):
        n_lines += (p[k] == c"\n") | (p[k] == c"\r")
        n_colons += p[k] == c":"
        n_commas += p[k] == c","
    return n_lines, n_colons, n_commas


def parse(bytes text, Py_ssize_t start, Py_ssize_t n_leading, int64_t base,
          double[::1] labels, int64_t[::1] label_starts, double[::1] values,
          index_t[::1] indices, int64_t[::1] row_starts, int64_t[::1] queries,
          int64_t[::1] offsets):
    """Fill the arrays, which `count_fields` sized, from `text[start:]`.

    A line starts with `n_leading` numbers; or, if that is -1, with labels joined by
    commas. Indices are stored less `base`. Returns the number of rows, whether each
    is in ascending order, and the largest index. Raises OverflowError if `indices`
    is too narrow. The NUL that ends every bytes object stops each scan.
    """
    cdef const char* first = text
    cdef const char* end = first + len(text)
    cdef const char* p = first + start
    cdef const char* field
    cdef Py_ssize_t n_rows = 0, n_labels = 0, n = 0, k
    cdef int64_t index, previous, largest = -1
    cdef bint ascending = True, more
    cdef double value
    label_starts[0] = row_starts[0] = 0
    while p < end:
        p = skip_blanks(p)
        if ends_line(p[0]):
            if p[0] == 0 and p < end:
                raise BadLine("binary", p - first)
            while p < end and p[0] != c"\n" and p[0] != c"\r":
                p += 1
            p += 1
            continue
        offsets[n_rows], k = p - first, 0
        more = n_leading > 0 or (n_leading < 0 and not starts_with_feature(p))
        while more:
            field = p
            p = read_decimal(p, &value)
            if not p or not (ends_field(p[0]) or (p[0] == c"," and n_leading < 0)):
                raise BadLine("label", field - first)
            if n_labels == labels.shape[0]:
                raise BadLine("label", field - first)
            labels[n_labels] = value
            n_labels, k = n_labels + 1, k + 1
            more = p[0] == c"," if n_leading < 0 else k < n_leading
            p = skip_blanks(p + (p[0] == c","))
        queries[n_rows] = -1
        if end - p > 4 and memcmp(p, b"qid:", 4) == 0:
            field = p
            p = read_index(skip_blanks(p + 4), &queries[n_rows])
            if not p or not ends_field(p[0]):
                raise BadLine("query", field - first)
            p = skip_blanks(p)
        previous = -1
        while not ends_line(p[0]):
            field = p
            p = read_index(p, &index)
            if not p or p[0] != c":":
                raise BadLine("index", field - first)
            if index < base:
                raise BadLine("zero", field - first)
            p = read_decimal(skip_blanks(p + 1), &value)
            if not p or not ends_field(p[0]):
                raise BadLine("value", field - first)
            index -= base
            if index_t is int32_t and index >= INT32_MAX:
                raise OverflowError
            ascending &= index > previous
            previous, largest = index, max(index, largest)
            indices[n], values[n] = <index_t>index, value
            n += 1
            p = skip_blanks(p)
        n_rows += 1
        label_starts[n_rows], row_starts[n_rows] = n_labels, n
        if n_rows % 1024 == 0:
            PyErr_CheckSignals()
    return n_rows, ascending, largest


def format_rows(list heads, const double[::1] values, const int64_t[::1] indices,
                const int64_t[::1] row_starts, int n_digits):
    """One line for each of `heads`, followed by that row's `index:value` fields.

    Values get `n_digits` significant digits; 0 means as few as read back exactly.
    """
    cdef Py_ssize_t size = sum(map(len, heads)) + len(heads) + 48 * values.shape[0], r, k
    cdef unsigned char[::1] buffer = np.empty(size + 1, np.uint8)
    cdef char* first = <char*>&buffer[0]
    cdef char* p = first
    cdef bytes head
    for r, head in enumerate(heads):
        memcpy(p, <char*>head, len(head))
        p += len(head)
        for k in range(row_starts[r], row_starts[r + 1]):
            p[0] = c" "
            p = write_integer(p + 1, indices[k])
            p[0] = c":"
            p = write_decimal(p + 1, values[k], n_digits)
        p[0] = c"\n"
        p += 1
    return first[:p - first]
