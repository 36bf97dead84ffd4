// A C host replaces its program from a checkpoint while it records, with each allocation failing in
// turn; the log then plays and seeks.
#include <stdio.h>

#include "host.h"

#define PATH "test_reload.rtl"
#define TICKS 6

// Repeats a call that ran out of memory, which must have changed nothing and must then work.
#define RETRY(engine, call)                                                                        \
    do {                                                                                           \
        uint64_t hash = hash_of(engine), edition = rtk_program_edition(engine);                    \
        rtk_status status = (call);                                                                \
        assert(status == RTK_OK || (status == RTK_ERR_OUT_OF_MEMORY && hash == hash_of(engine) &&  \
                                    edition == rtk_program_edition(engine) && (call) == RTK_OK));  \
    } while (0)

static rtk_status triple(void *user, rtk_engine *engine)
{
    (void)user;
    rtk_view points;
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, 0, &points));
    *(int32_t *)points.data *= 3;
    return RTK_OK;
}

static rtk_engine *create(ledger *book, bool triples)
{
    rtk_engine_def def = counted_def(book);
    def.threads = 1;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    OK(add_drift(engine));
    if (triples) {
        rtk_system_def system = rtk_system_def_default();
        system.name = "triple";
        system.callback = triple;
        system.access = &(rtk_access){RTK_POSITION_2D, true};
        system.access_count = 1;
        OK(rtk_system_add(engine, &system));
    }
    OK(spawn_points(engine, 1, NULL));
    return engine;
}

static int32_t x_of(rtk_engine *engine)
{
    rtk_view points;
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, 0, &points));
    return *(int32_t *)points.data / 65536;
}

// The program with both systems, as a rebuilt file gives it: without the callback.
static rtk_engine *load_rebuilt(void)
{
    ledger book = {0};
    rtk_engine *built = create(&book, true), *loaded;
    char bytes[2048];
    rtk_load_def def = rtk_load_def_default();
    def.data = bytes;
    OK(rtk_checkpoint_encode(built, NULL, bytes, sizeof bytes, &def.data_size));
    rtk_engine_destroy(built);
    OK(rtk_checkpoint_load(&def, &loaded, NULL, NULL, 0));
    return loaded;
}

// Returns how many allocations the exchanges made.
static size_t exchange_with_failure(rtk_engine *source, size_t failing)
{
    ledger book = {0};
    rtk_engine *engine = create(&book, false);
    OK(step(engine, 1));
    rtk_snapshot *before, *after;
    size_t start = book.calls;
    book.failing_call = failing == 0 ? 0 : start + failing;
    RETRY(engine, rtk_snapshot_create(engine, &before));
    RETRY(engine, rtk_program_replace(engine, source));
    RETRY(engine, rtk_snapshot_create(engine, &after));
    RETRY(engine, rtk_snapshot_restore(before, engine));
    size_t size;
    RETRY(engine, rtk_snapshot_encode(after, NULL, 0, &size, NULL, 0));
    size_t calls = book.calls - start;
    book.failing_call = 0;

    OK(step(engine, 1));
    assert(x_of(engine) == 2 && rtk_system_count(engine) == 1);
    OK(rtk_snapshot_restore(after, engine));
    assert(step(engine, 1) == RTK_ERR_INVALID_ARGUMENT);
    OK(rtk_system_attach(engine, "triple", triple, NULL));
    OK(step(engine, 1));
    assert(x_of(engine) == 6);
    rtk_engine_destroy(engine);
    rtk_snapshot_destroy(before);
    rtk_snapshot_destroy(after);
    assert(book.live_bytes == 0);
    return calls;
}

static void check_held_log(rtk_engine *source)
{
    ledger book = {0};
    rtk_engine *engine = create(&book, false);
    rtk_recorder_def recording = rtk_recorder_def_default();
    recording.path = PATH;
    recording.hold = true;
    OK(rtk_recorder_start(engine, &recording));
    uint64_t hashes[TICKS + 1] = {hash_of(engine)};
    for (int tick = 1; tick <= TICKS; tick++) {
        rtk_snapshot *snapshot;
        OK(rtk_snapshot_create(engine, &snapshot));
        OK(rtk_program_replace(engine, source));
        OK(step(engine, 1));
        if (tick != 4) {
            OK(rtk_snapshot_restore(snapshot, engine));
            OK(step(engine, 1));
        }
        rtk_snapshot_destroy(snapshot);
        OK(rtk_recorder_confirm(engine, (uint64_t)tick));
        hashes[tick] = hash_of(engine);
    }
    assert(x_of(engine) == ((4 * 3 + 1) * 3 + 1) * 3);
    OK(rtk_recorder_finish(engine));
    rtk_engine_destroy(engine);

    rtk_load_def def = rtk_load_def_default();
    def.path = PATH;
    rtk_player *player;
    OK(rtk_player_create(&def, true, &player, NULL, 0));
    assert(rtk_player_describe(player)->keyframe_count == 2);
    for (int i = 0; i < 3 * TICKS; i++) {
        uint64_t tick = (uint64_t)i * 5 % (TICKS + 1);
        OK(rtk_player_seek(player, tick));
        assert(hash_of(rtk_player_engine(player)) == hashes[tick]);
        assert(rtk_system_count(rtk_player_engine(player)) == (tick < 4 ? 1 : 2));
    }
    rtk_player_destroy(player);
    remove(PATH);
}

int main(void)
{
    ledger book = {0};
    rtk_engine *engine = create(&book, false), *source = load_rebuilt();
    assert(rtk_program_replace(NULL, source) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_program_replace(engine, NULL) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_program_replace(engine, engine) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_program_replace(engine, source) == RTK_ERR_INVALID_ARGUMENT);
    assert(strstr(rtk_engine_error(engine), "'triple' is a host system") != NULL);
    assert(rtk_program_edition(engine) == 0 && rtk_system_count(engine) == 1);
    rtk_engine_destroy(engine);

    OK(rtk_system_attach(source, "triple", triple, NULL));
    size_t calls = exchange_with_failure(source, 0);
    assert(calls > 20);
    for (size_t failing = 1; failing <= calls; failing++) {
        exchange_with_failure(source, failing);
    }
    check_held_log(source);
    rtk_engine_destroy(source);
    return 0;
}
