// The constraints, as mechanics reads them.
#ifndef RTK_COLONY_STATE_H
#define RTK_COLONY_STATE_H

#include "colony/colony.h"

rtk_constraint rtk_constraint_at(const rtk_colony *colony, uint32_t row);

#endif
