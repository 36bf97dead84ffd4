// Eight engines on eight threads share nothing. `tools/test -e library` runs this under
// ThreadSanitizer.
#include <pthread.h>
#include <stdio.h>

#include "garden.h"

#define ENGINES 8

typedef struct life {
    uint32_t number;
    rtk_load_def file;
    const rtk_snapshot *shared;
    uint64_t hash;
} life;

// Loads, records, steps on threads of its own, rolls back, and plays its log.
static void *live(void *user)
{
    life *self = user;
    char path[32];
    snprintf(path, sizeof path, "test_engines_%u.rtl", self->number);
    rtk_engine *engine;
    OK(rtk_checkpoint_load(&self->file, &engine, NULL, NULL, 0));
    OK(add_garden(engine));
    OK(step(engine, 2));
    OK(rtk_snapshot_restore(self->shared, engine));

    rtk_rollback_def alone = rtk_rollback_def_default();
    alone.players = 1;
    alone.local_players = 1;
    rtk_rollback *session;
    OK(rtk_rollback_create(engine, &alone, &session));
    rtk_recorder_def recorder = rtk_recorder_def_default();
    recorder.path = path;
    OK(rtk_recorder_start(engine, &recorder));
    for (int tick = 0; tick < 2 * LIFE_TICKS; tick++) {
        const float depth = (float)self->number;
        OK(rtk_rollback_feed_value(session, 0, "Rain", &depth, sizeof depth));
        OK(rtk_rollback_advance(session, 1, NULL));
    }
    OK(rtk_rollback_advance(session, 2, NULL));
    self->hash = hash_of(engine);
    rtk_rollback_destroy(session);
    rtk_engine_destroy(engine);

    rtk_load_def log = rtk_load_def_default();
    log.path = path;
    log.engine = self->file.engine;
    rtk_player *player;
    OK(rtk_player_create(&log, true, &player, NULL, 0));
    OK(add_garden(rtk_player_engine(player)));
    OK(rtk_player_step(player, 100, NULL, NULL));
    assert(hash_of(rtk_player_engine(player)) == self->hash);
    rtk_player_destroy(player);
    remove(path);
    return NULL;
}

int main(void)
{
    rtk_engine *first = make_garden(20);
    OK(add_drift(first));
    OK(spawn_points(first, 3000, NULL));
    static char bytes[1 << 18];
    rtk_load_def file = rtk_load_def_default();
    file.data = bytes;
    file.engine.threads = 2;
    file.engine.separate_memory = true; // which splits even the smallest job among the threads
    OK(rtk_checkpoint_encode(first, NULL, bytes, sizeof bytes, &file.data_size));
    rtk_snapshot *shared;
    OK(rtk_snapshot_create(first, &shared));
    rtk_engine_destroy(first);

    life lives[ENGINES];
    pthread_t threads[ENGINES];
    for (uint32_t i = 0; i < ENGINES; i++) {
        lives[i] = (life){i, file, shared, 0};
        assert(pthread_create(&threads[i], NULL, live, &lives[i]) == 0);
    }
    for (uint32_t i = 0; i < ENGINES; i++) {
        assert(pthread_join(threads[i], NULL) == 0);
    }
    for (uint32_t i = 0; i < ENGINES; i++) {
        life alone = {i, file, shared, 0};
        live(&alone);
        assert(alone.hash == lives[i].hash && (i == 0 || alone.hash != lives[0].hash));
    }
    rtk_snapshot_destroy(shared);
    return 0;
}
