// Exchanging the systems of a sealed engine for those of a program record.
#ifndef RTK_RECORD_REPLACE_H
#define RTK_RECORD_REPLACE_H

#include "core/engine.h"
#include "record/input.h"

/// The program record of a sealed engine, made once for each edition. Retain it to keep it.
/// Returns null when memory runs out.
rtk_memory *rtk_program_keep(rtk_engine *engine);

/// Brings back the systems of a kept program, ahead of the state that goes with them.
rtk_status rtk_program_reinstate(rtk_engine *engine, rtk_memory *kept);
/// The same for those of the input's latest record.
rtk_status rtk_program_read(rtk_input *input, rtk_engine *engine);
/// Plays the latest record, a replacement, as the command that it was.
rtk_status rtk_replacement_play(rtk_input *input, rtk_engine *engine);

/// Makes an engine with a kept program, for the caller to destroy even after a failure.
rtk_status rtk_program_open(rtk_memory *kept, rtk_allocator allocator, rtk_engine **engine,
                            char *message, size_t message_size);

#endif
