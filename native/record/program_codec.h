// The program record.
#ifndef RTK_RECORD_PROGRAM_CODEC_H
#define RTK_RECORD_PROGRAM_CODEC_H

#include "core/engine.h"
#include "record/input.h"

/// Refuses a name that MessagePack could not hold as text.
rtk_status rtk_program_check_names(rtk_engine *engine);
/// The engine must be sealed.
void rtk_program_encode(rtk_msg_writer *body, rtk_engine *engine);

/// Fills the program's part of a description from the latest record. Unless `engine` is null, it
/// also receives a sealed engine, for the caller to destroy even after a failure.
rtk_status rtk_program_decode(rtk_input *input, rtk_description *description, rtk_engine **engine);
/// Adds the latest record's systems to an engine that has its types and no systems, and seals it.
rtk_status rtk_program_decode_systems(rtk_input *input, rtk_engine *engine);

/// The digest in the body of a program record that is known to be good.
uint64_t rtk_program_digest_in(const void *body, size_t size);

#endif
