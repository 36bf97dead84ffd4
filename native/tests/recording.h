// A run with some of everything that a file can hold, for the tests of checkpoints and logs.
#ifndef RTK_TESTS_RECORDING_H
#define RTK_TESTS_RECORDING_H

#include <stdio.h>
#include <unistd.h>

#include "host.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        rtk_status outcome = (call);                                                               \
        if (outcome != RTK_OK) {                                                                   \
            return outcome;                                                                        \
        }                                                                                          \
    } while (0)

#define FAILING_TICK 100000

// Registered against the order of their names, which is the order in a file.
static const rtk_type tag_type = 1, score_type = 2, ping_type = 3, key_type = 4, heat_type = 5;

/// Adds the tick's inputs to the score, and heats one site. A key of 13 makes it fail.
static inline rtk_status keep_score(void *user, rtk_engine *engine)
{
    rtk_view keys, score, heat;
    OK(rtk_world_view(engine, key_type, 0, 0, &keys));
    OK(rtk_world_view(engine, score_type, 0, 0, &score));
    OK(rtk_world_view(engine, heat_type, 0, 0, &heat));
    for (size_t i = 0; i < keys.rows; i++) {
        int32_t key = ((int32_t *)keys.data)[i];
        *(int64_t *)score.data += key + (user != NULL && key > 5);
        ((float *)heat.data)[(size_t)key % heat.rows] += 0.5f;
        if (key == 13) {
            return RTK_ERR_SYSTEM_FAILED;
        }
    }
    return RTK_OK;
}

static inline rtk_status add_type(rtk_engine *engine, const char *name, rtk_kind kind,
                                  rtk_field_def field)
{
    rtk_type_def def = {
        .size = sizeof def, .name = name, .kind = kind, .fields = &field, .field_count = 1};
    return rtk_type_register(engine, &def, NULL);
}

/// Adds "ping", which sends a Ping to all on each tick, and fails on the tick given.
static inline rtk_status add_ping(rtk_engine *engine, int32_t failing_tick)
{
    enum {
        CONST = 0,
        OP = 1,
        CONTEXT = 3,
        CHECK = 24,
        EMIT_ALL = 32
    };
    // clang-format off
    const int32_t plan[] = {
        0x504B5452, 1, 0, 1,                            // once a tick
        2, 4, 0x676E6950,                               // "Ping"
           6, 0x695F656E, 0x3436,                       // "ne_i64"
        1, 11, 0,                                       // mentions Ping
        5, CONTEXT, RTK_I64, 1, 1, 0,
           CONST, RTK_I64, 2, failing_tick, 0, 0,
           OP, RTK_BOOL, 1, 1, 2, 0, 1,
           CHECK, 0, 1, 1, 1, 2,
           EMIT_ALL, 0, 1, 0, 1, 0,
        1, 0,
        0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
    // clang-format on
    rtk_system_def def = rtk_system_def_default();
    def.name = "ping";
    def.plan = plan;
    def.plan_size = sizeof plan;
    return rtk_system_add(engine, &def);
}

static inline rtk_status build_game(rtk_engine *engine, int32_t failing_tick)
{
    static const uint8_t flags[] = {1, 0, 1};
    static const uint32_t shape[] = {5, 4};
    static const int32_t radius = 1 << 16, wrap[] = {100 << 16, 0};
    TRY(add_type(engine, "Tag", RTK_COMPONENT, (rtk_field_def){"flags", RTK_BOOL, 1, 3, flags}));
    TRY(add_type(engine, "Score", RTK_RESOURCE, (rtk_field_def){"total", RTK_I64, 1, 1, NULL}));
    TRY(add_type(engine, "Ping", RTK_EVENT, (rtk_field_def){"tick", RTK_I64, 1, 1, NULL}));
    TRY(add_type(engine, "Key", RTK_INPUT, (rtk_field_def){"code", RTK_I32, 1, 1, NULL}));
    TRY(add_type(engine, "Heat", RTK_GRID, (rtk_field_def){"level", RTK_F32, 1, 1, NULL}));
    TRY(rtk_grid_add(engine, heat_type, shape, 2, RTK_EDGES_WRAP));
    TRY(rtk_space_add(engine, RTK_POSITION_2D, 0, &radius, wrap));
    const rtk_access access[] = {{key_type, false}, {score_type, true}, {heat_type, true}};
    rtk_system_def def = rtk_system_def_default();
    def.name = "score";
    def.after = (const char *const[]){"drift"};
    def.after_count = 1;
    def.callback = keep_score;
    def.access = access;
    def.access_count = 3;
    TRY(rtk_system_add(engine, &def));
    TRY(add_drift(engine));
    TRY(add_ping(engine, failing_tick));
    return spawn_points(engine, 3, NULL);
}

static inline rtk_engine *new_game(rtk_engine_def def, int32_t failing_tick)
{
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    OK(build_game(engine, failing_tick));
    return engine;
}

static inline rtk_status press(rtk_engine *engine, uint32_t player, int32_t code)
{
    rtk_command command = command_on(RTK_FEED, &key_type, NULL, 1);
    command.values = &(rtk_values){key_type, 0, &code, 0};
    command.value_count = 1;
    command.player = player;
    return rtk_world_submit(engine, &command);
}

static inline uint64_t tick_of(const rtk_engine *engine)
{
    rtk_engine_info info;
    rtk_engine_get_info(engine, &info);
    return info.tick;
}

/// What the host does before a tick: over eight ticks, every kind of command but a stop.
static inline rtk_status act(rtk_engine *engine)
{
    static const int32_t places[][3] = {{1, 2, -1}, {3, 4, -1}};
    uint64_t tick = tick_of(engine);
    rtk_view ids;
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, RTK_FIELD_KEY, &ids));
    rtk_command command = command_on(RTK_WRITE, &position_type, ids.data, 2);
    rtk_values values = {RTK_POSITION_2D, 0, places, sizeof places[0]};
    switch (tick % 8) {
    case 0:
        TRY(press(engine, 1, (int32_t)(tick % 11)));
        return press(engine, 0, 2);
    case 1:
        return spawn_points(engine, 2, NULL);
    case 2:
        command.values = &values;
        command.value_count = 1;
        break;
    case 3:
        command = command_on(RTK_ADD, &tag_type, ids.data, 1);
        break;
    case 4:
        command = command_on(RTK_DESPAWN, NULL, ids.data, 2);
        break;
    case 5:
        command = command_on(RTK_RESEED, NULL, NULL, 1);
        command.seed = ~tick;
        break;
    case 6:
        OK(rtk_world_view(engine, tag_type, 0, RTK_FIELD_KEY, &ids));
        command = command_on(RTK_REMOVE, &tag_type, ids.data, 1);
        break;
    default:
        return RTK_OK;
    }
    return rtk_world_submit(engine, &command);
}

/// `hashes`, if not null, receives each hash at its tick.
static inline rtk_status run_game(rtk_engine *engine, uint64_t ticks, uint64_t *hashes)
{
    if (hashes != NULL) {
        hashes[tick_of(engine)] = hash_of(engine);
    }
    for (uint64_t i = 0; i < ticks; i++) {
        TRY(act(engine));
        TRY(step(engine, 1));
        if (hashes != NULL) {
            hashes[tick_of(engine)] = hash_of(engine);
        }
    }
    return RTK_OK;
}

static inline rtk_recorder_def recorder_def(const char *path, uint64_t keyframe_ticks)
{
    static const rtk_note notes[] = {{"producer", "a test"}, {"parameters", "{\"\xc3\xa9\": 1}"}};
    rtk_recorder_def def = rtk_recorder_def_default();
    def.path = path;
    def.provenance = (rtk_provenance){notes, 2};
    def.keyframe_ticks = keyframe_ticks;
    return def;
}

static inline rtk_status record(rtk_engine *engine, const char *path, uint64_t keyframe_ticks)
{
    rtk_recorder_def def = recorder_def(path, keyframe_ticks);
    return rtk_recorder_start(engine, &def);
}

static inline rtk_load_def from_path(const char *path)
{
    rtk_load_def def = rtk_load_def_default();
    def.path = path;
    def.engine.threads = 1;
    return def;
}

static inline rtk_load_def from_bytes(const void *bytes, size_t size)
{
    rtk_load_def def = from_path(NULL);
    def.data = bytes;
    def.data_size = size;
    return def;
}

/// The caller frees it.
static inline uint8_t *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    assert(file != NULL && fseek(file, 0, SEEK_END) == 0);
    *size = (size_t)ftell(file);
    rewind(file);
    uint8_t *bytes = malloc(*size);
    assert(fread(bytes, 1, *size, file) == *size);
    fclose(file);
    return bytes;
}

static inline bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/// Moves into a new folder, which the test must leave empty.
static inline void enter_folder(char name[16])
{
    assert(mkdtemp(strcpy(name, "files-XXXXXX")) != NULL && chdir(name) == 0);
}

static inline void leave_folder(const char *name)
{
    assert(chdir("..") == 0 && rmdir(name) == 0);
}

#endif
