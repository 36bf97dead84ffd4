// Every call is one job that is done to each engine, in runs of neighbours for each thread.
#include "retick/batch.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/entities.h"
#include "core/platform.h"
#include "core/types.h"

#define SHARES_PER_THREAD 8
// Fewer engines than this are read faster than a thread wakes.
#define LEAST_SHARED_READS 256

typedef struct member {
    rtk_engine *engine;
    rtk_status status;
    bool waits; ///< for the calling thread
} member;

typedef rtk_status job_function(rtk_batch *batch, uint32_t index, uint32_t thread);

typedef struct job {
    job_function *function;
    bool changes; ///< so it may reach the host's callbacks, and is worth any thread's while
    const bool *mask;
    const rtk_step_def *step;
    const rtk_snapshot *snapshot;
    const uint64_t *seeds;
    rtk_batch_fact fact;
    rtk_type type;
    uint32_t rows;
    void *const *fields;
    uint64_t *out;
} job;

struct rtk_batch {
    rtk_heap heap;
    rtk_pool *pool;
    uint32_t threads, count, share;
    member *members;
    const job *job;    ///< null between calls
    rtk_buffer inputs; ///< each thread's copy of a step's commands, and then of their values
    size_t input_size;
    char message[RTK_MESSAGE_SIZE];
};

__attribute__((format(printf, 3, 4))) static rtk_status fail(rtk_batch *batch, rtk_status status,
                                                             const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(batch->message, sizeof batch->message, format, arguments);
    va_end(arguments);
    return status;
}

#define refuse(batch, ...) fail(batch, RTK_ERR_INVALID_ARGUMENT, __VA_ARGS__)

static rtk_status admit(rtk_batch *batch)
{
    if (batch == NULL) {
        return RTK_ERR_INVALID_ARGUMENT;
    }
    return batch->job == NULL ? RTK_OK
                              : refuse(batch, "the batch was called from one of its own systems or "
                                              "observers; call it once the step returns");
}

static bool needs_calling_thread(const rtk_engine *engine)
{
    bool needs = engine->observer_count > 0 || engine->device != engine->cpu;
    for (uint32_t i = 0; i < engine->system_count && !needs; i++) {
        needs = engine->systems[i]->plan == NULL && engine->systems[i]->version == 0;
    }
    return needs;
}

static void run_share(void *user, uint32_t share, uint32_t thread)
{
    rtk_batch *batch = user;
    const job *work = batch->job;
    uint32_t begin = share * batch->share;
    uint32_t end = batch->count - begin < batch->share ? batch->count : begin + batch->share;
    for (uint32_t i = begin; i < end; i++) {
        member *each = &batch->members[i];
        bool is_chosen = work->mask == NULL || work->mask[i];
        const rtk_engine *engine = each->engine;
        each->waits =
            is_chosen && batch->share < batch->count &&
            (work->changes ? needs_calling_thread(engine) : engine->device != engine->cpu);
        each->status = is_chosen && !each->waits ? work->function(batch, i, thread) : RTK_OK;
    }
}

static rtk_status run(rtk_batch *batch, const job *work, uint32_t *failed)
{
    bool shares = batch->threads > 1 && (work->changes || batch->count >= LEAST_SHARED_READS);
    batch->share = (batch->count - 1) / (shares ? batch->threads * SHARES_PER_THREAD : 1) + 1;
    batch->job = work;
    rtk_pool_run(batch->pool, (batch->count - 1) / batch->share + 1, run_share, batch);
    rtk_status status = RTK_OK;
    for (uint32_t i = 0; i < batch->count; i++) {
        member *each = &batch->members[i];
        each->status = each->waits ? work->function(batch, i, 0) : each->status;
        if (each->status != RTK_OK && status == RTK_OK) {
            status =
                fail(batch, each->status, "world %" PRIu32 ": %.990s", i, each->engine->message);
            if (failed != NULL) {
                *failed = i;
            }
        }
    }
    batch->job = NULL;
    return status;
}

// `model` is the engine to be like.
static rtk_status check_engine(rtk_batch *batch, uint32_t index, rtk_engine *engine,
                               rtk_engine *model)
{
    uint64_t ours = 0, theirs = 0;
    if (rtk_program_digest(engine, &ours) != RTK_OK) {
        return refuse(batch, "world %" PRIu32 ": %.990s", index, rtk_engine_error(engine));
    }
    if (rtk_program_digest(model, &theirs) != RTK_OK || ours != theirs ||
        memcmp(engine->schema.by_name, model->schema.by_name,
               engine->schema.count * sizeof(rtk_type)) != 0) {
        return refuse(batch,
                      "world %" PRIu32 " has another program, or registered its types in another "
                      "order; build or load all in the same way",
                      index);
    }
    for (uint32_t i = 0; i < batch->count; i++) {
        if (batch->members[i].engine == engine && i != index) {
            return refuse(batch,
                          "worlds %" PRIu32 " and %" PRIu32 " are one engine; give each its "
                          "own",
                          i, index);
        }
    }
    return RTK_OK;
}

static rtk_status assemble(rtk_batch *batch, rtk_engine *const *engines, uint32_t count)
{
    batch->pool = rtk_pool_create(&batch->heap, batch->threads);
    batch->members = rtk_allocate_zeroed(&batch->heap, count, sizeof(member));
    if (batch->pool == NULL || batch->members == NULL) {
        return fail(batch, RTK_ERR_OUT_OF_MEMORY, "no memory for a batch; free some");
    }
    for (; batch->count < count; batch->count++) {
        RTK_TRY(check_engine(batch, batch->count, engines[batch->count], engines[0]));
        batch->members[batch->count].engine = engines[batch->count];
    }
    return RTK_OK;
}

rtk_status rtk_batch_create(rtk_engine *const *engines, uint32_t count, uint32_t threads,
                            rtk_batch **out, char *message, size_t message_size)
{
    message_size = message == NULL ? 0 : message_size;
    if (out == NULL || engines == NULL || count == 0 || engines[0] == NULL ||
        threads > RTK_MAX_THREADS) {
        snprintf(message, message_size,
                 "pass at least one engine, at most %d threads, and a place for the batch",
                 RTK_MAX_THREADS);
        return RTK_ERR_INVALID_ARGUMENT;
    }
    rtk_heap heap = rtk_heap_make(engines[0]->heap.allocator);
    rtk_batch *batch = *out = rtk_allocate_zeroed(&heap, 1, sizeof *batch);
    if (batch == NULL) {
        snprintf(message, message_size, "no memory for a batch; free some");
        return RTK_ERR_OUT_OF_MEMORY;
    }
    threads = threads != 0 ? threads : rtk_processor_count();
    batch->heap = heap;
    batch->threads = threads < RTK_MAX_THREADS ? threads : RTK_MAX_THREADS;
    rtk_status status = assemble(batch, engines, count);
    if (status != RTK_OK) {
        snprintf(message, message_size, "%s", batch->message);
        rtk_batch_destroy(batch);
        *out = NULL;
    }
    return status;
}

void rtk_batch_destroy(rtk_batch *batch)
{
    if (admit(batch) == RTK_OK) {
        rtk_heap heap = batch->heap;
        rtk_pool_destroy(&heap, batch->pool);
        rtk_buffer_release(&heap, &batch->inputs);
        rtk_release(&heap, batch->members);
        rtk_release(&heap, batch);
    }
}

const char *rtk_batch_error(const rtk_batch *batch)
{
    return batch == NULL ? "the batch is null; pass one from rtk_batch_create()" : batch->message;
}

rtk_status rtk_batch_put(rtk_batch *batch, uint32_t index, rtk_engine *engine)
{
    RTK_TRY(admit(batch));
    if (index >= batch->count) {
        return refuse(batch, "there is no world %" PRIu32 "; use a number below %" PRIu32, index,
                      batch->count);
    }
    RTK_TRY(check_engine(batch, index, engine, batch->members[index].engine));
    batch->members[index].engine = engine;
    return RTK_OK;
}

static rtk_status step_one(rtk_batch *batch, uint32_t index, uint32_t thread)
{
    rtk_step_def def = *batch->job->step;
    if (def.input_count > 0) {
        rtk_command *commands = (void *)((char *)batch->inputs.data + thread * batch->input_size);
        rtk_values *values = (rtk_values *)(commands + def.input_count);
        for (uint32_t i = 0; i < def.input_count; i++) {
            const rtk_command *given = &def.inputs[i];
            commands[i] = *given;
            commands[i].count = 1;
            commands[i].values = values;
            for (uint32_t j = 0; j < given->value_count; j++, values++) {
                *values = given->values[j];
                if (values->data != NULL) {
                    values->data = (const char *)values->data + index * values->stride;
                }
            }
        }
        def.inputs = commands;
    }
    uint64_t *ran = batch->job->out;
    return rtk_engine_step(batch->members[index].engine, &def, ran == NULL ? NULL : &ran[index]);
}

rtk_status rtk_batch_step(rtk_batch *batch, const rtk_step_def *def, const bool *mask,
                          uint64_t *ran, uint32_t *failed)
{
    RTK_TRY(admit(batch));
    if (!RTK_DEF_IS_KNOWN(def) || (def->input_count > 0 && def->inputs == NULL)) {
        return refuse(batch, "the rtk_step_def is null, has the wrong size or lacks its inputs; "
                             "start from rtk_step_def_default()");
    }
    size_t size = RTK_ALIGNMENT;
    for (const rtk_command *input = def->inputs; input != def->inputs + def->input_count; input++) {
        if (input->size != sizeof *input || input->value_count > RTK_MAX_FIELDS ||
            (input->value_count > 0 && input->values == NULL)) {
            return refuse(batch, "an input has the wrong size or bad values; start from "
                                 "rtk_command_default()");
        }
        size += sizeof *input + input->value_count * sizeof(rtk_values);
    }
    batch->input_size = size / RTK_ALIGNMENT * RTK_ALIGNMENT;
    if (!rtk_buffer_reserve(&batch->heap, &batch->inputs, batch->threads * batch->input_size, 1)) {
        return fail(batch, RTK_ERR_OUT_OF_MEMORY, "no memory for the inputs; free some");
    }
    if (ran != NULL) {
        memset(ran, 0, batch->count * sizeof *ran);
    }
    const job work = {step_one, true, .mask = mask, .step = def, .out = ran};
    return run(batch, &work, failed);
}

static rtk_status reset_one(rtk_batch *batch, uint32_t index, uint32_t thread)
{
    (void)thread;
    rtk_engine *engine = batch->members[index].engine;
    rtk_command command = rtk_command_default();
    command.kind = RTK_RESEED;
    command.seed = batch->job->seeds == NULL ? engine->world.seed : batch->job->seeds[index];
    RTK_TRY(rtk_snapshot_restore(batch->job->snapshot, engine));
    return rtk_world_submit(engine, &command);
}

rtk_status rtk_batch_reset(rtk_batch *batch, const rtk_snapshot *snapshot, const bool *mask,
                           const uint64_t *seeds, uint32_t *failed)
{
    RTK_TRY(admit(batch));
    const job work = {reset_one, true, .mask = mask, .snapshot = snapshot, .seeds = seeds};
    return run(batch, &work, failed);
}

static rtk_status get_one(rtk_batch *batch, uint32_t index, uint32_t thread)
{
    (void)thread;
    rtk_engine *engine = batch->members[index].engine;
    uint64_t *out = &batch->job->out[index];
    switch (batch->job->fact) {
    case RTK_BATCH_TICK:
        *out = engine->world.tick;
        return RTK_OK;
    case RTK_BATCH_SEED:
        *out = engine->world.seed;
        return RTK_OK;
    case RTK_BATCH_STOPPED:
        *out = engine->world.stopped;
        return RTK_OK;
    case RTK_BATCH_FAILED:
        *out = engine->failed;
        return RTK_OK;
    default:
        return rtk_engine_hash(engine, out);
    }
}

rtk_status rtk_batch_get(rtk_batch *batch, rtk_batch_fact fact, uint64_t *out)
{
    RTK_TRY(admit(batch));
    if (out == NULL || (unsigned)fact > RTK_BATCH_HASH) {
        return refuse(batch, "pass an rtk_batch_fact, and room for a number for each engine");
    }
    return run(batch, &(job){.function = get_one, .fact = fact, .out = out}, NULL);
}

static const rtk_table *next_table(const rtk_engine *engine, rtk_type type, uint32_t *at)
{
    const rtk_table *store = engine->world.stores[type].table;
    return store == NULL ? rtk_next_table_with(engine, type, at) : (*at)++ == 0 ? store : NULL;
}

static rtk_status admit_read(rtk_engine *engine, rtk_type type)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "read the world"));
    return rtk_check_type(engine, type, 0);
}

static rtk_status count_one(rtk_batch *batch, uint32_t index, uint32_t thread)
{
    (void)thread;
    rtk_engine *engine = batch->members[index].engine;
    RTK_TRY(admit_read(engine, batch->job->type));
    uint64_t rows = 0;
    const rtk_table *table;
    for (uint32_t at = 0; (table = next_table(engine, batch->job->type, &at)) != NULL;) {
        rows += table->rows;
    }
    batch->job->out[index] = rows;
    return RTK_OK;
}

rtk_status rtk_batch_count(rtk_batch *batch, rtk_type type, uint64_t *out)
{
    RTK_TRY(admit(batch));
    if (out == NULL) {
        return refuse(batch, "the output is null; give room for a number for each engine");
    }
    return run(batch, &(job){.function = count_one, .type = type, .out = out}, NULL);
}

// Copies `rows` of a table to row `first` of the outputs, or zeros if there is no table.
static void copy_rows(const job *work, const rtk_type_info *info, const rtk_table *table,
                      size_t first, size_t rows)
{
    if (rows == 0) {
        return;
    }
    if (work->out != NULL && (table == NULL || table->key_count == 0)) {
        memset(work->out + first, 0, rows * sizeof(rtk_entity));
    } else if (work->out != NULL) {
        memcpy(work->out + first, rtk_table_keys(table, 0), rows * sizeof(rtk_entity));
    }
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (work->fields[i] == NULL) {
            continue;
        }
        const rtk_field *field = &info->fields[i];
        size_t size = rtk_scalar_size(field->scalar);
        char *to = (char *)work->fields[i] + first * rtk_field_size(field);
        if (table == NULL) {
            memset(to, 0, rows * rtk_field_size(field));
            continue;
        }
        rtk_column *lanes = rtk_table_column(table, work->type, field->first_column);
        for (uint32_t lane = 0; lane < field->width; lane++) {
            rtk_copy_strided(to + lane * size, field->width * size,
                             rtk_column_read(table, &lanes[lane]), size, size,
                             rows * field->length);
        }
    }
}

static rtk_status read_one(rtk_batch *batch, uint32_t index, uint32_t thread)
{
    (void)thread;
    const job *work = batch->job;
    rtk_engine *engine = batch->members[index].engine;
    RTK_TRY(admit_read(engine, work->type));
    const rtk_type_info *info = &engine->schema.types[work->type];
    size_t row = (size_t)index * work->rows, end = row + work->rows;
    const rtk_table *table;
    for (uint32_t at = 0; row < end && (table = next_table(engine, work->type, &at)) != NULL;) {
        size_t rows = table->rows < end - row ? table->rows : end - row;
        copy_rows(work, info, table, row, rows);
        row += rows;
    }
    copy_rows(work, info, NULL, row, end - row);
    return RTK_OK;
}

rtk_status rtk_batch_read(rtk_batch *batch, rtk_type type, uint32_t rows, void *const *fields,
                          rtk_entity *entities)
{
    RTK_TRY(admit(batch));
    if (fields == NULL) {
        return refuse(batch, "the fields are null; give a pointer for each, or a null one");
    }
    const job work = {read_one, .type = type, .rows = rows, .fields = fields, .out = entities};
    return run(batch, &work, NULL);
}
