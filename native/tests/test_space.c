// The neighbour index against a search of every row, on worlds that are made to be awkward.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/space.h"
#include "core/space_group.h"
#include "ops/ops.h"

#define FEW_ROWS 300
// Enough for a build to be shared among three tasks.
#define MOST_ROWS 25000
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct world {
    rtk_space_def def;
    uint64_t random;
    double scale, origin, breadth;
    uint32_t style, rows;
    rtk_entity ids[MOST_ROWS];
    uint32_t axes[3][MOST_ROWS];
} world;

typedef struct ranked {
    double keys[3];
    uint64_t distance;
    rtk_entity id;
} ranked;

enum {
    SMOOTH,
    LATTICE,
    OUTLIERS,
    FRINGE,
    ANY_BITS,
    STYLES
};

static uint32_t draw(world *w, uint32_t below)
{
    w->random = w->random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((w->random >> 32) * below >> 32);
}

static uint32_t pack(const world *w, double value)
{
    if (w->def.scalar == RTK_FX) {
        return (uint32_t)rtk_pack_fx(rtk_fx_from_f64(value));
    }
    return (uint32_t)rtk_pack_f32((float)value);
}

static double unpack(const world *w, uint32_t bits)
{
    return w->def.scalar == RTK_FX ? (double)(int32_t)bits : (double)rtk_unpack_f32(bits);
}

static uint32_t odd_bits(world *w)
{
    const uint32_t odd[] = {0,          1,          0x80000000, 0x7F800000, 0xFF800000,
                            0x7FC00000, 0x7F7FFFFF, 0xFF7FFFFF, 0x7FFFFFFF, 0x5F800000};
    return draw(w, 2) ? odd[draw(w, COUNT(odd))] : draw(w, UINT32_MAX);
}

static uint32_t coordinate(world *w)
{
    if (w->style == ANY_BITS || (w->style == OUTLIERS && draw(w, 40) == 0)) {
        return odd_bits(w);
    }
    double at = w->style == LATTICE ? draw(w, 24) / 2.0 : draw(w, 12000) / 1000.0;
    // Strays at every distance, so that some lie on the rim of the box and some just beside it.
    if (w->style == FRINGE && draw(w, 12) == 0) {
        at = (at - 6) * (1 << draw(w, 1 + draw(w, 14)));
    }
    return pack(w, (w->origin + at * w->breadth - 1) * w->scale);
}

static void make(world *w, uint64_t seed, bool is_large)
{
    const double scales[] = {1, 1, 0.1, 3, 0x1p-14, 2500, 1e-22, 1e-43, 1e19, 2e37};
    const double origins[] = {0, 0, -5, 1000, 1e7}, sides[] = {1, 1, 0.3, 2.5, 50, 1e-3, 1e-10};
    const double sizes[] = {0, 0, 10, 10, 9.7, 2, 0.4, 1000};
    w->random = seed;
    w->def = (rtk_space_def){seed & 1 ? RTK_FX : RTK_F32, 2 + (seed >> 1 & 1), 0, {0}};
    w->scale = scales[draw(w, is_large ? 3 : seed & 1 ? 6 : COUNT(scales))];
    w->origin = origins[draw(w, is_large ? 3 : COUNT(origins))];
    w->breadth = !is_large ? 1 : w->def.dimensions == 2 ? 10 : 2;
    w->style = draw(w, is_large ? ANY_BITS : STYLES);
    w->rows = is_large ? MOST_ROWS - draw(w, 99) : draw(w, 4) ? draw(w, FEW_ROWS) : draw(w, 4);
    uint32_t radius = pack(w, w->scale * sides[draw(w, is_large ? 4 : COUNT(sides))]);
    w->def.radius = radius == 0 || radius == 0x7F800000 ? 1 : radius;
    for (uint32_t axis = 0; axis < w->def.dimensions; axis++) {
        uint32_t size = pack(w, w->scale * w->breadth * sizes[draw(w, COUNT(sizes))]);
        w->def.wrap[axis] = size == 0x7F800000 ? 0 : size;
        for (uint32_t row = 0; row < w->rows; row++) {
            w->axes[axis][row] = coordinate(w);
        }
    }
    uint32_t generations = 1 + draw(w, 3);
    for (uint32_t row = 0; row < w->rows; row++) {
        w->ids[row] = (uint64_t)(1 + draw(w, generations)) << 32 | row;
    }
}

static double cell(const world *w, uint32_t axis, uint32_t bits)
{
    uint32_t size = w->def.wrap[axis];
    if (size != 0 && w->def.scalar == RTK_FX) {
        bits = (uint32_t)(((int64_t)(int32_t)bits % size + size) % size);
    } else if (size != 0) {
        bits = (uint32_t)rtk_pack_f32(rtk_mod_f32(rtk_unpack_f32(bits), rtk_unpack_f32(size)));
    }
    double cells = unpack(w, bits) / unpack(w, w->def.radius);
    cells = cells > 0x1p30 ? 0x1p30 : cells < -0x1p30 ? -0x1p30 : cells;
    return (double)((int64_t)cells - ((double)(int64_t)cells > cells));
}

static bool is_within(const world *w, const rtk_cursor *query, uint32_t row, uint64_t *distance)
{
    double radius = unpack(w, query->radius);
    bool within = radius >= 0 && w->ids[row] != query->self;
    float sum = 0;
    *distance = 0;
    for (uint32_t axis = 0; axis < w->def.dimensions; axis++) {
        double a = unpack(w, query->point[axis]), b = unpack(w, w->axes[axis][row]);
        double size = unpack(w, w->def.wrap[axis]);
        within &= a - a == 0 && b - b == 0;
        if (w->def.scalar == RTK_F32) {
            float d = rtk_offset_f32((float)a, (float)b, (float)size);
            sum += d * d;
            continue;
        }
        uint64_t d = (uint64_t)(a < b ? b - a : a - b), period = (uint64_t)size;
        d = period == 0 ? d : d % period < period - d % period ? d % period : period - d % period;
        within &= (double)d <= radius;
        *distance += d * d;
    }
    if (w->def.scalar == RTK_F32) {
        *distance = rtk_pack_f32(sum);
        return within && sum <= (float)radius * (float)radius;
    }
    return within && *distance <= (uint64_t)query->radius * query->radius;
}

static int compare(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    for (int axis = 2; axis >= 0; axis--) {
        if (a->keys[axis] != b->keys[axis]) {
            return a->keys[axis] < b->keys[axis] ? -1 : 1;
        }
    }
    if (a->distance != b->distance) {
        return a->distance < b->distance ? -1 : 1;
    }
    return (a->id > b->id) - (a->id < b->id);
}

static uint32_t search(const world *w, const rtk_cursor *query, ranked *found)
{
    uint32_t count = 0;
    for (uint32_t row = 0; row < w->rows; row++) {
        ranked next = {.id = w->ids[row]};
        if (!is_within(w, query, row, &next.distance)) {
            continue;
        }
        for (uint32_t axis = 0; query->mode == RTK_EACH_WITHIN && axis < w->def.dimensions;
             axis++) {
            next.keys[axis] = cell(w, axis, w->axes[axis][row]);
            next.distance = 0;
        }
        found[count++] = next;
    }
    qsort(found, count, sizeof *found, compare);
    bool cut = query->mode == RTK_EACH_NEAREST && query->limit < (int32_t)count;
    return !cut ? count : query->limit < 0 ? 0 : (uint32_t)query->limit;
}

static uint32_t check_query(world *w, const rtk_binding *binding)
{
    const double radii[] = {0, 0.5, 1, 1, 2.5, 4.9, 5, 30, -1};
    const int32_t limits[] = {-1, 0, 1, 5, 64, 65, 128, INT32_MAX};
    uint32_t row = draw(w, w->rows + 1), point[3] = {0};
    for (uint32_t axis = 0; axis < w->def.dimensions; axis++) {
        point[axis] = row < w->rows && draw(w, 8) ? w->axes[axis][row] : coordinate(w);
    }
    rtk_cursor cursor;
    rtk_each mode = draw(w, 3) ? RTK_EACH_WITHIN : RTK_EACH_NEAREST;
    rtk_entity self = row < w->rows && draw(w, 4) ? w->ids[row] : 0;
    uint32_t radius = draw(w, 6) ? pack(w, w->scale * radii[draw(w, COUNT(radii))]) : odd_bits(w);
    rtk_cursor_open(&cursor, mode, self, point[0], point[1], point[2], radius,
                    limits[draw(w, COUNT(limits))]);
    static ranked expected[MOST_ROWS];
    uint32_t count = search(w, &cursor, expected);
    for (uint32_t i = 0; i < count; i++) {
        row = rtk_cursor_next(binding, &cursor);
        assert(row != RTK_NONE && binding->keys[row] == expected[i].id);
        assert(cursor.count <= RTK_CURSOR_ROWS);
    }
    assert(rtk_cursor_next(binding, &cursor) == RTK_NONE);
    return count;
}

// Rows that follow each other in the index, and a few strays, against a cursor for each.
static void check_group(world *w, const rtk_space *space, const rtk_binding *binding)
{
    rtk_group group = {0};
    rtk_cursor singles[RTK_GROUP_LANES];
    uint32_t radius = draw(w, 6) ? pack(w, w->scale * draw(w, 8) / 2) : odd_bits(w);
    uint32_t lanes = draw(w, 2) ? 0xFFFF : draw(w, 0x10000), first = draw(w, w->rows);
    for (uint32_t lane = 0; lane < RTK_GROUP_LANES; lane++) {
        uint32_t row = (first + lane) % w->rows;
        for (uint32_t axis = 0; axis < w->def.dimensions; axis++) {
            const uint32_t *along = space->axes[axis];
            group.points[axis][lane] = draw(w, 20) ? along[row] : coordinate(w);
        }
        group.slots[lane] = (uint32_t)space->entities[row];
        rtk_cursor_open(&singles[lane], RTK_EACH_WITHIN, space->entities[row],
                        group.points[0][lane], group.points[1][lane], group.points[2][lane], radius,
                        0);
        singles[lane].finished = !(lanes >> lane & 1);
    }
    for (rtk_group_open(&group, lanes, radius); rtk_group_fill(binding, &group);) {
        for (uint32_t i = 0; i < group.cursor.count; i++) {
            for (uint32_t lane = 0; lane < RTK_GROUP_LANES; lane++) {
                assert(!(group.lanes[i] >> lane & 1) ||
                       rtk_cursor_next(binding, &singles[lane]) == group.cursor.rows[i]);
            }
        }
    }
    for (uint32_t lane = 0; lane < RTK_GROUP_LANES; lane++) {
        assert(rtk_cursor_next(binding, &singles[lane]) == RTK_NONE);
    }
}

static void build(rtk_heap *heap, rtk_pool *pool, rtk_space *space, world *w)
{
    uint32_t cuts[] = {0, 0, draw(w, 2) ? draw(w, w->rows) : 0, w->rows};
    rtk_space_source sources[3];
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t at = cuts[i];
        sources[i] = (rtk_space_source){
            w->ids + at, {w->axes[0] + at, w->axes[1] + at, w->axes[2] + at}, cuts[i + 1] - at};
    }
    assert(rtk_space_build(heap, pool, space, sources, 3) && space->count == w->rows);
    bool seen[MOST_ROWS] = {false};
    for (uint32_t row = 0; row < w->rows; row++) {
        uint32_t origin = space->origins[row];
        assert(origin < w->rows && !seen[origin] && space->entities[row] == w->ids[origin]);
        seen[origin] = true;
        for (uint32_t axis = 0; axis < w->def.dimensions; axis++) {
            assert(((const uint32_t *)space->axes[axis])[row] == w->axes[axis][origin]);
        }
    }
    ranked before = {0};
    for (uint32_t row = 0; row < space->placed; row++) {
        ranked next = {.id = space->entities[row]};
        for (uint32_t axis = 0; axis < w->def.dimensions; axis++) {
            next.keys[axis] = cell(w, axis, w->axes[axis][space->origins[row]]);
        }
        assert(row == 0 || compare(&before, &next) < 0);
        before = next;
    }
}

enum {
    ALL_IN_THE_BOX,
    SOME_STRAY,
    NO_BOX,
    LAYOUTS
};

static int layout_of(const rtk_space_box *box)
{
    return !box->has_strays ? ALL_IN_THE_BOX : box->high[0] > box->low[0] ? SOME_STRAY : NO_BOX;
}

static void *refuse(void *user, size_t size)
{
    (void)user;
    (void)size;
    return NULL;
}

int main(int argc, char **argv)
{
    static world w;
    rtk_heap heap = rtk_heap_make((rtk_allocator){0});
    rtk_pool *pool = rtk_pool_create(&heap, 3);
    uint64_t found[2][LAYOUTS] = {{0}}, worlds = argc > 1 ? strtoull(argv[1], NULL, 10) : 1200;
    for (rtk_isa isa = RTK_ISA_BASELINE; isa <= RTK_ISA_AVX512; isa++) {
        for (uint64_t seed = 0; rtk_isa_available(isa) && seed < worlds; seed++) {
            const bool is_large = seed % 101 == 0;
            make(&w, seed * 0x9E3779B97F4A7C15u, is_large);
            rtk_space space = {.def = w.def, .isa = isa};
            build(&heap, pool, &space, &w);
            uint64_t allocations = heap.allocations;
            build(&heap, pool, &space, &w);
            assert(heap.allocations == allocations);
            rtk_binding binding = {0};
            rtk_space_bind(&space, &binding);
            for (int query = 0; query < (is_large ? 12 : 30); query++) {
                found[is_large][layout_of(&space.box)] += check_query(&w, &binding);
            }
            for (int query = 0; query < 4 && w.rows > 0; query++) {
                check_group(&w, &space, &binding);
            }
            rtk_space_release(&heap, &space);
        }
    }
    for (int layout = 0; layout < LAYOUTS; layout++) {
        assert(found[false][layout] > 5000 && (layout == NO_BOX || found[true][layout] > 5000));
    }

    rtk_heap full = rtk_heap_make((rtk_allocator){.allocate = refuse});
    rtk_space space = {.def = w.def, .isa = RTK_ISA_BASELINE};
    assert(!rtk_space_build(&full, pool, &space, NULL, 0) && space.count == 0);
    rtk_pool_destroy(&heap, pool);
    return EXIT_SUCCESS;
}
