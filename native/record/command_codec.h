// The portable encoding of a command. Types go by their rank in order of name, which all engines
// with one schema agree on.
#ifndef RTK_RECORD_COMMAND_CODEC_H
#define RTK_RECORD_COMMAND_CODEC_H

#include "core/engine.h"
#include "record/msgpack.h"

/// Appends one value. The command must have passed the engine's checks.
void rtk_command_encode(rtk_msg_writer *writer, const rtk_engine *engine,
                        const rtk_command *command);

/// Reads one value into a command that points into the reader's bytes and into `scratch`, which
/// grows through `heap`. Every pointer is then safe to follow, but submitting may still refuse it,
/// and `count` is bounded only by RTK_MAX_ROWS. Returns RTK_ERR_MALFORMED_INPUT or
/// RTK_ERR_OUT_OF_MEMORY, with the cause in the reader.
rtk_status rtk_command_decode(rtk_msg_reader *reader, const rtk_engine *engine, rtk_heap *heap,
                              rtk_buffer *scratch, rtk_command *command);

#endif
