// What the colony asks of its chemistry.
#ifndef RTK_COLONY_CHEMISTRY_H
#define RTK_COLONY_CHEMISTRY_H

#include "colony/colony.h"

/// Rows for the colony's table of operations, each followed by a comma.
#define RTK_CHEMISTRY_OPERATIONS                                                                   \
    {"set_chemistry", 1, false, rtk_chemistry_set}, {"get_chemistry", 0, true, rtk_chemistry_get}, \
        {"read_chemistry", 1, true, rtk_chemistry_read},                                           \
        {"sample_signals", 2, true, rtk_chemistry_sample},                                         \
        {"drift", 1, false, rtk_chemistry_drift},

rtk_status rtk_chemistry_set(void *self, const rtk_call *call);
rtk_status rtk_chemistry_get(void *self, const rtk_call *call);
rtk_status rtk_chemistry_read(void *self, const rtk_call *call);
rtk_status rtk_chemistry_sample(void *self, const rtk_call *call);
rtk_status rtk_chemistry_drift(void *self, const rtk_call *call);

/// Registers its types with rtk_colony_declare(), before there is a colony.
rtk_status rtk_chemistry_register(rtk_engine *engine, uint32_t species_count);
rtk_status rtk_chemistry_attach(rtk_colony *colony);
void rtk_chemistry_drop_caches(rtk_colony *colony);
/// Also after a failed attach, or none.
void rtk_chemistry_detach(rtk_colony *colony);

/// Advances species and signals, or fails and changes nothing. The cells' columns still hold the
/// geometry from before the step; `grown` is that after it, which the caller then stores.
rtk_status rtk_chemistry_step(rtk_colony *colony, float dt, const rtk_geometry *grown);

#endif
