// A server that records and a client play tests/rollback/game.py over a bad network.
// usage: soak CHECKPOINT TICKS LOG [LEAK]; it prints the server's figures at each tenth of the way.
// With LEAK, the server measures a resource at every tick, which does make its memory grow.
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "retick/retick.h"

#define DELAY 2
#define LONGEST_LATENCY 8

#define OK(self, call)                                                                             \
    do {                                                                                           \
        if ((call) != RTK_OK) {                                                                    \
            fprintf(stderr, "%s: %s\n", #call, rtk_engine_error((self)->engine));                  \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

typedef struct packet {
    size_t size;
    uint8_t bytes[4096];
} packet;

typedef struct peer {
    uint32_t player;
    rtk_engine *engine;
    rtk_rollback *session;
    rtk_type blast;
    uint64_t fed, shots, blasts, cancelled;
    size_t live_bytes;
    packet arriving[LONGEST_LATENCY];
} peer;

static void *allocate(void *user, size_t size)
{
    ((peer *)user)->live_bytes += size;
    return malloc(size);
}

static void release(void *user, void *memory, size_t size)
{
    ((peer *)user)->live_bytes -= size;
    free(memory);
}

static uint32_t draw(uint32_t below)
{
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * below >> 32);
}

static rtk_engine_info info_of(const peer *self)
{
    rtk_engine_info info;
    rtk_engine_get_info(self->engine, &info);
    return info;
}

static rtk_rollback_info progress_of(const peer *self)
{
    rtk_rollback_info info;
    rtk_rollback_get_info(self->session, &info);
    return info;
}

static void start(peer *self, uint32_t player, const char *checkpoint)
{
    rtk_load_def load = rtk_load_def_default();
    load.path = checkpoint;
    load.engine.threads = 1;
    load.engine.allocator = (rtk_allocator){allocate, release, self};
    OK(self, rtk_checkpoint_load(&load, &self->engine, NULL, NULL, 0));
    assert(rtk_type_find(self->engine, "Blast", &self->blast));
    rtk_rollback_def def = rtk_rollback_def_default();
    def.local_players = 1u << player;
    def.input_delay = DELAY;
    OK(self, rtk_rollback_create(self->engine, &def, &self->session));
    self->player = player;
    self->fed = info_of(self).tick;
}

static void play(peer *self, peer *other, uint64_t frame, uint64_t end)
{
    packet *in = &self->arriving[frame % LONGEST_LATENCY];
    if (in->size > 0) {
        OK(self, rtk_rollback_receive(self->session, in->bytes, in->size));
        in->size = 0;
    }
    uint64_t tick = info_of(self).tick;
    if (self->fed == tick) {
        self->fed++;
        // The last bombs have time to go off, so every shot makes one blast.
        if (tick + 32 < end && draw(16) == 0) {
            int32_t fuse = 1 + (int32_t)draw(12);
            OK(self,
               rtk_rollback_feed_value(self->session, self->player, "Fire", &fuse, sizeof fuse));
            self->shots++;
        }
    }
    OK(self, rtk_rollback_advance(self->session, tick < end, NULL));
    size_t count;
    const uint8_t *marks = rtk_rollback_marks(self->session, self->blast, &count);
    for (size_t i = 0; i < count; i++) {
        self->blasts += marks[i] % RTK_EVENT_NEW == RTK_EVENT_CONFIRMED;
        self->cancelled += marks[i] % RTK_EVENT_NEW == RTK_EVENT_CANCELLED;
    }
    if (draw(3) == 0) {
        packet *out = &other->arriving[(frame + 1 + draw(LONGEST_LATENCY - 1)) % LONGEST_LATENCY];
        const void *bytes;
        OK(self, rtk_rollback_packet(self->session, &bytes, &out->size));
        assert(out->size <= sizeof out->bytes);
        memcpy(out->bytes, bytes, out->size);
    }
}

static long resident_kb(void)
{
    long kb = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status) != NULL && sscanf(line, "RssAnon: %ld", &kb) != 1) {
    }
    fclose(status);
    return kb;
}

static void report(const peer *server, const peer *client)
{
    rtk_rollback_info progress = progress_of(server);
    rtk_profile_info profile;
    rtk_profile_get_info(server->engine, &profile);
    rtk_row_info ticks;
    assert(profile.enabled && rtk_profile_get_row(server->engine, RTK_ROW_TICK, &ticks));
    printf("tick=%" PRIu64 " hash=%" PRIu64 " live_bytes=%zu resident_kb=%ld allocations=%" PRIu64
           " rollbacks=%" PRIu64 " repeated=%" PRIu64 " timed=%" PRIu64 " spawned=%" PRIu64
           " shots=%" PRIu64 " blasts=%" PRIu64 " cancelled=%" PRIu64 "\n",
           progress.confirmed_tick, progress.confirmed_hash, server->live_bytes, resident_kb(),
           info_of(server).allocations, progress.rollbacks, progress.repeated_ticks, ticks.runs,
           profile.entities_total, server->shots + client->shots, server->blasts,
           server->cancelled);
    fflush(stdout);
}

int main(int count, char **arguments)
{
    static peer server, client;
    start(&server, 0, arguments[1]);
    start(&client, 1, arguments[1]);
    uint64_t first = server.fed, ticks = strtoull(arguments[2], NULL, 10), end = first + ticks;

    rtk_recorder_def recording = rtk_recorder_def_default();
    recording.path = arguments[3];
    recording.max_bytes = RTK_DEFAULT_LOG_BYTES + 64 * ticks;
    OK(&server, rtk_recorder_start(server.engine, &recording));
    rtk_type weather;
    if (count > 4 && rtk_type_find(server.engine, "Weather", &weather)) {
        OK(&server, rtk_world_measure(server.engine, weather, 1));
    }

    for (uint64_t frame = 0, tenth = 1; tenth <= 10; frame++) {
        assert(frame < 100 + 4 * ticks);
        play(&server, &client, frame, end);
        play(&client, &server, frame, end);
        if (progress_of(&server).agreed_ticks > first + ticks * tenth / 10) {
            report(&server, &client);
            tenth++;
        }
    }
    OK(&server, rtk_recorder_finish(server.engine));
    for (peer *self = &server; self != NULL; self = self == &server ? &client : NULL) {
        rtk_rollback_destroy(self->session);
        rtk_engine_destroy(self->engine);
        assert(self->live_bytes == 0);
    }
    return 0;
}
