// A batch of C engines gives what each gives alone, refuses misuse, and survives failed
// allocations.
#include "host.h"

#define WORLDS 5
#define REFUSED(call) assert((call) == RTK_ERR_INVALID_ARGUMENT)

static const rtk_type push = 1;

static rtk_status apply_push(void *user, rtk_engine *engine)
{
    rtk_view pushes, points;
    OK(rtk_world_view(engine, push, 0, 0, &pushes));
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, 0, &points));
    *(int32_t *)points.data += *(int32_t *)pushes.data;
    uint64_t ticks[WORLDS];
    REFUSED(rtk_batch_get(*(rtk_batch **)user, RTK_BATCH_TICK, ticks));
    return RTK_OK;
}

static rtk_engine *create(ledger *book, rtk_batch **batch, size_t points)
{
    rtk_engine_def def = counted_def(book);
    def.threads = 1;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    rtk_type_def type = rtk_type_def_default();
    type.name = "Push";
    type.kind = RTK_INPUT;
    type.fields = &(rtk_field_def){"amount", RTK_I32, 1, 1, NULL};
    type.field_count = 1;
    OK(rtk_type_register(engine, &type, NULL));
    OK(add_drift(engine));
    if (batch != NULL) {
        rtk_system_def system = rtk_system_def_default();
        system.name = "apply_push";
        system.callback = apply_push;
        system.user = batch;
        system.access = (rtk_access[]){{push, false}, {RTK_POSITION_2D, true}};
        system.access_count = 2;
        OK(rtk_system_add(engine, &system));
    }
    OK(spawn_points(engine, points, NULL));
    return engine;
}

// Returns how many allocations the first engine's allocator made for the batch.
static size_t play(bool pushes, size_t failing)
{
    ledger books[WORLDS] = {{0}};
    rtk_engine *engines[WORLDS];
    rtk_batch *batch = NULL;
    for (size_t i = 0; i < WORLDS; i++) {
        engines[i] = create(&books[i], pushes ? &batch : NULL, 1 + i % 2);
    }
    rtk_snapshot *start;
    OK(rtk_snapshot_create(engines[1], &start));
    size_t calls = books[0].calls;
    books[0].failing_call = failing == 0 ? 0 : calls + failing;

    const int32_t amounts[WORLDS] = {1, 2, 3, 4, 5};
    const bool mask[WORLDS] = {true, true, true, false, true};
    rtk_command feed = command_on(RTK_FEED, &push, NULL, 1);
    feed.values = &(rtk_values){push, 0, amounts, sizeof *amounts};
    feed.value_count = 1;
    rtk_step_def def = rtk_step_def_default();
    def.ticks = 3;
    def.inputs = &feed;
    def.input_count = 1;
    uint64_t ran[WORLDS], seeds[WORLDS];
    int32_t places[WORLDS][2][2];
    rtk_entity ids[WORLDS][2];
    rtk_status status = rtk_batch_create(engines, WORLDS, 3, &batch, NULL, 0);
    status = status == RTK_OK ? rtk_batch_step(batch, &def, mask, ran, NULL) : status;
    if (status == RTK_OK) {
        OK(rtk_batch_read(batch, RTK_POSITION_2D, 2, (void *[]){places}, ids[0]));
        for (int i = 0; i < WORLDS; i++) {
            assert(ran[i] == 3u * mask[i] && (ids[i][1] != 0) == i % 2);
            assert(places[i][0][0] == 3 * mask[i] * (65536 + pushes * amounts[i]));
        }
        status = rtk_batch_reset(batch, start, mask, (uint64_t[]){9, 8, 7, 6, 5}, NULL);
    }
    if (status == RTK_OK) {
        OK(rtk_batch_get(batch, RTK_BATCH_SEED, seeds));
        assert(memcmp(seeds, (uint64_t[]){9, 8, 7, 0, 5}, sizeof seeds) == 0);
    }
    assert(status == RTK_OK || (failing != 0 && status == RTK_ERR_OUT_OF_MEMORY));
    calls = books[0].calls - calls;
    rtk_batch_destroy(batch);
    rtk_snapshot_destroy(start);
    for (size_t i = 0; i < WORLDS; i++) {
        rtk_engine_destroy(engines[i]);
        assert(books[i].live_bytes == 0);
    }
    return calls;
}

static void check_misuse(void)
{
    ledger book = {0};
    rtk_batch *batch;
    rtk_engine *plain = create(&book, NULL, 1), *other = create(&book, &batch, 1);
    char message[RTK_MESSAGE_SIZE];
    REFUSED(
        rtk_batch_create((rtk_engine *[]){plain, other}, 2, 1, &batch, message, sizeof message));
    assert(strstr(message, "world 1 has another program") != NULL);
    REFUSED(rtk_batch_create((rtk_engine *[]){plain, plain}, 2, 1, &batch, NULL, 0));
    REFUSED(rtk_batch_create((rtk_engine *[]){plain, NULL}, 2, 1, &batch, NULL, 0));
    REFUSED(rtk_batch_create(&plain, 0, 1, &batch, NULL, 0));
    OK(rtk_batch_create(&plain, 1, 1, &batch, NULL, 0));
    uint64_t number, before = hash_of(plain);
    REFUSED(rtk_batch_step(NULL, NULL, NULL, NULL, NULL));
    REFUSED(rtk_batch_step(batch, &(rtk_step_def){.ticks = 1}, NULL, NULL, NULL));
    REFUSED(rtk_batch_reset(batch, NULL, NULL, NULL, NULL));
    REFUSED(rtk_batch_put(batch, 0, other));
    REFUSED(rtk_batch_put(batch, 1, plain));
    REFUSED(rtk_batch_count(batch, 999, &number));
    REFUSED(rtk_batch_get(batch, (rtk_batch_fact)99, &number));
    REFUSED(rtk_batch_read(batch, RTK_POSITION_2D, 1, NULL, NULL));
    assert(hash_of(plain) == before);
    rtk_batch_destroy(batch);
    rtk_engine_destroy(plain);
    rtk_engine_destroy(other);
}

int main(void)
{
    check_misuse();
    for (int pushes = 0; pushes < 2; pushes++) {
        for (size_t failing = play(pushes, 0); failing > 0; failing--) {
            play(pushes, failing);
        }
    }
    return 0;
}
