// A query walks the cells that could hold a neighbour, with margins for rounding, and tests their
// rows a vector at a time. Any row that the quick test cannot settle goes to rtk_space_distance().
#include <string.h>

#include "core/space_box.h"
#include "core/space_kernels.h"
#include "core/space_metric.h"

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#define GROUP_VECTORS (RTK_GROUP_LANES / LANES)

#ifdef __SSE2__
#include <immintrin.h>
#endif

// Inlined into one copy of the walk for each scalar and number of dimensions. That pays only in an
// optimised build, and a sanitizer would take a minute over the copies.
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define SPECIALISED RTK_INLINE
#else
#define SPECIALISED RTK_ROUTINE
#endif

// A small build has no second copy for the queries that keep clear of a wrapping seam.
#ifdef __OPTIMIZE_SIZE__
#define SHARES_SEAM_WALK true
#else
#define SHARES_SEAM_WALK false
#endif

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

SPECIALISED words load(const void *column, uint32_t row)
{
    words lanes;
    memcpy(&lanes, (const uint32_t *)column + row, sizeof lanes);
    return lanes;
}

// Each lane's sign as one bit.
SPECIALISED uint32_t signs(ints lanes)
{
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)lanes);
#elif defined(__AVX2__)
    return (uint32_t)_mm256_movemask_ps((__m256)lanes);
#elif defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((__m128)lanes);
#else
    ints bits = (lanes >> 31) & (ints){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

// A truth for each lane, to combine with &, | and ~ before bits_of() takes it out of the vectors.
#ifdef __AVX512F__
typedef uint32_t truths;
#define bits_of(lanes) ((lanes) & 0xFFFFu)
#define negative(lanes) signs(lanes)
#define at_most(a, b) ((truths)_mm512_cmp_ps_mask((__m512)(a), _mm512_set1_ps(b), _CMP_LE_OQ))
#define differs(a, b) ((truths)_mm512_cmpneq_epi32_mask((__m512i)(a), _mm512_set1_epi32((int)(b))))
#else
typedef ints truths;
#define bits_of(lanes) signs(lanes)
#define negative(lanes) (lanes)
#define at_most(a, b) ((a) <= (b))
#define differs(a, b) ((a) != (b))
#endif

// Appends `first` + i for each set bit i, and returns the new count. Writes up to LANES items.
SPECIALISED uint32_t append(uint32_t *rows, uint32_t count, uint32_t first, uint32_t bits)
{
#ifdef __AVX512F__
    // Compressing straight to memory is many times slower on AMD processors.
    words all = (words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
    _mm512_storeu_si512(rows + count, _mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)all));
    return count + (uint32_t)__builtin_popcount(bits);
#else
    typedef uint32_t quad __attribute__((vector_size(16)));
    static const quad set_bits[16] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                      {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                      {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t sizes[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    for (uint32_t lane = 0; lane < LANES; lane += 4) {
        quad some = set_bits[bits >> lane & 15] + (first + lane);
        memcpy(rows + count, &some, sizeof some);
        count += sizes[bits >> lane & 15];
    }
    return count;
#endif
}

// The floor of a number of cells, which may be infinite but not NaN.
SPECIALISED int32_t whole_cells(double cells)
{
    cells = cells > -RTK_CELL_LIMIT ? cells : -RTK_CELL_LIMIT;
    cells = cells < RTK_CELL_LIMIT ? cells : RTK_CELL_LIMIT;
#ifdef __SSE4_1__
    return (int32_t)__builtin_floor(cells);
#else
    int32_t toward_zero = (int32_t)cells;
    return toward_zero - (toward_zero > cells);
#endif
}

SPECIALISED double number(bool fixed, uint32_t packed)
{
    return rtk_space_number(fixed ? RTK_FX : RTK_F32, packed);
}

static uint32_t wrapped(bool fixed, uint32_t coordinate, uint32_t size)
{
    return (uint32_t)(fixed
                          ? rtk_pack_fx(rtk_mod_fx(rtk_unpack_fx(coordinate), rtk_unpack_fx(size)))
                          : rtk_pack_f32(
                                rtk_mod_f32(rtk_unpack_f32(coordinate), rtk_unpack_f32(size))));
}

SPECIALISED uint32_t packed_at(const void *column, size_t row)
{
    uint32_t packed;
    memcpy(&packed, (const char *)column + row * sizeof packed, sizeof packed);
    return packed;
}

// Returns the highest coordinate as unsigned bits, in which the negative are above any size.
SPECIALISED uint32_t find_cells(bool fixed, const void *restrict coordinates, uint32_t count,
                                double side, int32_t *restrict cells)
{
    uint32_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t packed = packed_at(coordinates, i);
        // Masks, since a branch would stop this loop being vectorised.
        uint32_t finite = fixed ? ~0u : 0 - (uint32_t)((packed & INT32_MAX) < 0x7F800000u);
        uint32_t cell = (uint32_t)whole_cells(number(fixed, packed & finite) / side);
        cells[i] = (int32_t)(cell | (RTK_NO_CELL & ~finite));
        highest = rtk_max_u32(highest, packed);
    }
    return highest;
}

static void locate(const rtk_space *space, uint32_t axis, const void *coordinates, uint32_t count,
                   int32_t *cells, rtk_space_axis *bounds)
{
    const bool fixed = space->def.scalar == RTK_FX;
    const uint32_t size = space->def.wrap[axis];
    const uint32_t highest = fixed ? find_cells(true, coordinates, count, space->side, cells)
                                   : find_cells(false, coordinates, count, space->side, cells);
    for (uint32_t i = 0, end = bounds->size > 0 && highest >= size ? count : 0; i < end; i++) {
        uint32_t packed = packed_at(coordinates, i);
        if (packed >= size && cells[i] != RTK_NO_CELL) {
            double extent = __builtin_fabs(number(fixed, packed));
            bounds->extent = extent > bounds->extent ? extent : bounds->extent;
            cells[i] = whole_cells(number(fixed, wrapped(fixed, packed, size)) / space->side);
        }
    }
    // One more than RTK_NO_CELL wraps to the lowest number, where it cannot be the highest.
    int32_t low = bounds->low, beyond = bounds->high + 1;
    for (size_t i = 0; i < count; i++) {
        low = rtk_min_i32(low, cells[i]);
        beyond = rtk_max_i32(beyond, rtk_add_i32(cells[i], 1));
    }
    bounds->low = low;
    bounds->high = beyond - 1;
}

// Buckets follow index order. So where an axis puts a row on the rim, the axes below count for 0.
static void place(const rtk_space *space, int32_t *const *cells, uint32_t begin, uint32_t end,
                  uint32_t lost, uint32_t *restrict buckets)
{
    const rtk_space_box *box = &space->box;
    memset(buckets + begin, 0, (end - begin) * sizeof *buckets);
    for (uint32_t axis = 0, stride = 1; axis < space->def.dimensions; axis++) {
        const int32_t *restrict along = cells[axis];
        const int32_t low = box->low[axis], high = box->high[axis];
        const uint32_t has_rim = box->has_strays;
        for (size_t i = begin; i < end; i++) {
            int32_t cell = rtk_min_i32(rtk_max_i32(along[i], low), high);
            uint32_t on_rim = has_rim & ((cell == low) | (cell == high));
            uint32_t bucket = (buckets[i] & (on_rim - 1)) + (uint32_t)(cell - low) * stride;
            buckets[i] = ((along[i] == RTK_NO_CELL) | (buckets[i] == lost)) ? lost : bucket;
        }
        stride *= rtk_box_width(box, axis);
    }
}

// The cells to visit along one axis: first..stop and then resume..last. The second stretch is
// empty unless the query reaches round a wrapping axis.
typedef struct span {
    int32_t first, stop, resume, last;
} span;

SPECIALISED int32_t next_cell(const span *cells, int32_t cell)
{
    return cell == cells->stop ? cells->resume : cell + 1;
}

SPECIALISED span clipped(const rtk_space *space, uint32_t axis, double from, double to)
{
    const rtk_space_axis *bounds = &space->bounds[axis];
    int32_t first = whole_cells(from * space->inverse_side);
    int32_t last = whole_cells(to * space->inverse_side);
    last = last < bounds->high ? last : bounds->high;
    return (span){first > bounds->low ? first : bounds->low, last, last + 1, last};
}

static span round_the_seam(const rtk_space *space, uint32_t axis, double from, double to)
{
    double size = space->bounds[axis].size;
    if (!(to - from < size)) {
        return clipped(space, axis, 0, 2 * size);
    }
    span near = clipped(space, axis, 0, from <= 0 ? to : to - size);
    span far = clipped(space, axis, from <= 0 ? from + size : from, 2 * size);
    if (near.first > near.last || far.first > far.last) {
        return near.first > near.last ? far : near;
    }
    return far.first <= near.last + 1 ? (span){near.first, far.last, far.last + 1, far.last}
                                      : (span){near.first, near.last, far.first, far.last};
}

// The cells of every coordinate whose offset can come out no larger than `reach`, from any point
// between `point` and `spread` above it.
SPECIALISED span span_of(bool fixed, const rtk_space *space, uint32_t axis, uint32_t point,
                         double spread, double reach, bool *at_seam)
{
    const rtk_space_axis *bounds = &space->bounds[axis];
    double centre = number(fixed, point);
    if (!fixed) {
        double distance = __builtin_fabs(centre) + spread;
        reach += bounds->size > 0 ? (distance + 2 * bounds->extent) * 0x1p-21 : distance * 0x1p-48;
    }
    if (bounds->size > 0 && point >= space->def.wrap[axis]) {
        centre = number(fixed, wrapped(fixed, point, space->def.wrap[axis]));
    }
    // The middle of a fixed-point step is safely inside its cell, however the product rounds.
    centre += fixed ? 0.5 : 0;
    double from = centre - reach, to = centre + spread + reach;
    if (bounds->size > 0 && (from <= 0 || to >= bounds->size)) {
        *at_seam = true;
        return round_the_seam(space, axis, from, to);
    }
    return clipped(space, axis, from, to);
}

// What a cursor keeps between batches.
enum {
    NEXT_ROW,
    CELL_Y,
    CELL_Z
};

typedef struct query {
    const rtk_space *space;
    rtk_cursor *cursor;
    bool grouped;
    rtk_group *group;
    const void *axes[3];
    const uint32_t *slots;
    uint32_t point[3];
    words points[3][GROUP_VECTORS], own_slots[GROUP_VECTORS]; // a group's, kept in registers
    uint32_t self;
    uint32_t count;
    uint64_t square;
    float inside, outside; // squared distances: surely within up to one, surely not past the other
    float straight;
} query;

// The offsets along an axis, or their negatives, as floats. Sets the sign of each lane of `wrong`
// in which that takes more: an overflow, or more than one turn if `at_seam`.
SPECIALISED floats offsets(bool fixed, bool at_seam, uint32_t size, words from, words to,
                           ints *wrong)
{
    if (!at_seam && fixed) {
        *wrong |= (ints)((to ^ from) & (to ^ (to - from)));
        return __builtin_convertvector((ints)(to - from), floats);
    }
    if (!at_seam) {
        return (floats)to - (floats)from;
    }
    if (fixed) {
        const words is_back = (words)((ints)to < (ints)from);
        const words direct = ((to - from) ^ is_back) - is_back;
        const ints around = (ints)((size == 0 ? INT32_MAX : size) - direct);
        const ints wraps = (ints)direct > (int32_t)(size == 0 ? INT32_MAX : size / 2);
        *wrong |= (ints)direct | around;
        return __builtin_convertvector((around & wraps) | ((ints)direct & ~wraps), floats);
    }
    const float period = size == 0 ? __builtin_inff() : rtk_unpack_f32(size);
    const floats direct = (floats)((words)((floats)to - (floats)from) & INT32_MAX);
    const ints wraps = direct + direct > period;
    *wrong |= ~(direct <= period);
    return (floats)(((ints)(period - direct) & wraps) | ((ints)direct & ~wraps));
}

// The lanes in which `to` is within the radius of `from`; not to be trusted for those in `unsure`.
SPECIALISED truths estimate(bool fixed, uint32_t dimensions, bool at_seam, const query *q,
                            const words *from, const words *to, truths *unsure)
{
    floats sum = {0};
    ints wrong = {0};
#pragma GCC unroll 3
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        floats d = offsets(fixed, at_seam, q->space->def.wrap[axis], from[axis], to[axis], &wrong);
        sum = axis == 0 ? d * d : sum + d * d;
    }
    truths within = at_most(sum, q->inside);
    *unsure = at_seam ? negative(wrong) : ~at_most(sum, q->straight);
    if (fixed) {
        *unsure |= negative(wrong) | (at_most(sum, q->outside) & ~within);
    }
    return within;
}

SPECIALISED uint32_t settled(const rtk_space *space, uint64_t square, uint32_t within,
                             uint32_t lane, const uint32_t *point, uint32_t row)
{
    uint32_t is = rtk_space_distance(space, point, row) <= square;
    return (within & ~(1u << lane)) | is << lane;
}

// Out of line, to leave the registers to the loop that seldom needs it.
__attribute__((noinline)) static uint32_t settled_points(const rtk_space *space,
                                                         const rtk_group *group, uint64_t square,
                                                         uint32_t row, uint32_t within,
                                                         uint32_t unsure)
{
    for (; unsure != 0; unsure &= unsure - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(unsure);
        const uint32_t point[3] = {group->points[0][lane], group->points[1][lane],
                                   group->points[2][lane]};
        within = settled(space, square, within, lane, point, row);
    }
    return within;
}

// Which of the LANES rows from `first` on, among `wanted`, are neighbours of the single point.
SPECIALISED uint32_t test_rows(bool fixed, uint32_t dimensions, bool at_seam, const query *q,
                               uint32_t first, uint32_t wanted)
{
    words from[3], to[3];
#pragma GCC unroll 3
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        from[axis] = (words){0} + q->point[axis];
        to[axis] = load(q->axes[axis], first);
    }
    truths doubts;
    uint32_t within = bits_of(estimate(fixed, dimensions, at_seam, q, from, to, &doubts));
    for (uint32_t unsure = bits_of(doubts) & wanted; __builtin_expect(unsure != 0, 0);
         unsure &= unsure - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(unsure);
        within = settled(q->space, q->square, within, lane, q->cursor->point, first + lane);
    }
    return within & wanted & bits_of(differs(load(q->slots, first), q->self));
}

// Which of the group's points, among `wanted`, have `row` for a neighbour.
SPECIALISED uint32_t test_points(bool fixed, uint32_t dimensions, bool at_seam, const query *q,
                                 uint32_t row, uint32_t wanted)
{
    uint32_t within = 0, unsure = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < GROUP_VECTORS; i++) {
        if (i > 0 && wanted >> i * LANES == 0) {
            break;
        }
        words from[3], to[3];
#pragma GCC unroll 3
        for (uint32_t axis = 0; axis < dimensions; axis++) {
            from[axis] = q->points[axis][i];
            to[axis] = (words){0} + packed_at(q->axes[axis], row);
        }
        truths doubts;
        const truths found = estimate(fixed, dimensions, at_seam, q, from, to, &doubts);
        const truths is_other = differs(q->own_slots[i], q->slots[row]);
        within |= bits_of(found & is_other) << i * LANES;
        unsure |= bits_of(doubts & is_other) << i * LANES;
    }
    if (__builtin_expect((unsure & wanted) != 0, 0)) {
        within = settled_points(q->space, q->group, q->square, row, within, unsure & wanted);
    }
    return within & wanted;
}

// Collects the neighbours among the rows from `begin` to `end`. False if the batch fills first.
SPECIALISED bool scan(bool fixed, uint32_t dimensions, bool at_seam, query *q, uint32_t begin,
                      uint32_t end)
{
    const uint32_t step = q->grouped ? 1 : LANES, walking = q->grouped ? q->group->walking : 0;
    for (; begin < end; begin += step) {
        if (q->count > RTK_CURSOR_ROWS - step) {
            q->cursor->state[NEXT_ROW] = begin;
            return false;
        }
        if (q->grouped) {
            uint32_t lanes = test_points(fixed, dimensions, at_seam, q, begin, walking);
            q->cursor->rows[q->count] = begin;
            q->group->lanes[q->count] = lanes;
            q->count += lanes != 0;
        } else {
            uint32_t wanted = (1u << (end - begin < LANES ? end - begin : LANES)) - 1;
            uint32_t found = test_rows(fixed, dimensions, at_seam, q, begin, wanted);
            q->count = append(q->cursor->rows, q->count, begin, found);
        }
    }
    return true;
}

SPECIALISED bool walk_dense(bool fixed, uint32_t dimensions, bool at_seam, query *q,
                            const span *spans)
{
    const rtk_space_box *box = &q->space->box;
    const int32_t *low = box->low;
    const ptrdiff_t width = rtk_box_width(box, 0), height = rtk_box_width(box, 1);
    const span x = {spans[0].first - low[0], spans[0].stop - low[0], spans[0].resume - low[0],
                    spans[0].last - low[0]};
    uint64_t *state = q->cursor->state;
    const bool resumes = q->cursor->started;
    const uint32_t row = resumes ? (uint32_t)state[NEXT_ROW] : 0;
    int32_t y = resumes ? (int32_t)state[CELL_Y] : spans[1].first;
    int32_t z = resumes && dimensions == 3 ? (int32_t)state[CELL_Z] : spans[2].first;
    for (; z <= spans[2].last; z = next_cell(&spans[2], z), y = spans[1].first) {
        for (; y <= spans[1].last; y = next_cell(&spans[1], y)) {
            const uint32_t *line =
                q->space->starts + ((z - low[2]) * height + (y - low[1])) * width;
            for (int32_t from = x.first, to = x.stop;; from = x.resume, to = x.last) {
                if (!scan(fixed, dimensions, at_seam, q, line[from] > row ? line[from] : row,
                          line[to + 1])) {
                    state[CELL_Y] = (uint64_t)y;
                    state[CELL_Z] = (uint64_t)z;
                    return false;
                }
                if (to == x.last) {
                    break;
                }
            }
        }
    }
    return true;
}

static bool precedes(const rtk_space *space, uint32_t row, const int32_t *cell)
{
    uint32_t axis = space->def.dimensions - 1;
    while (axis > 0 && space->cells[axis][row] == cell[axis]) {
        axis--;
    }
    return space->cells[axis][row] < cell[axis];
}

// The first row from `row` on that is not before `cell`. It is often close, so steps start small.
static uint32_t seek(const rtk_space *space, uint32_t row, const int32_t *cell)
{
    uint32_t end = space->placed;
    for (uint64_t step = row == 0 ? end : 4; step < end - row; step *= 4) {
        if (!precedes(space, row + (uint32_t)step, cell)) {
            end = row + (uint32_t)step;
            break;
        }
        row += (uint32_t)step;
    }
    while (row < end) {
        uint32_t middle = row + (end - row) / 2;
        if (precedes(space, middle, cell)) {
            row = middle + 1;
        } else {
            end = middle;
        }
    }
    return row;
}

// Moves `*begin` to the next row in a wanted cell, and returns where that run of rows ends; or
// returns 0. Skipping by the rows that exist keeps a vast radius over empty cells cheap.
static uint32_t next_run(const rtk_space *space, const span *spans, uint32_t *begin)
{
    while (*begin < space->placed) {
        int32_t cell[4] = {0};
        bool wanted = true;
        for (uint32_t axis = space->def.dimensions; axis-- > 0;) {
            const span *s = &spans[axis];
            int32_t at = space->cells[axis][*begin];
            if (!wanted || at < s->first) {
                cell[axis] = s->first;
            } else {
                cell[axis] = at > s->last                     ? RTK_NO_CELL
                             : at > s->stop && at < s->resume ? s->resume
                                                              : at;
            }
            wanted &= cell[axis] == at;
        }
        if (wanted) {
            cell[0] = (cell[0] <= spans[0].stop ? spans[0].stop : spans[0].last) + 1;
            return seek(space, *begin, cell);
        }
        *begin = seek(space, *begin, cell);
    }
    return 0;
}

SPECIALISED bool walk_sparse(bool fixed, uint32_t dimensions, query *q, span x, span y, span z)
{
    const span spans[3] = {x, y, z};
    uint32_t begin = q->cursor->started ? (uint32_t)q->cursor->state[NEXT_ROW] : 0;
    for (uint32_t end; (end = next_run(q->space, spans, &begin)) != 0; begin = end) {
        if (!scan(fixed, dimensions, false, q, begin, end)) {
            return false;
        }
    }
    return true;
}

// A group's cursor has for its point the lowest corner of a box, whose sides are `spreads`.
SPECIALISED void walk(bool fixed, uint32_t dimensions, const rtk_space *space, rtk_cursor *cursor,
                      uint32_t radius, bool grouped, const double *spreads)
{
    query q = {.space = space,
               .cursor = cursor,
               .grouped = grouped,
               .group = grouped ? (rtk_group *)(void *)cursor : NULL,
               .slots = space->slots,
               .self = cursor->self == 0 ? RTK_NONE : (uint32_t)cursor->self,
               .square = rtk_space_square(fixed ? RTK_FX : RTK_F32, radius),
               .straight = space->straight};
    double reach = number(fixed, radius);
    if (fixed) {
        q.inside = (float)(reach * reach * (1 - 0x1p-20));
        q.outside = (float)(reach * reach * (1 + 0x1p-20));
        reach += 0.25;
    } else {
        // A square can overflow, which takes in everybody, or underflow, which takes in the tiny.
        q.inside = rtk_unpack_f32(q.square);
        reach = q.inside > 0x1.fffffep127f ? (double)q.inside : reach * (1 + 0x1p-20) + 0x1p-73;
    }
    span spans[3] = {[2] = {0, 0, 1, 0}};
    bool empty = false, reaches_rim = false, at_seam = false;
#pragma GCC unroll 3
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        q.axes[axis] = space->axes[axis];
        q.point[axis] = cursor->point[axis];
        spans[axis] = span_of(fixed, space, axis, q.point[axis], grouped ? spreads[axis] : 0, reach,
                              &at_seam);
        empty |= spans[axis].first > spans[axis].last;
        if (space->box.has_strays) {
            reaches_rim |= spans[axis].first <= space->box.low[axis] ||
                           spans[axis].last >= space->box.high[axis];
        }
    }
#pragma GCC unroll 4
    for (uint32_t i = 0; grouped && i < GROUP_VECTORS; i++) {
#pragma GCC unroll 3
        for (uint32_t axis = 0; axis < dimensions; axis++) {
            q.points[axis][i] = load(q.group->points[axis], i * LANES);
        }
        q.own_slots[i] = load(q.group->slots, i * LANES);
    }
    if (empty || reaches_rim) {
        cursor->finished =
            empty || walk_sparse(fixed, dimensions, &q, spans[0], spans[1], spans[2]);
    } else if (at_seam || SHARES_SEAM_WALK) {
        cursor->finished = walk_dense(fixed, dimensions, at_seam, &q, spans);
    } else {
        cursor->finished = walk_dense(fixed, dimensions, false, &q, spans);
    }
    cursor->count = q.count;
    if (grouped) {
        q.group->at_seam = at_seam;
    }
}

// Starts those waiting lanes that lie along the same line of cells as the first, and not far off.
SPECIALISED void start_lanes(bool fixed, uint32_t dimensions, const rtk_space *space,
                             rtk_group *group)
{
    uint32_t first = (uint32_t)__builtin_ctz(group->waiting), close = group->waiting;
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        const float from = (float)number(fixed, group->points[axis][first]);
        const double cells = axis == 0 ? RTK_GROUP_LANES : 1;
        const float most = (float)rtk_min_f64(cells * space->side, 0x1p127);
        uint32_t near = 0;
        for (uint32_t lane = 0; lane < RTK_GROUP_LANES; lane += LANES) {
            const words to = load(group->points[axis], lane);
            floats away = (fixed ? __builtin_convertvector((ints)to, floats) : (floats)to) - from;
            near |= bits_of(at_most(away, most) & at_most(-away, most)) << lane;
        }
        close &= near;
    }
    // A point that is not finite is close to nothing, not even itself, and so it is dropped.
    group->waiting &= ~(close | 1u << first);
    group->walking = close;
}

// Between a packed real and a signed integer that orders as it does, either way.
SPECIALISED uint32_t ordered(bool fixed, uint32_t bits)
{
    return fixed ? bits : bits ^ (0 - (bits >> 31)) >> 1;
}

SPECIALISED void walk_group(bool fixed, uint32_t dimensions, const rtk_space *space,
                            rtk_group *group, uint32_t radius)
{
    rtk_cursor *cursor = &group->cursor;
    cursor->count = 0;
    cursor->started = group->walking != 0;
    if (group->walking == 0 && group->waiting != 0) {
        start_lanes(fixed, dimensions, space, group);
    }
    if (group->walking == 0) {
        return;
    }
    double spreads[3];
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        int32_t low = INT32_MAX, high = INT32_MIN;
        for (uint32_t lanes = group->walking; lanes != 0; lanes &= lanes - 1) {
            int32_t at = (int32_t)ordered(fixed, group->points[axis][__builtin_ctz(lanes)]);
            low = rtk_min_i32(low, at);
            high = rtk_max_i32(high, at);
        }
        cursor->point[axis] = ordered(fixed, (uint32_t)low);
        spreads[axis] =
            number(fixed, ordered(fixed, (uint32_t)high)) - number(fixed, cursor->point[axis]);
    }
    walk(fixed, dimensions, space, cursor, radius, true, spreads);
    group->walking = cursor->finished ? 0 : group->walking;
}

#define SPECIALISE(function, ...)                                                                  \
    (space->def.scalar == RTK_FX ? (space->def.dimensions == 2 ? function(true, 2, __VA_ARGS__)    \
                                                               : function(true, 3, __VA_ARGS__))   \
                                 : (space->def.dimensions == 2 ? function(false, 2, __VA_ARGS__)   \
                                                               : function(false, 3, __VA_ARGS__)))

static void within(const rtk_space *space, rtk_cursor *cursor, uint32_t radius)
{
    SPECIALISE(walk, space, cursor, radius, false, NULL);
}

static void within_group(const rtk_space *space, rtk_group *group, uint32_t radius)
{
    SPECIALISE(walk_group, space, group, radius);
}

const rtk_space_kernels RTK_ISA_SYMBOL(rtk_space_kernels) = {locate, place, within, within_group};
