#include "retick/checkpoint.h"
#include "core/compute.h"

#include <string.h>

#include "record/head.h"
#include "record/output.h"

typedef struct attaching {
    rtk_output *output;
    const uint8_t *bytes;
    size_t size;
} attaching;

// Passes records on, with the attachment in pieces after the header.
static void put_attaching(void *user, rtk_record_kind kind, const void *body, size_t size)
{
    const attaching *to = user;
    rtk_output_put(to->output, kind, body, size);
    for (size_t done = 0; kind == RTK_RECORD_HEADER && done < to->size; done += RTK_CHUNK_SIZE) {
        size_t piece = to->size - done < RTK_CHUNK_SIZE ? to->size - done : RTK_CHUNK_SIZE;
        rtk_output_put(to->output, RTK_RECORD_ATTACHMENT, to->bytes + done, piece);
    }
}

static rtk_status write_checkpoint(rtk_engine *engine, const rtk_provenance *provenance,
                                   attaching to)
{
    rtk_output *output = to.output;
    rtk_status status = output->status == RTK_OK ? rtk_program_seal(engine) : RTK_OK;
    if (status == RTK_OK && output->status == RTK_OK) {
        rtk_msg_writer body = {.heap = &engine->heap};
        rtk_head_encode((rtk_sink){put_attaching, &to}, &body, engine, provenance, false);
        rtk_buffer_release(&engine->heap, &body.bytes);
        status = body.failed ? rtk_no_memory(engine, "a checkpoint") : rtk_device_check(engine);
    }
    if (status == RTK_OK && rtk_output_publish(output) != RTK_OK) {
        status = rtk_fail(engine, output->status, "%s", output->message);
    }
    rtk_output_close(output);
    return status;
}

rtk_status rtk_checkpoint_save(rtk_engine *engine, const rtk_provenance *provenance,
                               const char *path)
{
    return rtk_checkpoint_save_attached(engine, provenance, NULL, 0, path);
}

rtk_status rtk_checkpoint_save_attached(rtk_engine *engine, const rtk_provenance *provenance,
                                        const void *attachment, size_t size, const char *path)
{
    RTK_TRY(rtk_head_admit(engine, provenance, "save a checkpoint"));
    if (attachment == NULL && size != 0) {
        return rtk_refuse(engine, "the attachment is null; give its bytes, or a size of 0");
    }
    rtk_output output;
    rtk_output_open_file(&output, &engine->heap, path, false);
    return write_checkpoint(engine, provenance, (attaching){&output, attachment, size});
}

rtk_status rtk_checkpoint_encode(rtk_engine *engine, const rtk_provenance *provenance, void *buffer,
                                 size_t capacity, size_t *size)
{
    RTK_TRY(rtk_head_admit(engine, provenance, "save a checkpoint"));
    if (size == NULL) {
        return rtk_refuse(engine, "there is no place for the size; pass one");
    }
    rtk_output output;
    rtk_output_open_memory(&output, &engine->heap, buffer, capacity);
    RTK_TRY(write_checkpoint(engine, provenance, (attaching){&output, NULL, 0}));
    *size = (size_t)output.size;
    return RTK_OK;
}

static rtk_status load(rtk_input *input, const rtk_load_def *def, rtk_head **head,
                       rtk_engine **engine)
{
    RTK_TRY(rtk_input_open(input, def));
    if (engine == NULL) {
        return rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT, "has no place for its engine");
    }
    RTK_TRY(rtk_head_begin(input, head));
    if ((*head)->description.is_log) {
        return rtk_input_fail(
            input, RTK_ERR_MALFORMED_INPUT,
            "is a log, not a checkpoint; play it, or make a checkpoint of it with "
            "`retick replay --to TICK --output`");
    }
    RTK_TRY(rtk_head_decode(input, *head, engine));
    (*engine)->sealed = !def->unsealed;
    return RTK_OK;
}

rtk_status rtk_checkpoint_load(const rtk_load_def *def, rtk_engine **out,
                               rtk_description **description, char *message, size_t message_size)
{
    rtk_input input;
    rtk_head *head = NULL;
    rtk_engine *engine = NULL;
    rtk_status status = load(&input, def, &head, out == NULL ? NULL : &engine);
    if (status != RTK_OK) {
        rtk_engine_destroy(engine);
        engine = NULL;
    }
    if (out != NULL) {
        *out = engine;
    }
    rtk_head_hand_over(head, status, description);
    rtk_input_close(&input);
    return rtk_input_report(&input, status, message, message_size);
}

static rtk_status read_attachment(rtk_input *input, const rtk_load_def *def, uint8_t *buffer,
                                  size_t capacity, size_t *size)
{
    RTK_TRY(rtk_input_open(input, def));
    if (size == NULL) {
        return rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT, "has no place for the size");
    }
    RTK_TRY(rtk_input_expect(input, RTK_RECORD_HEADER));
    for (*size = 0;;) {
        unsigned kind = 0;
        RTK_TRY(rtk_input_frame(input, &kind));
        if (kind != RTK_RECORD_ATTACHMENT) {
            return RTK_OK;
        }
        if (buffer != NULL) {
            if (input->byte_count > capacity - *size) {
                return rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT,
                                      "has an attachment that is larger than the buffer");
            }
            memcpy(buffer + *size, input->bytes, input->byte_count);
        }
        *size += input->byte_count;
    }
}

rtk_status rtk_checkpoint_read_attachment(const rtk_load_def *def, void *buffer, size_t capacity,
                                          size_t *size, char *message, size_t message_size)
{
    rtk_input input;
    rtk_status status = read_attachment(&input, def, buffer, capacity, size);
    rtk_input_close(&input);
    return rtk_input_report(&input, status, message, message_size);
}
