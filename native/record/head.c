#include "record/head.h"

#include <string.h>

#include "record/output.h"
#include "record/program_codec.h"
#include "record/state_codec.h"

static bool is_text_within(const char *text, size_t most)
{
    return text != NULL && strlen(text) <= most && rtk_is_text(text, strlen(text));
}

static bool has_new_key(const rtk_note *notes, uint32_t index)
{
    for (uint32_t i = 0; i < index; i++) {
        if (strcmp(notes[i].key, notes[index].key) == 0) {
            return false;
        }
    }
    return notes[index].key[0] != '\0';
}

static rtk_status check_provenance(rtk_engine *engine, const rtk_provenance *provenance)
{
    const rtk_note *notes = provenance->notes;
    if (provenance->count > RTK_MAX_NOTES || (provenance->count > 0 && notes == NULL)) {
        return rtk_refuse(engine, "the provenance has %" PRIu32 " notes; give at most %d, not null",
                          provenance->count, RTK_MAX_NOTES);
    }
    for (uint32_t i = 0; i < provenance->count; i++) {
        if (!is_text_within(notes[i].key, RTK_MAX_NAME) || !has_new_key(notes, i)) {
            return rtk_refuse(engine,
                              "note %" PRIu32 " of the provenance has a bad key; use a unique one "
                              "of 1 to %d bytes of UTF-8",
                              i, RTK_MAX_NAME);
        }
        if (!is_text_within(notes[i].value, RTK_MAX_NOTE_SIZE)) {
            return rtk_refuse(engine,
                              "the provenance has a bad value for '%s'; use at most %d bytes of "
                              "UTF-8",
                              notes[i].key, RTK_MAX_NOTE_SIZE);
        }
    }
    return RTK_OK;
}

rtk_status rtk_head_admit(rtk_engine *engine, const rtk_provenance *provenance, const char *action)
{
    bool whole = engine != NULL && engine->phase != RTK_PHASE_SYSTEM && !engine->failed;
    RTK_TRY(rtk_admit(engine, whole ? RTK_READS : RTK_CHANGES, action));
    RTK_TRY(rtk_program_check_names(engine));
    return provenance == NULL ? RTK_OK : check_provenance(engine, provenance);
}

void rtk_head_encode(rtk_sink sink, rtk_msg_writer *body, rtk_engine *engine,
                     const rtk_provenance *provenance, bool is_log)
{
    rtk_msg_put_array(body, 2);
    rtk_msg_put_text(body, is_log ? RTK_LOG_MAGIC : RTK_CHECKPOINT_MAGIC);
    rtk_msg_put_uint(body, RTK_FORMAT_VERSION);
    rtk_sink_send(sink, RTK_RECORD_HEADER, body);

    uint32_t count = provenance == NULL ? 0 : provenance->count;
    rtk_msg_put_map(body, count);
    for (uint32_t i = 0; i < count; i++) {
        rtk_msg_put_text(rtk_msg_put_key(body, provenance->notes[i].key),
                         provenance->notes[i].value);
    }
    rtk_sink_send(sink, RTK_RECORD_PROVENANCE, body);

    rtk_program_encode(body, engine);
    rtk_sink_send(sink, RTK_RECORD_PROGRAM, body);
    rtk_state_encode(sink, body, engine);
}

void rtk_description_destroy(rtk_description *description)
{
    if (description != NULL) {
        rtk_head *head = (rtk_head *)description;
        rtk_heap heap = head->heap;
        rtk_release(&heap, head->text);
        rtk_release(&heap, head);
    }
}

void rtk_head_hand_over(rtk_head *head, rtk_status status, rtk_description **description)
{
    rtk_description *given = (rtk_description *)head;
    if (description != NULL) {
        *description = status == RTK_OK ? given : NULL;
    }
    if (description == NULL || status != RTK_OK) {
        rtk_description_destroy(given);
    }
}

rtk_status rtk_head_begin(rtk_input *input, rtk_head **out)
{
    rtk_head *head = *out = rtk_allocate_zeroed(&input->heap, 1, sizeof *head);
    if (head == NULL) {
        return rtk_input_no_memory(input, "its description");
    }
    head->heap = input->heap;
    rtk_description *facts = &head->description;
    facts->file_size = input->size;
    facts->damage = head->damage;
    facts->provenance.notes = head->notes;

    RTK_TRY(rtk_input_expect(input, RTK_RECORD_HEADER));
    rtk_name magic;
    rtk_msg_expect_array(&input->body, 2);
    rtk_msg_get_text(&input->body, magic, sizeof magic);
    facts->format_version = (uint32_t)rtk_msg_get_uint(&input->body, UINT32_MAX);
    facts->is_log = strcmp(magic, RTK_LOG_MAGIC) == 0;
    if (!facts->is_log && strcmp(magic, RTK_CHECKPOINT_MAGIC) != 0) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT, "is not a Retick checkpoint or log");
    }
    RTK_TRY(rtk_input_check(input));
    if (facts->format_version != RTK_FORMAT_VERSION) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "has format version %" PRIu32 ", and this Retick reads version %d; "
                              "use a newer Retick",
                              facts->format_version, RTK_FORMAT_VERSION);
    }
    return RTK_OK;
}

static rtk_status get_provenance(rtk_input *input, rtk_head *head)
{
    RTK_TRY(rtk_input_expect(input, RTK_RECORD_PROVENANCE));
    // Each text's NUL takes the place of its tag.
    char *text = head->text = rtk_allocate(&input->heap, input->byte_count + 2, 1);
    if (text == NULL) {
        return rtk_input_no_memory(input, "its provenance");
    }
    rtk_msg_reader *body = &input->body;
    uint32_t count = rtk_msg_get_map(body, RTK_MAX_NOTES);
    for (uint32_t i = 0; i < count && !body->failed; i++) {
        head->notes[i].key = text;
        text += rtk_msg_get_text(body, text, RTK_MAX_NAME + 1) + 1;
        head->notes[i].value = text;
        text += rtk_msg_get_text(body, text, RTK_MAX_NOTE_SIZE + 1) + 1;
        if (!has_new_key(head->notes, i)) {
            rtk_msg_refuse(body, "the key '%s' is empty or repeated", head->notes[i].key);
        }
    }
    head->description.provenance.count = count;
    return rtk_input_check(input);
}

rtk_status rtk_head_decode(rtk_input *input, rtk_head *head, rtk_engine **engine)
{
    rtk_description *facts = &head->description;
    RTK_TRY(get_provenance(input, head));
    RTK_TRY(rtk_input_expect(input, RTK_RECORD_PROGRAM));
    head->program_offset = input->offset;
    RTK_TRY(rtk_program_decode(input, facts, engine));
    RTK_TRY(rtk_input_expect(input, RTK_RECORD_STATE));
    head->state_offset = input->offset;
    rtk_state_head state;
    RTK_TRY(rtk_state_read_head(input, &state));
    RTK_TRY(engine == NULL
                ? rtk_state_skip(input, &state)
                : rtk_state_load(input, &state, facts->hash_version == RTK_HASH_VERSION, *engine));
    facts->tick = facts->last_tick = state.tick;
    facts->seed = state.seed;
    facts->hash = facts->last_hash = state.hash;
    facts->entity_count = state.entity_count;
    facts->stopped = state.stopped;
    facts->keyframe_count = 1;
    facts->valid_size = input->next;
    facts->complete = !facts->is_log;
    if (!facts->is_log && input->next != input->size) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "is oversized: %" PRIu64 " bytes follow the end of its state",
                              input->size - input->next);
    }
    return RTK_OK;
}
