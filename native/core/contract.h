// What emitted code shares with the engine.
#ifndef RTK_CORE_CONTRACT_H
#define RTK_CORE_CONTRACT_H

#include "core/space_group.h"

/// Code that was emitted ahead of time carries this, so that another layout is refused.
#define RTK_CONTRACT_SIZE                                                                          \
    (sizeof(rtk_launch) + sizeof(rtk_binding) + sizeof(rtk_part) + sizeof(rtk_group))

#endif
