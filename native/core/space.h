// The neighbour index: entities sorted by cell, and the queries over them. It is a cache.
//
// A coordinate's cell is floor(coordinate / radius), divided in f64 and held within 2^30 of zero.
// On a wrapping axis the coordinate is first taken modulo the axis's size, as a script's % does,
// so the last cell may be narrow. Index order is ascending (cell z, cell y, cell x, id), and then
// the rows whose position is not finite, by id.
#ifndef RTK_CORE_SPACE_H
#define RTK_CORE_SPACE_H

#include "core/memory.h"
#include "core/pool.h"
#include "ops/launch.h"

/// Packed reals, all finite. The radius is positive, and a wrap of 0 leaves its axis open.
typedef struct rtk_space_def {
    rtk_scalar scalar;
    uint32_t dimensions;
    uint32_t radius;
    uint32_t wrap[3];
} rtk_space_def;

/// One table's rows.
typedef struct rtk_space_source {
    const rtk_entity *entities;
    const void *axes[3];
    uint32_t rows;
} rtk_space_source;

/// Lengths are in the scalar's raw units.
typedef struct rtk_space_axis {
    double size;       ///< where it wraps, or 0
    double extent;     ///< if it wraps, no finite coordinate is farther from zero
    int32_t low, high; ///< no placed row has a cell outside these
} rtk_space_axis;

/// The cells that have a bucket in the table, from `low` to `high` inclusive. If some rows stray
/// outside, the outermost layer is a rim: its buckets hold all the rows beyond them, in index
/// order.
typedef struct rtk_space_box {
    int32_t low[3], high[3];
    bool has_strays;
} rtk_space_box;

/// Zeros with `def` and `isa` set make an empty one.
typedef struct rtk_space {
    rtk_space_def def;
    rtk_isa isa;
    uint32_t count;             ///< all of the sources' rows
    const uint32_t *origins;    ///< by row in index order: its number among the sources' rows
    const rtk_entity *entities; ///< likewise
    void *axes[3];              ///< likewise: the coordinates, unchanged

    uint32_t placed;       ///< the rows whose position is finite
    const uint32_t *slots; ///< the low halves of `entities`
    double side, inverse_side;
    float straight; ///< up to this squared distance, no way round a wrapping axis is shorter
    rtk_space_axis bounds[3];
    rtk_space_box box;
    const uint32_t *starts;  ///< by bucket, its first row
    const int32_t *cells[3]; ///< by row, if the box has strays
    void *memory;
    size_t capacity;
} rtk_space;

/// Allocates only when there are more rows than ever before. Returns false, leaving the space
/// empty, if memory runs out.
bool rtk_space_build(rtk_heap *heap, rtk_pool *pool, rtk_space *space,
                     const rtk_space_source *sources, uint32_t source_count);

/// Empties the space, keeping `def` and `isa`.
void rtk_space_release(const rtk_heap *heap, rtk_space *space);

/// Sets `keys`, `wrap`, `fill` and `source`, which hold until the next build. Any number of threads
/// may then query. A query's `self` must be 0 or have been alive at the build.
void rtk_space_bind(const rtk_space *space, rtk_binding *binding);

#endif
