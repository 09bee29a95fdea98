# A penalty's prox as a fixed sequence of compiled steps, for loops over many vectors.

cdef enum Core:
    NO_CORE
    COUNT
    BALL
    VARIATION
    FOREST
    FLOW

cdef dict CORES = {
    None: NO_CORE, "count": COUNT, "ball": BALL, "variation": VARIATION, "forest": FOREST,
    "flow": FLOW,
}

# Squared lengths. Beyond these, squares may overflow or vanish within a core.
cdef double LEAST_SQUARES = 1e-100, MOST_SQUARES = 1e100


cdef inline void shrink_all(
    Py_ssize_t n, const double* u, double scale, double threshold, double least, double* w
) noexcept nogil:
    """w = the soft threshold of scale * u, which is first raised to `least`."""
    cdef Py_ssize_t j
    cdef double x
    for j in range(n):
        x = larger(scale * u[j], least)
        w[j] = x - larger(-threshold, smaller(threshold, x))


@cython.final
cdef class CompiledRecipe:
    """Of a `recipes.Recipe`, on vectors of one length."""

    cdef VectorProx prox
    cdef Core core
    cdef Forest forest
    cdef Flow flow
    cdef Py_ssize_t length, n  # Of a vector, and of its penalised part.
    cdef double l1, ridge, factor, least
    cdef double[::1] work

    def __init__(self, recipe, Py_ssize_t length):
        self.prox, self.core = VectorProx(apply_recipe, <void*>self), CORES[recipe.core]
        self.length, self.n = length, length - recipe.free_last
        self.l1, self.ridge, self.factor = recipe.l1, recipe.ridge, recipe.factor
        self.least = 0 if recipe.positive else -INFINITY
        self.work = np.empty(7 * length if self.core == VARIATION else length)
        if self.core == FOREST:
            self.forest = Forest(*recipe.arguments)
        elif self.core == FLOW:
            self.flow = Flow(*recipe.arguments)

    @property
    def capsule(self):
        return capsule_of_prox(&self.prox)

    def rows(self, const double[:, ::1] U, double step, double[:, ::1] W, checkpoint):
        """Write each row's prox. False, with W unfinished, if a row is not of a usable size."""
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        cdef Py_ssize_t i, between_beats = 1 + 4096 // self.length
        cdef double squares
        cdef bint usable = True
        with nogil:
            for i in range(U.shape[0]):
                squares = dot(self.length, &U[i, 0], &U[i, 0])
                if not LEAST_SQUARES < squares < MOST_SQUARES and any_size(self.length, &U[i, 0]):
                    usable = False
                    break
                self.apply(&U[i, 0], step, &W[i, 0], &pulse)
                if i % between_beats == 0:
                    beat(&pulse)
        return usable

    cdef int apply(self, const double* u, double step, double* w, Pulse* pulse) except -1 nogil:
        """The ridge only rescales. Thresholding commutes with each core: it comes last for
        total variation, as does clipping to the positive side, and first for the others."""
        cdef Py_ssize_t n = self.n, j
        cdef double scale = 1 / (1 + step * self.ridge)
        cdef double threshold = scale * step * self.l1, strength = scale * step * self.factor
        cdef double* x = &self.work[0]
        w[self.length - 1] = u[self.length - 1]
        if self.core == VARIATION:
            self.flatten(u, step * self.factor, w)
            shrink_all(n, w, scale, threshold, self.least, w)
        elif self.core == FOREST and strength:
            shrink_all(n, u, scale, threshold, self.least, x)
            self.forest.apply(x, strength, w)
        elif self.core == FLOW and strength:
            shrink_all(n, u, scale, threshold, self.least, x)
            self.flow.apply(x, strength, w, pulse)
        else:
            shrink_all(n, u, scale, threshold, self.least, w)
        if self.core == COUNT:
            threshold = sqrt(2 * strength)
            for j in range(n):
                w[j] = w[j] if fabs(w[j]) > threshold else 0
        elif self.core == BALL:
            self.project(w)
        return 0

    cdef void flatten(self, const double* u, double threshold, double* w) noexcept nogil:
        """Any threshold above twice the sum of the sizes gives a constant, with fewer digits."""
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.n):
            total += fabs(u[j])
        if threshold and self.n:
            fuse(self.n, u, smaller(threshold, 2 * total), w, &self.work[0])
        else:
            memcpy(w, u, self.n * sizeof(double))

    cdef void project(self, double* w) noexcept nogil:
        """On the l1 ball. From far outside, rounding can leave the threshold too low."""
        cdef double* sizes = &self.work[0]
        cdef double norm = 0
        cdef Py_ssize_t j
        for j in range(self.n):
            sizes[j] = fabs(w[j])
        shrink_all(self.n, w, 1, level_for(sizes, self.n, self.factor), -INFINITY, w)
        for j in range(self.n):
            norm += fabs(w[j])
        if norm > self.factor:
            shrink_all(self.n, w, self.factor / norm, 0, -INFINITY, w)


cdef inline bint any_size(Py_ssize_t n, const double* u) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        if u[j] != 0:
            return True
    return False


cdef int apply_recipe(
    void* owner, const double* u, double step, double* w, Pulse* pulse
) except -1 nogil:
    return (<CompiledRecipe>owner).apply(u, step, w, pulse)
