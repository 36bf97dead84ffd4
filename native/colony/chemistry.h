// What the colony asks of its chemistry.
#ifndef RTK_COLONY_CHEMISTRY_H
#define RTK_COLONY_CHEMISTRY_H

#include "colony/colony.h"

/// Rows for the colony's table of operations, each followed by a comma.
#define RTK_CHEMISTRY_OPERATIONS

/// Registers its types with rtk_colony_declare(), before there is a colony.
static inline rtk_status rtk_chemistry_register(rtk_engine *engine, uint32_t species_count)
{
    (void)engine, (void)species_count;
    return RTK_OK;
}

static inline rtk_status rtk_chemistry_attach(rtk_colony *colony)
{
    (void)colony;
    return RTK_OK;
}

static inline void rtk_chemistry_drop_caches(rtk_colony *colony)
{
    (void)colony;
}

/// Also after a failed attach, or none.
static inline void rtk_chemistry_detach(rtk_colony *colony)
{
    (void)colony;
}

/// Advances species and signals, or fails and changes nothing. The cells' columns still hold the
/// geometry from before the step; `grown` is that after it, which the caller then stores.
static inline rtk_status rtk_chemistry_step(rtk_colony *colony, float dt, const rtk_geometry *grown)
{
    (void)colony, (void)dt, (void)grown;
    return RTK_OK;
}

#endif
