// A small C host for the core's tests: a counting allocator, and a world of moving points.
#ifndef RTK_TESTS_HOST_H
#define RTK_TESTS_HOST_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "retick/unstable.h"

#define OK(call) assert((call) == RTK_OK)

typedef struct ledger {
    size_t calls, live_bytes;
    size_t failing_call; ///< counted from 1; 0 for none
} ledger;

static inline void *counted_allocate(void *user, size_t size)
{
    ledger *book = user;
    if (++book->calls == book->failing_call) {
        return NULL;
    }
    book->live_bytes += size;
    return malloc(size);
}

static inline void counted_release(void *user, void *memory, size_t size)
{
    ((ledger *)user)->live_bytes -= size;
    free(memory);
}

static inline rtk_engine_def counted_def(ledger *book)
{
    rtk_engine_def def = rtk_engine_def_default();
    def.allocator = (rtk_allocator){counted_allocate, counted_release, book};
    return def;
}

/// Adds "drift", which moves each Position2D one unit along x, in fixed point.
static inline rtk_status add_drift(rtk_engine *engine)
{
    enum {
        NONE = -1,
        CONST = 0,
        OP = 1,
        READ = 10,
        WRITE = 11
    };
    // clang-format off
    static const int32_t plan[] = {
        0x504B5452, 1, 1, 0,                            // per entity, in parallel
        2, 10, 0x69736F50, 0x6E6F6974, 0x4432,          // "Position2D"
           6, 0x5F646461, 0x7866,                       // "add_fx"
        1, 0, 0,                                        // its own Position2D
        4, READ, RTK_FX, 3, 0, 0, 1, 2, NONE, NONE,
           CONST, RTK_FX, 2, 65536, 0, 0,
           OP, RTK_FX, 1, 1, 2, 0, 1,
           WRITE, 0, 3, 0, 0, 1, 3, NONE, NONE, 2,
        1, 0,                                           // one file, without a name
        0, 1, 0, 1, 0, 1, 0, 1};
    // clang-format on
    rtk_system_def def = rtk_system_def_default();
    def.name = "drift";
    def.plan = plan;
    def.plan_size = sizeof plan;
    return rtk_system_add(engine, &def);
}

/// A command of `kind` on one type, for the caller to complete.
static inline rtk_command command_on(rtk_command_kind kind, const rtk_type *type,
                                     const rtk_entity *entities, size_t count)
{
    rtk_command command = rtk_command_default();
    command.kind = kind;
    command.types = type;
    command.type_count = type != NULL;
    command.entities = entities;
    command.count = count;
    return command;
}

static const rtk_type position_type = RTK_POSITION_2D;

static inline rtk_status spawn_points(rtk_engine *engine, size_t count, rtk_entity *spawned)
{
    rtk_command command = command_on(RTK_SPAWN, &position_type, NULL, count);
    command.spawned = spawned;
    return rtk_world_submit(engine, &command);
}

static inline rtk_status step(rtk_engine *engine, uint64_t ticks)
{
    rtk_step_def def = rtk_step_def_default();
    def.ticks = ticks;
    return rtk_engine_step(engine, &def, NULL);
}

static inline uint64_t hash_of(rtk_engine *engine)
{
    uint64_t hash;
    OK(rtk_engine_hash(engine, &hash));
    return hash;
}

// A call that ran out of memory must have changed nothing, and must work when it is repeated.
#define ENDURE(call)                                                                               \
    do {                                                                                           \
        uint64_t before = hash_of(engine);                                                         \
        rtk_status status = (call);                                                                \
        if (status != RTK_OK) {                                                                    \
            assert(status == RTK_ERR_OUT_OF_MEMORY && hash_of(engine) == before);                  \
            OK(call);                                                                              \
        }                                                                                          \
    } while (0)

/// The book counts allocations from after the engine's own.
static inline rtk_engine *create_float_engine(ledger *book, bool separate_memory)
{
    rtk_engine_def def = counted_def(book);
    def.math = RTK_MATH_FP32_PINNED;
    def.threads = 1;
    def.separate_memory = separate_memory;
    size_t failing_call = book->failing_call;
    book->failing_call = 0;
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    book->calls = 0;
    book->failing_call = failing_call;
    return engine;
}

#endif
