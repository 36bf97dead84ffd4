// A module's command as the body of a command record.
#ifndef RTK_RECORD_CALL_CODEC_H
#define RTK_RECORD_CALL_CODEC_H

#include "record/msgpack.h"
#include "retick/unstable/module.h"

void rtk_call_encode(rtk_msg_writer *writer, const rtk_call *call);
/// Whether the next command is one: the array of any other has more items.
bool rtk_call_is_next(const rtk_msg_reader *reader);
/// The call lies in `scratch`, with its arguments.
rtk_status rtk_call_decode(rtk_msg_reader *reader, rtk_heap *heap, rtk_buffer *scratch,
                           const rtk_call **call);

#endif
