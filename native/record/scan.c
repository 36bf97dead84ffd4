// Reading a file from end to end without an engine: to describe it, or to recover it.
#include <stdio.h>

#include "record/changes.h"
#include "record/head.h"
#include "record/log_reader.h"
#include "record/log_writer.h"

static rtk_status scan_end(rtk_input *input, rtk_description *facts)
{
    rtk_log_end end;
    RTK_TRY(rtk_read_end(input, &end));
    if (end.tick != facts->last_tick || end.hash != facts->last_hash ||
        end.keyframe_count != facts->keyframe_count || end.command_count != facts->command_count ||
        end.tick_failed != facts->tick_failed) {
        return rtk_input_refuse(input, "its counts are not those of the records before it");
    }
    facts->complete = true;
    return RTK_OK;
}

static rtk_status scan_record(rtk_input *input, rtk_record_kind previous, rtk_description *facts)
{
    rtk_record_kind kind = input->kind;
    bool in_tick = previous == RTK_RECORD_CHANGE;
    bool ends_tick = kind == RTK_RECORD_TICK || kind == RTK_RECORD_FAILURE;
    if ((in_tick && kind != RTK_RECORD_CHANGE && !ends_tick) ||
        (facts->tick_failed && kind != RTK_RECORD_INDEX && kind != RTK_RECORD_END)) {
        return rtk_input_misplaced(input);
    }
    uint64_t hash;
    uint32_t position;
    rtk_status failure;
    rtk_change change;
    switch (kind) {
    case RTK_RECORD_COMMAND:
    case RTK_RECORD_REPLACEMENT:
        facts->command_count++;
        return RTK_OK;
    case RTK_RECORD_CHANGE:
        return rtk_change_decode(input, &change);
    case RTK_RECORD_TICK:
        RTK_TRY(rtk_read_tick(input, &hash));
        facts->last_tick++;
        facts->last_hash = hash;
        return RTK_OK;
    case RTK_RECORD_PROGRAM:
    case RTK_RECORD_STATE:
        RTK_TRY(rtk_skip_keyframe(input, facts->last_tick, facts->last_hash));
        facts->keyframe_count++;
        return RTK_OK;
    case RTK_RECORD_FAILURE:
        RTK_TRY(rtk_read_failure(input, &position, &failure));
        facts->tick_failed = true;
        return RTK_OK;
    case RTK_RECORD_INDEX:
        return RTK_OK;
    case RTK_RECORD_END:
        return scan_end(input, facts);
    default:
        return rtk_input_misplaced(input);
    }
}

static rtk_status scan_records(rtk_input *input, rtk_description *facts)
{
    while (!facts->complete) {
        rtk_record_kind previous = input->kind;
        if (input->next == input->size) {
            return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                                  "is unfinished: its records are whole, but it has no end, as "
                                  "when a run fails or is killed");
        }
        RTK_TRY(rtk_input_next(input));
        RTK_TRY(scan_record(input, previous, facts));
        // Changes count only once their tick has ended.
        if (input->kind != RTK_RECORD_CHANGE) {
            facts->valid_size = input->next;
        }
    }
    return RTK_OK;
}

static rtk_status scan(rtk_input *input, const rtk_load_def *def, rtk_head **head)
{
    RTK_TRY(rtk_input_open(input, def));
    RTK_TRY(rtk_head_begin(input, head));
    RTK_TRY(rtk_head_decode(input, *head, NULL));
    rtk_status status = scan_records(input, &(*head)->description);
    rtk_input_report(input, status, (*head)->damage, sizeof(*head)->damage);
    return status == RTK_ERR_MALFORMED_INPUT ? RTK_OK : status;
}

rtk_status rtk_file_describe(const rtk_load_def *def, rtk_description **description, char *message,
                             size_t message_size)
{
    rtk_input input;
    rtk_head *head = NULL;
    rtk_status status = scan(&input, def, &head);
    rtk_head_hand_over(head, status, description);
    rtk_input_close(&input);
    return rtk_input_report(&input, status, message, message_size);
}

static rtk_status copy_records(rtk_input *input, const rtk_description *facts,
                               rtk_log_writer *writer)
{
    writer->tick = facts->tick;
    writer->hash = facts->hash;
    for (input->next = 0; input->next < facts->valid_size && writer->output.status == RTK_OK;) {
        RTK_TRY(rtk_input_next(input));
        if (input->kind != RTK_RECORD_INDEX && input->kind != RTK_RECORD_END) {
            rtk_log_writer_put(writer, input->kind, input->bytes, input->byte_count);
        }
    }
    if (writer->output.status != RTK_OK || rtk_log_writer_publish(writer) != RTK_OK) {
        snprintf(input->message, sizeof input->message, "%s", writer->output.message);
    }
    return writer->output.status;
}

static rtk_status recover(rtk_input *input, const rtk_description *facts, const char *path)
{
    if (!facts->is_log) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "is a checkpoint, and whole; only a log is recovered");
    }
    rtk_log_writer writer = {0};
    rtk_log_writer_open(&writer, &input->heap, path, false);
    rtk_status status = copy_records(input, facts, &writer);
    rtk_log_writer_close(&writer);
    return status;
}

rtk_status rtk_log_recover(const rtk_load_def *def, const char *path, rtk_description **description,
                           char *message, size_t message_size)
{
    rtk_input input;
    rtk_head *head = NULL;
    rtk_status status = scan(&input, def, &head);
    if (status == RTK_OK) {
        status = recover(&input, &head->description, path);
    }
    rtk_head_hand_over(head, status, description);
    rtk_input_close(&input);
    return rtk_input_report(&input, status, message, message_size);
}
