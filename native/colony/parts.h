// The parts of retick/unstable/chemistry.h: finding them in a packet, and their rules.
#ifndef RTK_COLONY_PARTS_H
#define RTK_COLONY_PARTS_H

#include "retick/checkpoint.h"
#include "retick/unstable/chemistry.h"

#define RTK_ALL_PARTS ((1u << RTK_PART_COUNT) - 1)

typedef struct rtk_parts {
    const void *words[RTK_PART_COUNT];
    uint32_t sizes[RTK_PART_COUNT];
} rtk_parts;

typedef struct rtk_rate_kind {
    const char *name;
    uint32_t operand_count;
} rtk_rate_kind;

extern const rtk_rate_kind rtk_rate_kinds[RTK_RATE_COUNT];

/// Each of these returns false with the reason in `message`, of RTK_MESSAGE_SIZE bytes.
/// Points `parts` at those that the packet carries, and sets a bit of `carried` for each.
bool rtk_parts_unpack(rtk_parts *parts, uint32_t *carried, const void *packet, size_t size,
                      char *message);
/// Checks the parts that have a bit in `which`. Of the others it reads the grid and its obstacles.
bool rtk_parts_check(const rtk_parts *parts, uint32_t which, char *message);
/// Checks that parts which are each valid make up a colony with that many species.
bool rtk_parts_fit(const rtk_parts *parts, uint32_t species_count, char *message);

static inline const rtk_rate_instruction *rtk_rate_instructions(const rtk_rate_head *head)
{
    return (const rtk_rate_instruction *)(head + 1);
}

static inline const uint32_t *rtk_rate_outputs(const rtk_rate_head *head)
{
    return (const uint32_t *)(rtk_rate_instructions(head) + head->instruction_count);
}

static inline const rtk_signal *rtk_grid_signals(const rtk_signal_grid *grid)
{
    return (const rtk_signal *)(grid + 1);
}

static inline uint32_t rtk_grid_sites(const rtk_signal_grid *grid)
{
    return grid->shape[0] * grid->shape[1] * grid->shape[2];
}

/// From a site to the next along an axis.
static inline uint32_t rtk_grid_stride(const rtk_signal_grid *grid, uint32_t axis)
{
    return axis == 0 ? grid->shape[1] * grid->shape[2] : axis == 1 ? grid->shape[2] : 1;
}

static inline uint32_t rtk_grid_coordinate(const rtk_signal_grid *grid, uint32_t site,
                                           uint32_t axis)
{
    return site / rtk_grid_stride(grid, axis) % grid->shape[axis];
}

/// Where an axis starts in RTK_PART_FACES; for 3, the size of the part.
static inline size_t rtk_grid_first_face(const rtk_signal_grid *grid, uint32_t axis)
{
    size_t first = 0, sites = rtk_grid_sites(grid);
    for (uint32_t before = 0; before < axis; before++) {
        first += sites + sites / grid->shape[before];
    }
    return first;
}

/// A site's lower face, among those of its axis. Its upper face is one stride on.
static inline size_t rtk_grid_lower_face(const rtk_signal_grid *grid, uint32_t site, uint32_t axis)
{
    uint32_t stride = rtk_grid_stride(grid, axis);
    return site + (size_t)(site / (stride * grid->shape[axis])) * stride;
}

#endif
