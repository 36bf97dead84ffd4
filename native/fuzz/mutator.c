// Changes one record of a file and frames them all again, so that the change gets past the
// checksums and the index, and a finding is a file that any reader can be given.
#include "fuzz/fuzz.h"
#include "record/input.h"
#include "record/log_writer.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

#define MAX_GROWTH 64

static uint32_t draw(uint64_t *state, uint32_t end)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33) % end;
}

// Most changes of size only break the framing inside the record, so most changes keep it.
static size_t mutate(uint8_t *body, size_t size, uint64_t *state)
{
    if (size == 0 || draw(state, 4) == 0) {
        return LLVMFuzzerMutate(body, size, size + MAX_GROWTH);
    }
    size_t at = draw(state, (uint32_t)size), span = (size_t)1 << draw(state, 4);
    span = span < size - at ? span : size - at;
    LLVMFuzzerMutate(body + at, span, span);
    return size;
}

// Under another hash version no digest can be checked, so a changed program or state is loaded.
static void disown_digests(uint8_t *body, size_t size)
{
    static const char key[] = "hash_version";
    for (size_t at = 0; at + sizeof key <= size; at++) {
        if (memcmp(body + at, key, sizeof key - 1) == 0) {
            body[at + sizeof key - 1] = 0;
        }
    }
}

static uint32_t count_records(rtk_input *input)
{
    uint32_t count = 0;
    while (rtk_input_next(input) == RTK_OK) {
        count++;
    }
    input->next = 0;
    return count;
}

static void rewrite(rtk_input *input, uint32_t count, rtk_log_writer *writer, uint64_t *state)
{
    uint32_t chosen = draw(state, 3) == 0 ? 2 + draw(state, 3) : draw(state, count);
    bool disowns = draw(state, 4) == 0, rebuilds_index = false;
    for (uint32_t i = 0; i < count && rtk_input_next(input) == RTK_OK; i++) {
        size_t size = input->byte_count;
        uint8_t *body = memcpy(malloc(size + MAX_GROWTH), input->bytes, size);
        uint32_t copies = i != chosen || draw(state, 8) > 0 ? 1 : draw(state, 2) * 2;
        size = i == chosen && copies == 1 ? mutate(body, size, state) : size;
        if (disowns && input->kind == RTK_RECORD_PROGRAM) {
            disown_digests(body, size);
        }
        bool of_index = input->kind == RTK_RECORD_INDEX || input->kind == RTK_RECORD_END;
        bool moved = writer->output.size != input->offset;
        rebuilds_index = rebuilds_index || (of_index && moved);
        for (uint32_t j = 0; j < copies && !(of_index && moved); j++) {
            rtk_log_writer_put(writer, input->kind, body, size);
        }
        free(body);
    }
    if (rebuilds_index) {
        rtk_log_writer_publish(writer);
    }
    rtk_output_flush(&writer->output);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint64_t state = seed;
    rtk_load_def def = def_for(data, size);
    rtk_input input;
    uint32_t count = rtk_input_open(&input, &def) == RTK_OK ? count_records(&input) : 0;
    size_t written = 0;
    if (count > 0 && draw(&state, 32) > 0) {
        uint8_t *copy = malloc(max_size);
        rtk_log_writer writer = {.body.heap = &input.heap};
        rtk_output_open_memory(&writer.output, &input.heap, copy, max_size);
        rewrite(&input, count, &writer, &state);
        written = (size_t)writer.output.size;
        rtk_log_writer_close(&writer);
        memcpy(data, copy, written);
        free(copy);
    }
    rtk_input_close(&input);
    return written > 0 ? written : LLVMFuzzerMutate(data, size, max_size);
}
