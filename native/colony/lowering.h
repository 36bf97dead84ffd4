// From rate instructions to the words of a plan, which docs/plans.md defines.
#ifndef RTK_COLONY_LOWERING_H
#define RTK_COLONY_LOWERING_H

#include "colony/parts.h"

/// What a cell has in the formula. Those from RTK_ITEM_HISTORY on take a column for each element.
enum {
    RTK_ITEM_POSITION,
    RTK_ITEM_OLD_LENGTH = RTK_ITEM_POSITION + 3,
    RTK_ITEM_LENGTH,
    RTK_ITEM_RADIUS,
    RTK_ITEM_GROWTH_RATE,
    RTK_ITEM_TYPE,
    RTK_ITEM_HISTORY,
    RTK_ITEM_SPECIES,
    RTK_ITEM_SIGNALS,
    RTK_ITEM_NEW_SPECIES,
    RTK_ITEM_SIGNAL_RATES,
    RTK_ITEM_BLAME,
    RTK_ITEM_COUNT
};

/// The first column of an item; for RTK_ITEM_COUNT, how many there are. The one shared column is
/// dt.
uint32_t rtk_item_column(const rtk_rate_head *head, uint32_t item);

/// The words of working memory that rtk_lower_rates() needs.
size_t rtk_lowering_size(const rtk_rate_head *head);

/// Writes the plan at the start of `memory`, and returns its size in words. `head` has been
/// checked, or has no instructions, which gives rates of zero.
///
/// A cell fails if a value is not finite. A plan that is `thorough` never fails, and instead writes
/// in RTK_ITEM_BLAME, as a float, the first such value: the index of a rate instruction, or the
/// count of instructions plus the index of an output.
size_t rtk_lower_rates(const rtk_rate_head *head, bool thorough, uint32_t *memory);

#endif
