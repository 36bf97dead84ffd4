// From rate instructions to the words of a plan, which docs/plans.md defines.
#ifndef RTK_COLONY_LOWERING_H
#define RTK_COLONY_LOWERING_H

#include "colony/parts.h"

/// The columns of the formula. Those from RTK_ITEM_HISTORY on have several elements to a cell.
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
    RTK_ITEM_COUNT,
    RTK_SHARED_DT = RTK_ITEM_COUNT
};

/// How many elements a cell has in a column.
uint32_t rtk_item_length(const rtk_rate_head *head, uint32_t column);

/// The words of working memory that rtk_lower_rates() needs.
size_t rtk_lowering_size(const rtk_rate_head *head);

/// Writes the plan at the start of `memory`, and returns its size in words. `head` has been
/// checked, or has no instructions, which gives rates of zero.
///
/// A cell fails where a value is not finite. The line of that failure is the rate instruction's
/// index, or for an output the count of instructions plus the output's index. Unless `thorough`,
/// the same cells fail, but as late as the value shows, which takes far fewer tests.
size_t rtk_lower_rates(const rtk_rate_head *head, bool thorough, uint32_t *memory);

#endif
