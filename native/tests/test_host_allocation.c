// Each allocation of a whole host's life fails in turn. A call may then report that, and nothing
// else; the host gives up, and nothing is left.
#include <stdio.h>

#include "garden.h"

#define LOG "test_host_allocation.rtl"

typedef struct host {
    rtk_load_def file;
    rtk_engine *engines[2];
    rtk_rollback *sessions[2];
    rtk_snapshot *snapshot;
    rtk_player *player;
    rtk_batch *batch;
    rtk_description *description;
    uint64_t hash;
} host;

static rtk_status load(host *self, int which)
{
    rtk_description_destroy(self->description);
    self->description = NULL;
    TRY(rtk_checkpoint_load(&self->file, &self->engines[which], &self->description, NULL, 0));
    TRY(add_garden(self->engines[which]));
    return sow(self->engines[which], NULL);
}

static rtk_status run_alone(host *self)
{
    rtk_engine *engine = self->engines[0];
    TRY(rtk_snapshot_create(engine, &self->snapshot));
    TRY(rtk_batch_create(self->engines, 2, 1, &self->batch, NULL, 0));
    rtk_step_def step = rtk_step_def_default();
    TRY(rtk_batch_step(self->batch, &step, NULL, NULL, NULL));
    TRY(rtk_program_replace(engine, self->engines[1]));
    rtk_run_def run = rtk_run_def_default();
    TRY(rtk_run_begin(engine, &run, 0));
    TRY(rtk_run_frame(engine, 40000000));
    rtk_run_end(engine, RTK_OK);
    size_t size;
    TRY(rtk_checkpoint_encode(engine, NULL, NULL, 0, &size));
    return rtk_batch_reset(self->batch, self->snapshot, NULL, NULL, NULL);
}

static rtk_status run_as_peers(host *self)
{
    for (uint32_t peer = 0; peer < 2; peer++) {
        rtk_rollback_def def = rtk_rollback_def_default();
        def.players = 2;
        def.local_players = 1u << peer;
        TRY(rtk_rollback_create(self->engines[peer], &def, &self->sessions[peer]));
    }
    rtk_recorder_def recorder = rtk_recorder_def_default();
    recorder.path = LOG;
    TRY(rtk_recorder_start(self->engines[0], &recorder));
    for (uint32_t turn = 0; turn < 6; turn++) {
        rtk_rollback *session = self->sessions[turn % 2];
        const void *bytes;
        size_t size;
        TRY(rtk_rollback_feed_value(session, turn % 2, "Rain", &(float){1}, sizeof(float)));
        TRY(rtk_rollback_advance(session, 4, NULL));
        TRY(rtk_rollback_packet(session, &bytes, &size));
        TRY(rtk_rollback_receive(self->sessions[1 - turn % 2], bytes, size));
    }
    return rtk_recorder_finish(self->engines[0]);
}

static rtk_status live(host *self)
{
    TRY(load(self, 0));
    TRY(load(self, 1));
    TRY(run_alone(self));
    TRY(run_as_peers(self));
    rtk_load_def log = rtk_load_def_default();
    log.path = LOG;
    log.engine = self->file.engine;
    TRY(rtk_player_create(&log, true, &self->player, NULL, 0));
    TRY(add_garden(rtk_player_engine(self->player)));
    TRY(rtk_player_step(self->player, 100, NULL, NULL));
    // Not the last tick: one that fails on a guess is put off, and the log is then shorter.
    TRY(rtk_player_seek(self->player, LIFE_TICKS));
    return rtk_engine_hash(rtk_player_engine(self->player), &self->hash);
}

static rtk_status live_with(ledger *book, rtk_load_def file, uint64_t *hash)
{
    host self = {.file = file};
    self.file.engine = counted_def(book);
    self.file.engine.threads = 1;
    rtk_status status = live(&self);
    rtk_batch_destroy(self.batch);
    for (int i = 0; i < 2; i++) {
        rtk_engine_destroy(self.engines[i]);
        rtk_rollback_destroy(self.sessions[i]);
    }
    rtk_snapshot_destroy(self.snapshot);
    rtk_player_destroy(self.player);
    rtk_description_destroy(self.description);
    remove(LOG);
    remove(LOG ".partial");
    assert(book->live_bytes == 0);
    *hash = self.hash;
    return status;
}

int main(void)
{
    rtk_engine_def def = rtk_engine_def_default();
    rtk_engine *first;
    OK(rtk_engine_create(&def, &first, NULL, 0));
    OK(add_drift(first));
    OK(spawn_points(first, 10, NULL));
    static char bytes[8192];
    rtk_load_def file = rtk_load_def_default();
    file.data = bytes;
    file.unsealed = true;
    OK(rtk_checkpoint_encode(first, NULL, bytes, sizeof bytes, &file.data_size));
    rtk_engine_destroy(first);

    ledger whole = {0};
    uint64_t expected, hash;
    OK(live_with(&whole, file, &expected));
    size_t failures = 0;
    for (size_t call = 1; call <= whole.calls; call++) {
        rtk_status status = live_with(&(ledger){.failing_call = call}, file, &hash);
        assert(status == RTK_OK ? hash == expected : status == RTK_ERR_OUT_OF_MEMORY);
        failures += status != RTK_OK;
    }
    printf("%zu allocations, of which %zu ended the host\n", whole.calls, failures);
    assert(failures > whole.calls * 9 / 10);
    return 0;
}
