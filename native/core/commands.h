// The one door for a host's changes to a world.
#ifndef RTK_CORE_COMMANDS_H
#define RTK_CORE_COMMANDS_H

#include "core/engine.h"

#define RTK_MAX_PLAYER 0x7FFFFFFFu

/// Whether a command whose types are checked makes use of its `entities`.
bool rtk_command_names_entities(const rtk_engine *engine, const rtk_command *command);

/// Checks RTK_FEED commands and makes room for them all, so that submitting them cannot fail.
rtk_status rtk_commands_prepare_feeds(rtk_engine *engine, const rtk_command *commands,
                                      uint32_t count);

/// The two halves of submitting a command, for a kernel: no recorder or observer hears of it.
rtk_status rtk_command_check(rtk_engine *engine, const rtk_command *command);
rtk_status rtk_command_apply(rtk_engine *engine, const rtk_command *command);

#endif
