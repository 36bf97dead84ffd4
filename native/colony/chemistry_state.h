// The chemistry's state, which is an array for each part, and its caches.
#ifndef RTK_COLONY_CHEMISTRY_STATE_H
#define RTK_COLONY_CHEMISTRY_STATE_H

#include "colony/field.h"
#include "colony/rates.h"

typedef struct rtk_chemistry {
    rtk_type types[RTK_PART_COUNT];
    uint64_t checked[RTK_PART_COUNT]; ///< the stamp at which each part was last known to be valid
    rtk_rates rates;
    rtk_field_work field;
    bool has_solved; ///< and the report of the last step that did
    uint32_t iterations;
    float residual_rms;
    rtk_array points, spans, samples, weights, keys, order, faults;
    rtk_array velocities; ///< of each site, for the drift
    bool knows_velocities;
    rtk_array drifted;
} rtk_chemistry;

/// Gives the parts on the host, having checked those that changed. To spare a device the download,
/// the words of the levels are null unless they were among those.
rtk_status rtk_chemistry_open(rtk_colony *colony, rtk_parts *parts);

/// A part in the device's memory; null if it is empty.
void *rtk_chemistry_place(const rtk_colony *colony, rtk_chemistry_part part, bool writes);

#endif
