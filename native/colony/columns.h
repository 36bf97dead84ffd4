// Cells as they arrive in a command: checking them, storing them, and finding them by id.
#ifndef RTK_COLONY_COLUMNS_H
#define RTK_COLONY_COLUMNS_H

#include "colony/colony.h"

#define RTK_NO_SLOT UINT32_MAX

static inline bool rtk_is_finite(float value)
{
    return value - value == 0;
}

/// Scales a vector to unit length. Returns false if it is zero, or not finite.
bool rtk_normalise(const float from[3], float to[3]);
/// Whether its length is within 1e-5 of 1.
bool rtk_is_unit(const float vector[3]);

/// Gives the number of items in an argument, and refuses one that ends within an item.
rtk_status rtk_colony_count_items(rtk_colony *colony, const rtk_call *call, uint32_t index,
                                  size_t item_size, size_t *count);

/// Reads the call's first RTK_CELL_ARGUMENTS, and checks their sizes and values. If `exact`,
/// directions must be unit vectors already.
rtk_status rtk_columns_take(rtk_colony *colony, const rtk_call *call, bool exact,
                            rtk_cell_columns *cells);
/// Stores the given columns, but for the ids, in `slots`.
void rtk_columns_update(rtk_colony *colony, const rtk_cell_columns *cells, const uint32_t *slots);
/// Stores every column but the ids from slot `first` on, with defaults for those not given.
void rtk_columns_fill(rtk_colony *colony, const rtk_cell_columns *cells, uint32_t first,
                      bool exact);

/// Builds the index over any ids, with room for `extra` more, and refuses an id that repeats.
rtk_status rtk_index_build(rtk_colony *colony, const uint64_t *ids, uint32_t count, size_t extra);
/// Makes the index match the cells, with room for `extra` more entries.
rtk_status rtk_index_prepare(rtk_colony *colony, size_t extra);
/// RTK_NO_SLOT for an unknown id.
uint32_t rtk_index_find(const rtk_slot_index *index, const uint64_t *ids, uint32_t count,
                        uint64_t id);
void rtk_index_put(rtk_slot_index *index, uint64_t id, uint32_t slot);
/// Notes that the index has been told of every change to the ids.
void rtk_index_settle(rtk_colony *colony);

#endif
