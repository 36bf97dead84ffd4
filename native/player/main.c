// rtk-play: plays a log, checks each tick, and prints the hash lines.
#include <inttypes.h>

#include "core/platform.h"
#include "player/options.h"
#include "player/plugins.h"

// Whoever watches the lines can tell a slow run from one that hangs.
#define FLUSH_NS (RTK_NS_PER_SECOND / 10)

enum {
    EXIT_PLAYED,
    EXIT_DIVERGED,
    EXIT_REFUSED
};

#ifdef RTK_PLAY_LINKED
/// Gives the engine the kernels and the emitted code that were linked into this program.
rtk_status rtk_play_linked(rtk_engine *engine);
#endif

typedef struct session {
    options options;
    rtk_player *player;
    rtk_player *rehearser; ///< plays each tick first on the same engine, to be rolled back
    rtk_snapshot *snapshot;
    rtk_engine *engine;
    const char *error;

    FILE *steps; ///< what is left of --follow
    uint64_t followed_tick, step;
    bool is_following, has_saved;
} session;

static void save(session *self, const rtk_provenance *provenance)
{
    if (self->options.save != NULL && !self->has_saved &&
        rtk_checkpoint_save(self->engine, provenance, self->options.save) != RTK_OK) {
        fprintf(stderr, "rtk-play: %s\n", rtk_engine_error(self->engine));
    }
    self->has_saved = true;
}

static void after_step(void *user, rtk_engine *engine, const char *system)
{
    session *self = user;
    if (!self->is_following) {
        return;
    }
    uint64_t expected, hash = 0;
    rtk_engine_hash(engine, &hash);
    if (fscanf(self->steps, "%" SCNx64, &expected) != 1 || expected != hash) {
        char step[24];
        snprintf(step, sizeof step, "%" PRIu64, self->step);
        const rtk_note notes[] = {{"step", step}, {"system", system}};
        save(self, &(rtk_provenance){notes, system == NULL ? 1 : 2});
    }
    self->step++;
}

static void after_command(void *user, rtk_engine *engine, const rtk_command *command)
{
    (void)command;
    after_step(user, engine, NULL);
}

// Each of these passes a status through, and keeps the message of a failure.

static rtk_status of_engine(session *self, rtk_status status)
{
    self->error = status == RTK_OK ? self->error : rtk_engine_error(self->engine);
    return status;
}

static rtk_status of_player(session *self, const rtk_player *player, rtk_status status)
{
    self->error = status == RTK_OK ? self->error : rtk_player_error(player);
    return status;
}

static rtk_status begin_following(session *self)
{
    self->steps = fopen(self->options.follow, "r");
    if (self->steps == NULL || fscanf(self->steps, "%" SCNu64, &self->followed_tick) != 1) {
        self->error = "the file of --follow cannot be read, or does not start with a tick";
        return RTK_ERR_IO;
    }
    rtk_observer observer = rtk_observer_default();
    observer.command = after_command;
    observer.user = self;
    rtk_status status = rtk_engine_attach(self->engine, &observer);
    return of_engine(self,
                     status != RTK_OK ? status : rtk_engine_probe(self->engine, after_step, self));
}

static rtk_status prepare(session *self, char *message)
{
    const options *chosen = &self->options;
    self->error = message;
    rtk_status status =
        rtk_player_create(&chosen->load, chosen->verify, &self->player, message, RTK_MESSAGE_SIZE);
    self->engine = rtk_player_engine(self->player);
#ifdef RTK_PLAY_LINKED
    status = status != RTK_OK ? status : of_engine(self, rtk_play_linked(self->engine));
#endif
    for (size_t i = 0; i < chosen->plugin_count && status == RTK_OK; i++) {
        rtk_plugin *plugin = find_plugin(chosen->plugins[i], message);
        status = plugin == NULL ? RTK_ERR_IO : of_engine(self, plugin(self->engine));
    }
    if (status == RTK_OK && chosen->stress == STRESS_ROLLBACK) {
        status =
            rtk_player_create(&chosen->load, false, &self->rehearser, message, RTK_MESSAGE_SIZE);
        if (status == RTK_OK) {
            status =
                of_player(self, self->rehearser, rtk_player_drive(self->rehearser, self->engine));
        }
        if (status == RTK_OK) {
            status = of_engine(self, rtk_snapshot_create(self->engine, &self->snapshot));
        }
    }
    return status == RTK_OK && chosen->follow != NULL ? begin_following(self) : status;
}

static rtk_status rehearse(session *self)
{
    rtk_status status = of_engine(self, rtk_snapshot_update(self->snapshot, self->engine));
    if (status != RTK_OK) {
        return status;
    }
    // Whatever goes wrong here goes wrong again when the tick is played in earnest.
    rtk_player_step(self->rehearser, 1, NULL, NULL);
    return of_engine(self, rtk_snapshot_restore(self->snapshot, self->engine));
}

static rtk_status play_tick(session *self, uint64_t tick, uint64_t *hash, uint64_t *ran)
{
    stress kind = self->options.stress;
    *ran = 0;
    rtk_status status =
        kind == STRESS_ROLLBACK      ? rehearse(self)
        : kind == STRESS_DROP_CACHES ? of_engine(self, rtk_engine_drop_caches(self->engine))
        : kind == STRESS_REHASH      ? of_engine(self, rtk_engine_forget_hashes(self->engine))
                                     : RTK_OK;
    if (status != RTK_OK) {
        return status;
    }
    self->is_following = self->steps != NULL && tick == self->followed_tick;
    status = of_player(self, self->player, rtk_player_step(self->player, 1, hash, ran));
    self->is_following = false;
    return status;
}

static int play(session *self)
{
    uint64_t tick = rtk_player_describe(self->player)->tick, hash, flushed_ns = 0;
    rtk_engine_hash(self->engine, &hash);
    rtk_status status = RTK_OK;
    for (uint64_t left = self->options.ticks, ran = 1; ran > 0 && !ferror(stdout); left--) {
        printf("%" PRIu64 " %016" PRIx64 "\n", tick, hash);
        if (rtk_now_ns() - flushed_ns >= FLUSH_NS) {
            fflush(stdout);
            flushed_ns = rtk_now_ns();
        }
        if (status != RTK_OK || left == 0) {
            break;
        }
        status = play_tick(self, ++tick, &hash, &ran);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("rtk-play: cannot write the hashes");
        return EXIT_REFUSED;
    }
    if (status == RTK_OK) {
        return EXIT_PLAYED;
    }
    fprintf(stderr, "rtk-play: %s\n", self->error);
    rtk_player_info info;
    rtk_player_get_info(self->player, &info);
    if (info.mismatched) {
        save(self, NULL);
    }
    return status == RTK_ERR_MISMATCH || status == RTK_ERR_SYSTEM_FAILED || info.finished
               ? EXIT_DIVERGED
               : EXIT_REFUSED;
}

int main(int count, char **arguments)
{
    session self = {0};
    if (!parse_arguments(count, arguments, &self.options)) {
        return EXIT_REFUSED;
    }
    if (self.options.stress == STRESS_HOSTILE_FLOATS) {
        rtk_floats_restore(rtk_floats_hostile());
    }
    char message[RTK_MESSAGE_SIZE];
    int code = EXIT_REFUSED;
    if (prepare(&self, message) == RTK_OK) {
        code = play(&self);
    } else {
        fprintf(stderr, "rtk-play: %s\n", self.error);
    }
    rtk_snapshot_destroy(self.snapshot);
    rtk_player_destroy(self.rehearser);
    rtk_player_destroy(self.player);
    if (self.steps != NULL) {
        fclose(self.steps);
    }
    return code;
}
