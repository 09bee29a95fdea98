# The kernel's part of a round, as jobs for a crew: the block, and the update of the scores.

cdef enum:
    TILE_WIDTH = 512
    TILE_STRIDE = TILE_WIDTH + 16  # Off the 4 KB grid.
    TILE_HEIGHT = 48  # With packed points. Others are read once, for all the rows.


cdef struct Update:
    # f += the weighted rows. Fresh rows are computed, and kept where `home` is set.
    const Source* source
    const Py_ssize_t* points
    double* f
    Py_ssize_t n_points, n_cached, n_fresh
    const void* cached[MAX_SET]
    double cached_weight[MAX_SET]
    Py_ssize_t fresh[MAX_SET]
    double fresh_weight[MAX_SET]
    void* home[MAX_SET]
    void* packed    # Room for the source to pack every point, or NULL.
    bint must_pack  # Whether it has yet to do so.
    bint single


cdef inline Py_ssize_t tile_height(const Update* update) noexcept nogil:
    return min(update.n_fresh, <Py_ssize_t>TILE_HEIGHT if update.packed else MAX_SIDE)


cdef int apply_update(
    const Update* update, Py_ssize_t first, Py_ssize_t last, real* tile, Pulse* pulse
) except -1 nogil:
    cdef const Source* source = update.source
    cdef const real* lines[MAX_SET]
    cdef Py_ssize_t height = tile_height(update), r, top, m, n
    cdef const Py_ssize_t* points
    cdef real* packed = NULL
    cdef Block columns
    for r in range(update.n_cached):
        lines[r] = <const real*>update.cached[r] + first
    add_rows(lines, update.cached_weight, update.n_cached, last - first, update.f + first)
    for r in range(height):
        lines[r] = tile + r * TILE_STRIDE
    while first < last and update.n_fresh:
        points, n, top = update.points + first, min(TILE_WIDTH, last - first), 0
        if update.packed:
            packed = <real*>update.packed + first * source.depth
        if update.must_pack:
            columns = Block(NULL, 0, points, n, packed, 0, real is float, NULL)
            source.pack(source.owner, &columns)
        while top < update.n_fresh:
            m = min(height, update.n_fresh - top)
            fill_packed(source, update.fresh + top, m, points, n, packed, tile, TILE_STRIDE, pulse)
            add_rows(lines, update.fresh_weight + top, m, n, update.f + first)
            for r in range(m):
                if update.home[top + r]:
                    memcpy(<real*>update.home[top + r] + first, lines[r], n * sizeof(real))
            top += m
        first += n
    return 0


cdef int update_job(const void* given, int part, int n_parts, Pulse* pulse) except -1 nogil:
    cdef const Update* update = <const Update*>given
    cdef Py_ssize_t size = whole_packets(update.n_points // n_parts + 1)
    cdef Py_ssize_t first = min(update.n_points, part * size)
    cdef Py_ssize_t last = min(update.n_points, first + size)
    cdef void* tile = allocate(tile_height(update) * TILE_STRIDE * sizeof(double))
    try:
        if update.single:
            apply_update(update, first, last, <float*>aligned(tile), pulse)
        else:
            apply_update(update, first, last, <double*>aligned(tile), pulse)
    finally:
        free(tile)
    return 0


cdef struct SquareJob:
    # The kernel among some points.
    const Source* source
    const Py_ssize_t* points
    Py_ssize_t size, stride
    void* out
    bint single


cdef int square_job(const void* given, int part, int n_parts, Pulse* pulse) except -1 nogil:
    cdef const SquareJob* s = <const SquareJob*>given
    cdef Py_ssize_t first = s.size * part // n_parts, n = s.size * (part + 1) // n_parts - first
    if s.single:
        return fill_block(s.source, s.points + first, n, s.points, s.size,
                          <float*>s.out + first * s.stride, s.stride, pulse)
    return fill_block(s.source, s.points + first, n, s.points, s.size,
                      <double*>s.out + first * s.stride, s.stride, pulse)
