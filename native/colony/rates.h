// Rate instructions as one of the engine's plans, which also dilutes the species and steps them.
#ifndef RTK_COLONY_RATES_H
#define RTK_COLONY_RATES_H

#include "colony/colony.h"
#include "colony/parts.h"
#include "retick/unstable/formula.h"

/// All zeros is an empty one. All is cache.
typedef struct rtk_rates {
    rtk_formula *formula;
    void *source; ///< a copy of the words that it was lowered from
    size_t source_size;
    bool reads_history;
    void **columns; ///< of the formula
    rtk_array dt, planes;
    rtk_array species;      ///< what a step gives: each cell's new levels in turn
    rtk_array signal_rates; ///< and its rate of each signal
} rtk_rates;

/// What the rates read besides the cells' own columns, in the device's memory.
typedef struct rtk_rate_inputs {
    const rtk_geometry *grown;
    void *signals; ///< each cell's samples in turn
    void *history;
    uint32_t history_size;
} rtk_rate_inputs;

/// Fills `species` and `signal_rates`, and changes no state. `head` starts `size` checked words, or
/// is null for rates of zero.
rtk_status rtk_rates_run(rtk_colony *colony, rtk_rates *rates, const rtk_rate_head *head,
                         uint32_t size, float dt, const rtk_rate_inputs *inputs);
void rtk_rates_release(rtk_colony *colony, rtk_rates *rates);

#endif
