// The one door for a host's changes to a world.
#ifndef RTK_CORE_COMMANDS_H
#define RTK_CORE_COMMANDS_H

#include "core/engine.h"

/// Checks RTK_FEED commands and makes room for them all, so that submitting them cannot fail.
rtk_status rtk_commands_prepare_feeds(rtk_engine *engine, const rtk_command *commands,
                                      uint32_t count);

#endif
