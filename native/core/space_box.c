#include "core/space_box.h"

#include "core/sort.h"
#include "core/space_kernels.h"
#include "ops/ops.h"

#define SAMPLES 128
// A box may leave out this share of the samples at each end of each axis.
#define MOST_LEFT_OUT 8
// So that queries from the outermost rows do not reach the rim.
#define MARGIN 4

// The buckets of a box, or 0 if it is empty or they are too many.
static uint32_t count_buckets(const rtk_space *space, const rtk_space_box *box)
{
    uint64_t most = (uint64_t)space->count * RTK_CELLS_PER_ROW + RTK_EXTRA_CELLS, buckets = 1;
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        buckets *= box->high[axis] < box->low[axis] ? 0 : rtk_box_width(box, axis);
        if (buckets > most || buckets > INT32_MAX) {
            return 0;
        }
    }
    return (uint32_t)buckets;
}

// Each axis's cells for some of the rows, counted from its lowest and sorted. Returns how many.
static uint32_t sample(const rtk_space *space, int32_t *const *cells, uint64_t (*sorted)[SAMPLES])
{
    const uint32_t wanted = rtk_min_u32(space->count, SAMPLES);
    uint32_t count = 0;
    for (uint32_t i = 0; i < wanted; i++) {
        // Steps of the golden ratio fall in with no pattern of the rows.
        size_t row =
            wanted < SAMPLES ? i : (size_t)((uint64_t)(i * 0x9E3779B9u) * space->count >> 32);
        bool placed = true;
        for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
            placed &= cells[axis][row] != RTK_NO_CELL;
            sorted[axis][count] = (uint64_t)((int64_t)cells[axis][row] - space->bounds[axis].low);
        }
        count += placed;
    }
    uint64_t spare[SAMPLES];
    uint32_t unused[2][SAMPLES] = {{0}};
    for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
        rtk_sort(sorted[axis], unused[0], count, spare, unused[1]);
    }
    return count;
}

// Tries ever smaller boxes round the bulk of the rows, each with room for those that were not seen.
static uint32_t fit_the_bulk(rtk_space *space, int32_t *const *cells)
{
    uint64_t sorted[3][SAMPLES];
    const uint32_t count = sample(space, cells, sorted);
    for (uint32_t out = 0; count > 0 && out <= count / MOST_LEFT_OUT; out = out ? 2 * out : 1) {
        for (uint32_t slack = 2; slack <= 6; slack += 2) {
            for (uint32_t axis = 0; axis < space->def.dimensions; axis++) {
                const rtk_space_axis *bounds = &space->bounds[axis];
                int64_t low = bounds->low + (int64_t)sorted[axis][out];
                int64_t high = bounds->low + (int64_t)sorted[axis][count - 1 - out];
                int64_t room = ((high - low) >> slack) + MARGIN;
                space->box.low[axis] = (int32_t)rtk_max_i64(low - room, bounds->low) - 1;
                space->box.high[axis] = (int32_t)rtk_min_i64(high + room, bounds->high) + 1;
            }
            uint32_t buckets = count_buckets(space, &space->box);
            if (buckets > 0) {
                return buckets;
            }
        }
    }
    space->box = (rtk_space_box){.has_strays = true};
    return 1;
}

uint32_t rtk_space_choose_box(rtk_space *space, int32_t *const *cells)
{
    for (uint32_t axis = 0; axis < 3; axis++) {
        space->box.low[axis] = space->bounds[axis].low;
        space->box.high[axis] = space->bounds[axis].high;
    }
    uint32_t buckets = count_buckets(space, &space->box);
    space->box.has_strays = buckets == 0;
    return buckets > 0 ? buckets : fit_the_bulk(space, cells);
}
