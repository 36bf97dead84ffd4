// Plays the arena scene with no Python: gives orders, prints each tick's hash and records a log.
//
//     retick build arena --output arena.rtk
//     cc host.c $(retick config --cflags --libs) -o host
//     ./host arena.rtk game.rtl
//     retick replay game.rtl
#include <inttypes.h>
#include <stdio.h>

#include <retick/retick.h>

#define TICKS 600

// The scene's input. `retick build --emit-c` writes such structs for every type.
typedef struct order {
    int32_t x, y;
} order;

static rtk_status print_hash(rtk_engine *engine, uint32_t tick)
{
    uint64_t hash;
    rtk_status status = rtk_engine_hash(engine, &hash);
    if (status == RTK_OK) {
        printf("%" PRIu32 " %016" PRIx64 "\n", tick, hash);
    }
    return status;
}

static rtk_status print_armies(rtk_engine *engine)
{
    size_t soldiers[2] = {0, 0};
    rtk_query query = rtk_query_begin("Body.team, Soldier");
    while (rtk_query_next(engine, &query)) {
        const int32_t *teams = query.columns[0];
        for (size_t row = 0; row < query.rows; row++) {
            soldiers[teams[row] != 0]++;
        }
    }
    fprintf(stderr, "%zu soldiers against %zu\n", soldiers[0], soldiers[1]);
    return query.status;
}

static rtk_status play(rtk_engine *engine, const char *log_path)
{
    rtk_recorder_def recorder = rtk_recorder_def_default();
    recorder.path = log_path;
    rtk_status status = rtk_recorder_start(engine, &recorder);
    status = status ? status : print_hash(engine, 0);

    const rtk_step_def step = rtk_step_def_default();
    for (uint32_t tick = 0; tick < TICKS && status == RTK_OK; tick++) {
        if (tick % 100 == 0) {
            const order march = {.x = 24, .y = tick % 200 == 0 ? 4 : 20};
            status = rtk_world_feed(engine, 0, "Order", &march, sizeof march);
        }
        status = status ? status : rtk_engine_step(engine, &step, NULL);
        status = status ? status : print_hash(engine, tick + 1);
    }
    status = status ? status : print_armies(engine);
    return status ? status : rtk_recorder_finish(engine);
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fprintf(stderr, "usage: host ARENA.rtk LOG.rtl\n");
        return 2;
    }
    rtk_load_def file = rtk_load_def_default();
    file.path = arguments[1];
    rtk_engine *engine;
    char message[RTK_MESSAGE_SIZE];
    if (rtk_checkpoint_load(&file, &engine, NULL, message, sizeof message) != RTK_OK) {
        fprintf(stderr, "host: %s\n", message);
        return 2;
    }
    rtk_status status = play(engine, arguments[2]);
    if (status != RTK_OK) {
        fprintf(stderr, "host: %s\n", rtk_engine_error(engine));
    }
    rtk_engine_destroy(engine);
    return status != RTK_OK;
}
