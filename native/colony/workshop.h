// The stages of mechanics, which work on copies of the cells and so can fail at any point.
#ifndef RTK_COLONY_WORKSHOP_H
#define RTK_COLONY_WORKSHOP_H

#include "colony/bodies.h"
#include "colony/colony.h"

/// Arrays in the device's memory. Nothing in them outlasts an operation, but the pairs.
typedef enum rtk_bench {
    RTK_BENCH_TALLY,
    RTK_BENCH_GEOMETRY,
    RTK_BENCH_BODIES,
    RTK_BENCH_SLOTS,
    RTK_BENCH_RANKS,
    RTK_BENCH_IDS,
    RTK_BENCH_GROWTH,
    RTK_BENCH_GAIN,
    RTK_BENCH_WALLS,
    RTK_BENCH_BIN_STARTS,
    RTK_BENCH_MEMBERS,
    RTK_BENCH_SPHERES,
    RTK_BENCH_COUNTS,
    RTK_BENCH_ENDS,
    RTK_BENCH_TAGS,
    RTK_BENCH_STARTS,
    RTK_BENCH_SIDES,
    RTK_BENCH_PARTNERS,
    RTK_BENCH_NEAR,
    RTK_BENCH_SEEN,
    RTK_BENCH_ANCHORS,
    RTK_BENCH_MATRIX, ///< outside a solve, it serves whatever needs much room for a short time
    RTK_BENCH_TRANSPOSE,
    RTK_BENCH_TARGETS,
    RTK_BENCH_LOADS,
    RTK_BENCH_DRAG,
    RTK_BENCH_SOLUTION,
    RTK_BENCH_RESIDUAL,
    RTK_BENCH_DIRECTION,
    RTK_BENCH_SUMS,
    RTK_BENCH_SORTED,
    RTK_BENCH_COUNT
} rtk_bench;

typedef struct rtk_workshop {
    rtk_array benches[RTK_BENCH_COUNT];
    rtk_mechanics settings;
    uint32_t count, wall_count;
    uint32_t rows;       ///< the contacts so far
    uint32_t sides;      ///< in the bodies' lists, with padding
    bool is_indexed;     ///< whether each body lists its own
    bool has_partners;   ///< whether those can be looked up
    uint32_t near_count; ///< the pairs that may come to touch
    float skin;          ///< how near those were, or 0 if they are not listed
    uint32_t lists;      ///< how often this tick has listed them
    bool flat;
    rtk_tally tally; ///< as last read
    uint32_t *pairs; ///< on the host, for rtk_colony_read_pairs()
    size_t pair_count;
    bool has_warned;
} rtk_workshop;

static inline void *rtk_bench_of(const rtk_colony *colony, rtk_bench bench)
{
    return colony->workshop->benches[bench].data;
}

/// Makes room for `count` items, in place of what the bench holds.
rtk_status rtk_bench_take(rtk_colony *colony, rtk_bench bench, size_t count, size_t item_size);

static inline uint32_t rtk_groups_of(uint32_t count, uint32_t size)
{
    return (count + size - 1) / size;
}

/// The bodies and their ghosts.
static inline uint32_t rtk_body_room(const rtk_workshop *shop)
{
    return rtk_groups_of(shop->count + 1, RTK_GROUP) * RTK_GROUP;
}

static inline uint32_t rtk_row_room(const rtk_workshop *shop)
{
    return rtk_groups_of(shop->rows + 1, RTK_GROUP) * RTK_GROUP;
}

static inline rtk_known rtk_known_of(const rtk_colony *colony)
{
    return (rtk_known){rtk_bench_of(colony, RTK_BENCH_ENDS), rtk_bench_of(colony, RTK_BENCH_TAGS),
                       rtk_bench_of(colony, RTK_BENCH_STARTS),
                       rtk_bench_of(colony, RTK_BENCH_SIDES),
                       rtk_bench_of(colony, RTK_BENCH_PARTNERS)};
}

static inline rtk_contact_rules rtk_pair_rules(const rtk_mechanics *settings)
{
    return (rtk_contact_rules){settings->contact_margin, settings->parallel_sine_threshold,
                               settings->contact_epsilon};
}

static inline rtk_contact_rules rtk_wall_rules(const rtk_mechanics *settings)
{
    return (rtk_contact_rules){settings->constraint_margin, 0, settings->constraint_epsilon};
}

// bodies.c

rtk_status rtk_tally_clear(rtk_colony *colony);
rtk_status rtk_tally_read(rtk_colony *colony);
/// Grows the cells freely, into `grown`.
rtk_status rtk_bodies_grow(rtk_colony *colony, float dt, rtk_geometry *grown);
/// Makes the bodies and their grid, with no contacts yet. Yielding cells grow for `dt`.
rtk_status rtk_bodies_load(rtk_colony *colony, const rtk_geometry *from, float dt);
/// Applies the solution, and refuses a cell that it makes invalid.
rtk_status rtk_bodies_move(rtk_colony *colony);
rtk_status rtk_bodies_store(rtk_colony *colony, rtk_geometry *to);
rtk_status rtk_bodies_list_corrections(rtk_colony *colony, float *corrections);
/// Stores the speeds for the next yielding step.
void rtk_bodies_note_speeds(rtk_colony *colony);

// search.c

/// Sorts bodies into a grid that suits the latest survey of them.
rtk_status rtk_search_bin(rtk_colony *colony, const rtk_body *bodies);
/// Each adds the contacts that are not known yet. `searches_left` is how many more may follow.
rtk_status rtk_search_cells(rtk_colony *colony, uint32_t searches_left);
rtk_status rtk_search_constraints(rtk_colony *colony);
/// Pads the contacts to whole groups, and lists those of each body.
rtk_status rtk_search_index(rtk_colony *colony);
/// Fills the workshop's `pairs`.
rtk_status rtk_search_list_pairs(rtk_colony *colony);
rtk_status rtk_search_describe(rtk_colony *colony, rtk_contact *contacts, size_t capacity);

// solver.c

/// Solves for the indexed contacts, and fills in the report's account of one solve.
rtk_status rtk_solve(rtk_colony *colony, rtk_mechanics_report *report);
/// Words the failure of the latest solve.
rtk_status rtk_solve_refuse(rtk_colony *colony, const rtk_mechanics_report *report);

#endif
