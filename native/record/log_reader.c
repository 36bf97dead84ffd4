#include "record/log_reader.h"

#include "record/state_codec.h"

rtk_status rtk_read_tick(rtk_input *input, uint64_t *hash)
{
    *hash = rtk_msg_get_uint(rtk_input_reread(input), UINT64_MAX);
    return rtk_input_check(input);
}

rtk_status rtk_read_failure(rtk_input *input, uint32_t *position, rtk_status *status)
{
    rtk_msg_reader *body = rtk_input_reread(input);
    rtk_msg_expect_array(body, 2);
    *position = (uint32_t)rtk_msg_get_uint(body, RTK_MAX_SYSTEMS - 1);
    *status = (rtk_status)rtk_msg_get_uint(body, UINT32_MAX);
    if (*status == RTK_OK) {
        rtk_msg_refuse(body, "its status is not a failure");
    }
    return rtk_input_check(input);
}

rtk_status rtk_read_end(rtk_input *input, rtk_log_end *end)
{
    rtk_msg_reader *body = rtk_input_reread(input);
    rtk_msg_expect_array(body, 6);
    body->key = "the index's offset";
    end->root = rtk_msg_get_uint(body, input->offset);
    body->key = "the last tick";
    end->tick = rtk_msg_get_uint(body, RTK_MAX_TICK);
    end->hash = rtk_msg_get_uint(body, UINT64_MAX);
    body->key = "a count of records";
    end->keyframe_count = rtk_msg_get_uint(body, input->size);
    end->command_count = rtk_msg_get_uint(body, input->size);
    end->tick_failed = rtk_msg_get_bool(body);
    if (input->offset + RTK_END_SIZE != input->size || input->next != input->size) {
        rtk_msg_refuse(body, "it is not the last %u bytes, so the file is oversized", RTK_END_SIZE);
    }
    return rtk_input_check(input);
}

rtk_status rtk_skip_keyframe(rtk_input *input, uint64_t tick, uint64_t hash)
{
    if (input->kind == RTK_RECORD_PROGRAM) {
        RTK_TRY(rtk_input_expect(input, RTK_RECORD_STATE));
    }
    rtk_state_head state;
    rtk_input_reread(input);
    RTK_TRY(rtk_state_read_head(input, &state));
    if (state.tick != tick || state.hash != hash) {
        return rtk_input_refuse(input, "it is not the state after tick %" PRIu64, tick);
    }
    return rtk_state_skip(input, &state);
}

rtk_status rtk_find_keyframe(rtk_input *input, uint64_t root, uint64_t tick, uint64_t *found)
{
    input->next = root;
    RTK_TRY(rtk_input_expect(input, RTK_RECORD_INDEX));
    for (uint32_t level = 0; level < RTK_INDEX_DEPTH && input->kind == RTK_RECORD_INDEX; level++) {
        rtk_msg_reader *body = &input->body;
        uint64_t child = 0;
        for (uint32_t count = rtk_msg_get_array(body, RTK_INDEX_WIDTH); count > 0; count--) {
            rtk_msg_expect_array(body, 2);
            body->key = "an entry's tick or offset";
            uint64_t first = rtk_msg_get_uint(body, RTK_MAX_TICK);
            uint64_t offset = rtk_msg_get_uint(body, input->offset - 1);
            if (first <= tick) {
                *found = first;
                child = offset;
            }
        }
        if (child == 0) {
            rtk_msg_refuse(body, "it has no entry for tick %" PRIu64, tick);
        }
        RTK_TRY(rtk_input_check(input));
        input->next = child;
        RTK_TRY(rtk_input_next(input));
    }
    return input->kind == RTK_RECORD_STATE || input->kind == RTK_RECORD_PROGRAM
               ? RTK_OK
               : rtk_input_refuse(input, "the index leads here, and not to a keyframe");
}
