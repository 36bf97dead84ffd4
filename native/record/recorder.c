// Recording an engine's run. Records go to the log at once, or in hold mode once confirmed.
#include "record/recorder.h"

#include <stdio.h>
#include <string.h>

#include "core/platform.h"
#include "record/changes.h"
#include "record/command_codec.h"
#include "record/head.h"
#include "record/log_writer.h"
#include "record/program_codec.h"
#include "record/state_codec.h"

// A kill loses no more than the smaller of these.
#define FLUSH_NS (RTK_NS_PER_SECOND / 100)
#define FLUSH_TICKS 256u

#define KEYFRAME_TICKS 500u
// Keyframes alone would take this many ticks to fill the cap: 2.4 hours at 60 Hz.
#define TICKS_TO_FILL (1u << 19)

// Heads each held record. One that leads up to a tick's end has the count that the tick makes.
typedef struct held_record {
    uint64_t tick;
    size_t size;
    rtk_record_kind kind;
} held_record;

typedef struct rtk_recorder {
    rtk_log_writer log;
    rtk_msg_writer body, before, held;
    rtk_msg_writer deferred; ///< the records of the open transactions
    bool holds, defers, reported;
    bool replaced;             ///< so each keyframe carries its program
    bool wants_keyframe;       ///< since the latest replacement
    uint64_t confirmed_digest; ///< of the program where the held records begin
    uint64_t confirmed_hash;   ///< of the state there
    uint64_t tick;             ///< for the records being made
    uint64_t confirmed_tick;
    uint64_t keyframe_ticks;
    uint64_t keyframe_tick; ///< of the latest, held or written
    uint64_t flushed_tick, flushed_ns;
    rtk_status tick_status; ///< of the latest tick that failed
} rtk_recorder;

rtk_recorder_def rtk_recorder_def_default(void)
{
    return (rtk_recorder_def){.size = sizeof(rtk_recorder_def)};
}

static void put(void *user, rtk_record_kind kind, const void *body, size_t size)
{
    rtk_recorder *self = user;
    rtk_output *output = &self->log.output;
    rtk_msg_writer *queue = self->defers ? &self->deferred : &self->held;
    if (!self->defers && (!self->holds || output->status != RTK_OK)) {
        rtk_log_writer_put(&self->log, kind, body, size);
    } else if (queue->size + size > output->max_size) {
        rtk_output_fail(output, RTK_ERR_BUDGET_EXHAUSTED,
                        "the unconfirmed ticks pass the log's size cap of %" PRIu64
                        " bytes; confirm them sooner, or raise the cap",
                        output->max_size);
    } else {
        held_record record = {self->tick, size, kind};
        uint8_t *to = rtk_msg_extend(queue, sizeof record + size);
        if (to != NULL) {
            memcpy(to, &record, sizeof record);
            memcpy(to + sizeof record, body, size);
        }
    }
}

static rtk_sink sink_for(rtk_recorder *self, uint64_t tick)
{
    self->tick = tick;
    return (rtk_sink){put, self};
}

// Steps `offset` over a held record of at most `tick`, and returns its body; else null.
static const uint8_t *next_held(const rtk_recorder *self, size_t *offset, uint64_t tick,
                                held_record *record)
{
    if (*offset == self->held.size) {
        return NULL;
    }
    const uint8_t *bytes = (const uint8_t *)self->held.bytes.data + *offset;
    memcpy(record, bytes, sizeof *record);
    if (record->tick > tick) {
        return NULL;
    }
    *offset += sizeof *record + record->size;
    return bytes + sizeof *record;
}

static void note_progress(rtk_recorder_info *info, const rtk_recorder *self)
{
    info->status = info->status != RTK_OK ? info->status : self->log.output.status;
    info->bytes = self->log.output.size;
    info->last_tick = self->log.tick;
    info->keyframe_count = self->log.keyframe_count;
}

// Gathers the failures of its parts, and reports the first, once.
static rtk_status settle(rtk_engine *engine)
{
    rtk_recorder *self = engine->tape.recorder;
    rtk_output *output = &self->log.output;
    if (self->body.failed || self->before.failed || self->held.failed || self->deferred.failed) {
        rtk_output_fail(output, RTK_ERR_OUT_OF_MEMORY, "no memory for a record; free some");
    }
    if (output->status != RTK_OK && !self->reported) {
        self->reported = true;
        rtk_output_flush(output);
        RTK_LOG(engine, RTK_LEVEL_ERROR, "replay", "record_failed", output->message,
                rtk_text("path", output->path), rtk_number("tick", engine->world.tick),
                rtk_text("error", rtk_status_name(output->status)));
    }
    return output->status;
}

static rtk_status check(rtk_engine *engine)
{
    const rtk_output *output = &engine->tape.recorder->log.output;
    return settle(engine) == RTK_OK
               ? RTK_OK
               : rtk_fail(
                     engine, output->status,
                     "the recording failed: %s (`retick recover` reads what is in '%s.partial')",
                     output->message, output->path);
}

static void destroy(rtk_engine *engine, rtk_recorder *self)
{
    rtk_log_writer_close(&self->log);
    rtk_buffer_release(&engine->heap, &self->body.bytes);
    rtk_buffer_release(&engine->heap, &self->before.bytes);
    rtk_buffer_release(&engine->heap, &self->held.bytes);
    rtk_buffer_release(&engine->heap, &self->deferred.bytes);
    rtk_release(&engine->heap, self);
}

static void end(rtk_engine *engine, bool published)
{
    rtk_tape *tape = &engine->tape;
    rtk_recorder *self = tape->recorder;
    rtk_output_flush(&self->log.output);
    if (self->log.tick_failed) {
        tape->info.status = self->tick_status;
    }
    settle(engine);
    note_progress(&tape->info, self);
    const rtk_log_field path = rtk_text("path", self->log.output.path);
    const rtk_log_field bytes = rtk_number("bytes", tape->info.bytes);
    if (published) {
        RTK_LOG(engine, RTK_LEVEL_INFO, "replay", "record_finished", "the log is complete", path,
                bytes, rtk_number("frames", tape->info.last_tick - tape->info.first_tick));
    } else {
        RTK_LOG(engine, RTK_LEVEL_WARN, "replay", "record_aborted",
                "the log is unfinished; `retick recover` makes a log of its .partial file", path,
                bytes);
    }
    tape->info.active = false;
    tape->info.published = published;
    tape->operations = NULL;
    tape->recorder = NULL;
    destroy(engine, self);
}

static void flush(rtk_recorder *self)
{
    rtk_output_flush(&self->log.output);
    self->flushed_tick = self->log.tick;
    self->flushed_ns = rtk_now_ns();
}

static void flush_if_due(rtk_recorder *self)
{
    if (self->log.tick - self->flushed_tick >= FLUSH_TICKS ||
        rtk_now_ns() - self->flushed_ns >= FLUSH_NS) {
        flush(self);
    }
}

// The last quarter of the cap is left to the ticks, which a log cannot do without.
static bool has_room(const rtk_output *output, uint64_t size)
{
    return output->size + size <= output->max_size / 4 * 3;
}

static bool is_keyframe_due(const rtk_engine *engine, const rtk_recorder *self)
{
    const rtk_output *output = &self->log.output;
    if (self->wants_keyframe && has_room(output, rtk_state_size(engine))) {
        return true;
    }
    uint64_t since = engine->world.tick - self->keyframe_tick;
    if (self->keyframe_ticks != 0 || since % KEYFRAME_TICKS != 0) {
        return self->keyframe_ticks != 0 && since >= self->keyframe_ticks;
    }
    uint64_t size = rtk_state_size(engine);
    return size / since <= output->max_size / TICKS_TO_FILL && has_room(output, size);
}

static void on_command(rtk_engine *engine, const rtk_command *command)
{
    rtk_recorder *self = engine->tape.recorder;
    if (settle(engine) == RTK_OK) {
        rtk_command_encode(&self->body, engine, command);
        rtk_sink_send(sink_for(self, engine->world.tick + 1), RTK_RECORD_COMMAND, &self->body);
    }
}

static void on_replaced(rtk_engine *engine)
{
    rtk_recorder *self = engine->tape.recorder;
    self->replaced = self->wants_keyframe = true;
    self->confirmed_digest = self->holds ? self->confirmed_digest : engine->digest;
    if (settle(engine) == RTK_OK) {
        rtk_program_encode(&self->body, engine);
        rtk_sink_send(sink_for(self, engine->world.tick + 1), RTK_RECORD_REPLACEMENT, &self->body);
    }
}

static size_t on_mark(rtk_engine *engine)
{
    engine->tape.recorder->defers = true;
    return engine->tape.recorder->deferred.size;
}

static void on_rewind(rtk_engine *engine, size_t mark)
{
    rtk_recorder *self = engine->tape.recorder;
    self->deferred.size = mark;
    self->confirmed_digest = self->holds ? self->confirmed_digest : engine->digest;
}

static void on_commit(rtk_engine *engine)
{
    rtk_recorder *self = engine->tape.recorder;
    self->defers = false;
    held_record record;
    for (size_t at = 0; at < self->deferred.size && settle(engine) == RTK_OK;
         at += sizeof record + record.size) {
        const uint8_t *bytes = (const uint8_t *)self->deferred.bytes.data + at;
        memcpy(&record, bytes, sizeof record);
        self->tick = record.tick;
        put(self, record.kind, bytes + sizeof record, record.size);
    }
    self->deferred.size = 0;
}

static void before_callback(rtk_engine *engine)
{
    rtk_changes_remember(&engine->tape.recorder->before, engine);
}

static void after_callback(rtk_engine *engine)
{
    rtk_recorder *self = engine->tape.recorder;
    if (settle(engine) == RTK_OK) {
        rtk_changes_encode(sink_for(self, engine->world.tick + 1), &self->body, &self->before,
                           engine);
    }
}

static rtk_status on_tick(rtk_engine *engine)
{
    RTK_TRY(check(engine));
    rtk_recorder *self = engine->tape.recorder;
    rtk_sink sink = sink_for(self, engine->world.tick);
    uint64_t hash;
    RTK_TRY(rtk_engine_hash(engine, &hash));
    rtk_msg_put_wide(&self->body, hash);
    rtk_sink_send(sink, RTK_RECORD_TICK, &self->body);
    if (is_keyframe_due(engine, self)) {
        self->keyframe_tick = engine->world.tick;
        if (self->replaced) {
            rtk_program_encode(&self->body, engine);
            rtk_sink_send(sink, RTK_RECORD_PROGRAM, &self->body);
        }
        rtk_state_encode(sink, &self->body, engine);
    }
    self->wants_keyframe = false;
    if (!self->holds) {
        flush_if_due(self);
    }
    return check(engine);
}

static void on_tick_failed(rtk_engine *engine, rtk_status status)
{
    rtk_recorder *self = engine->tape.recorder;
    self->tick_status = status;
    if (settle(engine) == RTK_OK) {
        rtk_msg_put_array(&self->body, 2);
        rtk_msg_put_uint(&self->body, engine->running->position);
        rtk_msg_put_uint(&self->body, status);
        rtk_sink_send(sink_for(self, engine->world.tick + 1), RTK_RECORD_FAILURE, &self->body);
    }
    if (!self->holds) {
        end(engine, false);
    }
}

static void on_pause(rtk_engine *engine)
{
    flush(engine->tape.recorder);
}

static rtk_status admit_restore(rtk_engine *engine, uint64_t tick)
{
    const rtk_recorder *self = engine->tape.recorder;
    if (!self->holds) {
        return rtk_refuse(engine, "cannot restore a state while recording, since the log would not "
                                  "play; finish the recording first");
    }
    if (tick < self->confirmed_tick || tick > engine->world.tick) {
        return rtk_refuse(engine,
                          "cannot restore tick %" PRIu64 " while recording; restore one from the "
                          "confirmed tick, %" PRIu64 ", to the present one, %" PRIu64,
                          tick, self->confirmed_tick, engine->world.tick);
    }
    return RTK_OK;
}

static void on_restored(rtk_engine *engine)
{
    rtk_recorder *self = engine->tape.recorder;
    uint64_t recorded = self->confirmed_hash, hash = 0, digest = self->confirmed_digest;
    self->keyframe_tick = self->log.keyframe_tick;
    size_t kept = 0;
    held_record record;
    for (const uint8_t *body; (body = next_held(self, &kept, engine->world.tick, &record));) {
        if (record.kind == RTK_RECORD_TICK) {
            recorded = rtk_tick_hash(body, record.size);
        } else if (record.kind == RTK_RECORD_STATE) {
            self->keyframe_tick = record.tick;
        } else if (record.kind == RTK_RECORD_REPLACEMENT) {
            digest = rtk_program_digest_in(body, record.size);
        }
    }
    self->held.size = kept;
    self->wants_keyframe = false;
    rtk_engine_hash(engine, &hash);
    if (hash != recorded || engine->digest != digest) {
        rtk_output_fail(&self->log.output, RTK_ERR_INVALID_ARGUMENT,
                        "the restored state is not the one recorded for tick %" PRIu64
                        "; take snapshots straight after a tick, before any command",
                        engine->world.tick);
    }
}

static rtk_status finish(rtk_engine *engine)
{
    if (settle(engine) == RTK_OK) {
        rtk_log_writer_publish(&engine->tape.recorder->log);
    }
    rtk_status status = check(engine);
    end(engine, status == RTK_OK);
    return status;
}

static void on_shut_down(rtk_engine *engine)
{
    if (engine->run.info.status == RTK_OK) {
        finish(engine);
    } else {
        end(engine, false);
    }
}

static const rtk_tape_operations operations = {.admit_tick = check,
                                               .command = on_command,
                                               .replaced = on_replaced,
                                               .mark = on_mark,
                                               .rewind = on_rewind,
                                               .commit = on_commit,
                                               .before_callback = before_callback,
                                               .after_callback = after_callback,
                                               .tick = on_tick,
                                               .tick_failed = on_tick_failed,
                                               .pause = on_pause,
                                               .admit_restore = admit_restore,
                                               .restored = on_restored,
                                               .shut_down = on_shut_down};

static rtk_status write_head(rtk_engine *engine, const rtk_recorder_def *def, rtk_recorder *self)
{
    rtk_output *output = &self->log.output;
    output->max_size = def->max_bytes != 0 ? def->max_bytes : RTK_DEFAULT_LOG_BYTES;
    self->body.heap = self->before.heap = self->held.heap = self->deferred.heap = &engine->heap;
    if (output->status == RTK_OK) {
        RTK_TRY(rtk_program_seal(engine));
        RTK_TRY(rtk_engine_hash(engine, &self->log.hash));
        self->log.tick = self->confirmed_tick = self->keyframe_tick = engine->world.tick;
        self->keyframe_ticks = def->keyframe_ticks;
        self->confirmed_digest = engine->digest;
        self->confirmed_hash = self->log.hash;
        // With room for a whole chunk, no later keyframe allocates.
        self->body.failed =
            !rtk_buffer_reserve(&engine->heap, &self->body.bytes, RTK_CHUNK_SIZE + 1, 1);
        rtk_head_encode(sink_for(self, 0), &self->body, engine, &def->provenance, true);
        flush(self);
    }
    self->holds = def->hold;
    if (output->status == RTK_ERR_BUDGET_EXHAUSTED) {
        return rtk_refuse(engine,
                          "the log's size cap of %" PRIu64 " bytes does not hold its program and "
                          "first state; raise the cap",
                          output->max_size);
    }
    if (output->status != RTK_OK) {
        return rtk_fail(engine, output->status, "%s", output->message);
    }
    return self->body.failed ? rtk_no_memory(engine, "a log") : RTK_OK;
}

static rtk_status start(rtk_engine *engine, const rtk_recorder_def *def)
{
    RTK_TRY(rtk_admit(engine, RTK_DRIVES, "start recording"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_recorder_def"));
    RTK_TRY(rtk_head_admit(engine, &def->provenance, "start recording"));
    rtk_recorder *self = rtk_allocate_zeroed(&engine->heap, 1, sizeof *self);
    if (self == NULL) {
        return rtk_no_memory(engine, "a log");
    }
    rtk_log_writer_open(&self->log, &engine->heap, def->path, true);
    rtk_status status = write_head(engine, def, self);
    if (status != RTK_OK) {
        destroy(engine, self);
        return status;
    }
    self->log.output.keeps_draft = true;
    engine->tape.operations = &operations;
    engine->tape.recorder = self;
    engine->tape.info =
        (rtk_recorder_info){.started = true, .active = true, .first_tick = engine->world.tick};
    rtk_identity identity = {0};
    rtk_engine_identify(engine, &identity);
    RTK_LOG(engine, RTK_LEVEL_INFO, "replay", "record_started", "the run is being recorded",
            rtk_text("path", def->path), rtk_number("size_limit", self->log.output.max_size),
            rtk_number("seed", identity.seed), rtk_number("math_backend", identity.math),
            rtk_number("config_hash", identity.config), rtk_number("schema_hash", identity.schema));
    return RTK_OK;
}

rtk_status rtk_recorder_start(rtk_engine *engine, const rtk_recorder_def *def)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "start recording"));
    bool named = def != NULL && def->size == sizeof *def && def->path != NULL;
    const rtk_log_field path = rtk_text("path", named ? def->path : "");
    if (engine->tape.info.started) {
        rtk_refuse(engine, "recording was started already; an engine makes one log");
        return RTK_REFUSED(engine, "replay", "record_already_started", path);
    }
    if (!engine->def.deterministic) {
        rtk_refuse(engine, "cannot record with determinism off, since the log might not play; set "
                           "determinism.enabled to true");
        return RTK_REFUSED(engine, "replay", "record_disabled", path);
    }
    rtk_status status = start(engine, def);
    if (status != RTK_OK) {
        RTK_LOG(engine, RTK_LEVEL_WARN, "replay", "record_start_failed", engine->message, path,
                rtk_text("error", rtk_status_name(status)));
    }
    return status;
}

static rtk_status admit(rtk_engine *engine, const char *action)
{
    if (engine != NULL && engine->phase != RTK_PHASE_SYSTEM) {
        return RTK_OK;
    }
    return rtk_admit(engine, RTK_CHANGES, action);
}

rtk_status rtk_recorder_confirm(rtk_engine *engine, uint64_t tick)
{
    RTK_TRY(admit(engine, "confirm a tick"));
    rtk_recorder *self = engine->tape.recorder;
    if (self == NULL || !self->holds || tick > engine->world.tick + 1) {
        return rtk_refuse(engine,
                          "cannot confirm tick %" PRIu64 ": it has not run, or no recorder holds "
                          "it; start one with `hold`, and confirm ticks that have run",
                          tick);
    }
    RTK_TRY(check(engine));
    size_t done = 0;
    held_record record;
    for (const uint8_t *body; (body = next_held(self, &done, tick, &record)) != NULL;) {
        rtk_log_writer_put(&self->log, record.kind, body, record.size);
        if (record.kind == RTK_RECORD_REPLACEMENT) {
            self->confirmed_digest = rtk_program_digest_in(body, record.size);
        } else if (record.kind == RTK_RECORD_TICK) {
            self->confirmed_hash = self->log.hash;
        }
    }
    if (done > 0) {
        self->held.size -= done;
        memmove(self->held.bytes.data, (char *)self->held.bytes.data + done, self->held.size);
        flush_if_due(self);
    }
    self->confirmed_tick = tick > self->confirmed_tick ? tick : self->confirmed_tick;
    RTK_TRY(check(engine));
    if (self->log.tick_failed) {
        end(engine, false);
    }
    return RTK_OK;
}

rtk_status rtk_recorder_hold(rtk_engine *engine, uint64_t confirmed_tick)
{
    rtk_recorder *self = engine->tape.recorder;
    if (self == NULL) {
        return RTK_OK;
    }
    if (self->log.tick > confirmed_tick) {
        return rtk_refuse(engine,
                          "the recording starts at tick %" PRIu64 ", which rests on a guess; abort "
                          "it, and start a session's recorder before the first advance",
                          self->log.tick);
    }
    if (!self->holds) {
        // The commands since the latest tick are written already, so no restore may undo them.
        RTK_TRY(rtk_engine_hash(engine, &self->confirmed_hash));
    }
    self->holds = true;
    return RTK_OK;
}

rtk_status rtk_recorder_follow(rtk_engine *engine, uint64_t tick)
{
    return engine->tape.recorder == NULL ? RTK_OK : rtk_recorder_confirm(engine, tick);
}

rtk_status rtk_recorder_finish(rtk_engine *engine)
{
    RTK_TRY(admit(engine, "finish recording"));
    const rtk_recorder_info *info = &engine->tape.info;
    if (info->active) {
        return finish(engine);
    }
    if (!info->started) {
        return rtk_refuse(engine, "nothing is being recorded; start a recorder first");
    }
    return info->published
               ? RTK_OK
               : rtk_fail(engine, info->status != RTK_OK ? info->status : RTK_ERR_INVALID_ARGUMENT,
                          "the recording ended early (%s); `retick recover` makes a log of its "
                          ".partial file",
                          info->status != RTK_OK ? rtk_status_name(info->status) : "aborted");
}

rtk_status rtk_recorder_abort(rtk_engine *engine)
{
    RTK_TRY(admit(engine, "abort recording"));
    if (engine->tape.info.active) {
        end(engine, false);
    }
    return RTK_OK;
}

void rtk_recorder_get_info(const rtk_engine *engine, rtk_recorder_info *info)
{
    if (engine != NULL && info != NULL) {
        *info = engine->tape.info;
        if (info->active) {
            note_progress(info, engine->tape.recorder);
        }
    }
}
