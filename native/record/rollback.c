// A rollback session's frames, and the running and repeating of ticks.
#include "record/rollback.h"

#include <string.h>

#include "core/commands.h"
#include "core/types.h"
#include "record/command_codec.h"
#include "record/recorder.h"

#define MAX_WINDOW 255
#define NEVER UINT64_MAX

rtk_rollback_def rtk_rollback_def_default(void)
{
    return (rtk_rollback_def){.size = sizeof(rtk_rollback_def),
                              .players = 2,
                              .local_players = 1,
                              .input_delay = 2,
                              .max_prediction = 8};
}

uint64_t rtk_rollback_first_unsent(const rtk_rollback *session, uint32_t player)
{
    const rtk_seat *seat = &session->seats[player];
    uint64_t first = seat->known;
    for (uint32_t other = 0; other < session->info.players; other++) {
        uint64_t held = session->seats[other].holds[player];
        if (!rtk_is_local(session, other) && held < seat->sends_until) {
            first = rtk_least(first, held);
        }
    }
    return first;
}

uint64_t rtk_rollback_first_uncompared(const rtk_rollback *session)
{
    uint64_t first = session->info.confirmed_tick + 1;
    for (uint32_t player = 0; player < session->info.players; player++) {
        if (!rtk_is_local(session, player)) {
            first = rtk_least(first, session->seats[player].has_agreed);
        }
    }
    return first;
}

static uint64_t count_agreed(const rtk_rollback *session)
{
    uint64_t agreed = session->info.confirmed_tick + 1;
    for (uint32_t player = 0; player < session->info.players; player++) {
        if (!rtk_is_local(session, player)) {
            agreed = rtk_least(agreed, session->seats[player].agreed);
        }
    }
    return agreed;
}

uint64_t rtk_rollback_horizon(const rtk_rollback *session)
{
    // A guess may repeat the tick before the first that is unconfirmed.
    uint64_t oldest = session->reported - (session->reported > session->first_tick);
    oldest = rtk_least(oldest, rtk_rollback_first_uncompared(session));
    oldest = rtk_least(oldest, count_agreed(session));
    for (uint32_t player = 0; player < session->info.players; player++) {
        oldest = rtk_least(oldest, rtk_rollback_first_unsent(session, player));
    }
    return oldest + session->frame_count;
}

static void recycle_snapshot(rtk_rollback *session, rtk_frame *frame)
{
    if (frame->snapshot != NULL) {
        session->spares[session->spare_count++] = frame->snapshot;
        frame->snapshot = NULL;
    }
}

rtk_frame *rtk_rollback_frame(rtk_rollback *session, uint64_t tick)
{
    rtk_frame *frame = &session->frames[tick % session->frame_count];
    if (frame->tick != tick) {
        recycle_snapshot(session, frame);
        frame->tick = tick;
        frame->event_words = 0;
        for (uint32_t player = 0; player < session->info.players; player++) {
            frame->inputs[player].size = 0;
        }
    }
    return frame;
}

// On failure the writer is as it was.
static bool append(rtk_msg_writer *writer, const void *bytes, size_t size)
{
    uint8_t *to = size == 0 ? NULL : rtk_msg_extend(writer, size);
    writer->failed = false;
    return size == 0 || (to != NULL && memcpy(to, bytes, size) != NULL);
}

bool rtk_rollback_learn(rtk_rollback *session, uint32_t player, const void *bytes, size_t size)
{
    uint64_t tick = session->seats[player].known;
    rtk_msg_writer *inputs = &rtk_rollback_frame(session, tick)->inputs[player];
    if (inputs->size != size || (size > 0 && memcmp(inputs->bytes.data, bytes, size) != 0)) {
        if (tick < session->tick) {
            session->first_wrong = rtk_least(session->first_wrong, tick);
        }
        inputs->size = 0;
        if (!append(inputs, bytes, size)) {
            return false;
        }
    }
    session->seats[player].known++;
    return true;
}

rtk_status rtk_rollback_start(rtk_rollback *session, uint32_t players, uint64_t local_players,
                              uint64_t tick, uint32_t frame_count)
{
    rtk_engine *engine = session->engine;
    if (players < 1 || players > RTK_MAX_PLAYERS || local_players == 0 ||
        local_players >> (players - 1) > 1) {
        return rtk_refuse(engine,
                          "the session has %" PRIu32 " players and the local ones are 0x%" PRIx64
                          "; give 1 to %d players, of whom at least one is local",
                          players, local_players, RTK_MAX_PLAYERS);
    }
    // Between peers with these settings, a ring of this size never makes one wait.
    uint32_t needed = 3 * (session->max_prediction + session->input_delay) + 8;
    frame_count = frame_count > needed ? frame_count : needed;
    rtk_heap *heap = &engine->heap;
    session->seats = rtk_allocate_zeroed(heap, players, sizeof(rtk_seat));
    session->spares = rtk_allocate(heap, frame_count, sizeof(rtk_snapshot *));
    session->frames = rtk_allocate_zeroed(heap, frame_count,
                                          sizeof(rtk_frame) + players * sizeof(rtk_msg_writer));
    if (session->seats == NULL || session->spares == NULL || session->frames == NULL) {
        return rtk_no_memory(engine, "a rollback session");
    }
    session->frame_count = frame_count;
    session->info = (rtk_rollback_info){
        .players = players, .local_players = local_players, .confirmed_tick = tick};
    session->first_tick = session->tick = session->reached = session->reported = tick;
    session->first_wrong = session->failed_guess = NEVER;
    rtk_msg_writer *writers = (rtk_msg_writer *)(session->frames + frame_count);
    for (uint32_t i = 0; i < frame_count * players; i++) {
        writers[i].heap = heap;
        session->frames[i / players].inputs = writers + i / players * players;
    }
    for (uint32_t player = 0; player < players; player++) {
        rtk_seat *seat = &session->seats[player];
        seat->known = seat->agreed = seat->has_agreed = tick;
        seat->sends_until = rtk_is_local(session, player) ? NEVER : 0;
        seat->fed.heap = heap;
        for (uint32_t other = 0; other < players; other++) {
            seat->holds[other] = tick;
        }
    }
    return RTK_OK;
}

static rtk_status keep_state(rtk_rollback *session)
{
    rtk_engine *engine = session->engine;
    rtk_frame *frame = rtk_rollback_frame(session, engine->world.tick);
    if (frame->snapshot == NULL && session->spare_count > 0) {
        frame->snapshot = session->spares[--session->spare_count];
    }
    RTK_TRY(frame->snapshot == NULL ? rtk_snapshot_create(engine, &frame->snapshot)
                                    : rtk_snapshot_update(frame->snapshot, engine));
    return rtk_engine_hash(engine, &frame->hash);
}

static rtk_status set_up(rtk_rollback *session, const rtk_rollback_def *def)
{
    rtk_engine *engine = session->engine;
    if (!engine->def.deterministic) {
        return rtk_refuse(engine, "rollback needs a deterministic engine; turn that setting on");
    }
    if (def->input_delay > MAX_WINDOW || def->max_prediction > MAX_WINDOW) {
        return rtk_refuse(engine,
                          "input_delay is %" PRIu32 " and max_prediction is %" PRIu32
                          "; keep both from 0 to %d",
                          def->input_delay, def->max_prediction, MAX_WINDOW);
    }
    if (def->repeated_count > 0 && def->repeated == NULL) {
        return rtk_refuse(engine, "the repeated types are null; point at them");
    }
    for (uint32_t i = 0; i < def->repeated_count; i++) {
        RTK_TRY(rtk_check_type(engine, def->repeated[i], RTK_INPUT));
        rtk_set_put(&session->repeated, def->repeated[i], true);
    }
    session->game = def->game;
    RTK_TRY(
        def->invitation != NULL
            ? rtk_rollback_join(session, def->invitation, def->invitation_size)
            : rtk_rollback_start(session, def->players, def->local_players, engine->world.tick, 0));
    RTK_TRY(keep_state(session));
    session->digest = engine->digest;
    session->info.confirmed_hash = rtk_rollback_frame(session, session->tick)->hash;
    return RTK_OK;
}

rtk_status rtk_rollback_create(rtk_engine *engine, const rtk_rollback_def *def, rtk_rollback **out)
{
    RTK_TRY(rtk_admit(engine, RTK_DRIVES, "start a rollback session"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_rollback_def"));
    if (out == NULL) {
        return rtk_refuse(engine, "there is no place for the session; pass one");
    }
    rtk_rollback *session = rtk_allocate_zeroed(&engine->heap, 1, sizeof *session);
    if (session == NULL) {
        return rtk_no_memory(engine, "a rollback session");
    }
    session->engine = engine;
    session->heap = engine->heap;
    session->input_delay = def->input_delay;
    session->max_prediction = def->max_prediction;
    session->outgoing.heap = &engine->heap;
    rtk_status status = set_up(session, def);
    if (status == RTK_OK) {
        *out = session;
    } else {
        rtk_rollback_destroy(session);
    }
    return status;
}

void rtk_rollback_destroy(rtk_rollback *session)
{
    if (session == NULL || session->is_advancing) {
        return;
    }
    const rtk_heap copy = session->heap, *heap = &copy;
    for (rtk_frame *frame = session->frames; session->frame_count > 0; frame++) {
        session->frame_count--;
        rtk_snapshot_destroy(frame->snapshot);
        rtk_buffer_release(heap, &frame->events);
        for (uint32_t player = 0; player < session->info.players; player++) {
            rtk_buffer_release(heap, &frame->inputs[player].bytes);
        }
    }
    while (session->spare_count > 0) {
        rtk_snapshot_destroy(session->spares[--session->spare_count]);
    }
    for (uint32_t player = 0; player < session->info.players; player++) {
        rtk_buffer_release(heap, &session->seats[player].fed.bytes);
    }
    for (rtk_type type = 0; type < RTK_MAX_TYPES; type++) {
        rtk_buffer_release(heap, &session->marks[type]);
    }
    rtk_buffer_release(heap, &session->outgoing.bytes);
    rtk_buffer_release(heap, &session->command);
    rtk_buffer_release(heap, &session->matches);
    rtk_buffer_release(heap, &session->reports);
    rtk_release(heap, session->frames);
    rtk_release(heap, session->spares);
    rtk_release(heap, session->seats);
    rtk_release(heap, session);
}

static rtk_status queue_input(rtk_rollback *session, const rtk_command *command)
{
    rtk_engine *engine = session->engine;
    if (command->player >= session->info.players || !rtk_is_local(session, command->player)) {
        return rtk_refuse(engine, "player %" PRIu32 " is not local; feed only this peer's players",
                          command->player);
    }
    rtk_seat *seat = &session->seats[command->player];
    rtk_command_encode(&seat->fed, engine, command);
    seat->fed_rows += command->count;
    if (seat->fed.failed) {
        return rtk_no_memory(engine, "the inputs");
    }
    if (seat->fed_rows > RTK_MAX_TICK_INPUTS || seat->fed.size > RTK_MAX_TICK_BYTES) {
        return rtk_fail(engine, RTK_ERR_BUDGET_EXHAUSTED,
                        "player %" PRIu32 " would have over %u inputs or %u bytes in one tick; "
                        "advance with no more until a tick has run",
                        command->player, RTK_MAX_TICK_INPUTS, RTK_MAX_TICK_BYTES);
    }
    return RTK_OK;
}

rtk_status rtk_rollback_feed(rtk_rollback *session, const rtk_command *commands, uint32_t count)
{
    RTK_TRY(rtk_admit(session == NULL ? NULL : session->engine, RTK_DRIVES, "feed a session"));
    RTK_TRY(rtk_commands_prepare_feeds(session->engine, commands, count));
    size_t sizes[RTK_MAX_PLAYERS], rows[RTK_MAX_PLAYERS];
    for (uint32_t player = 0; player < session->info.players; player++) {
        sizes[player] = session->seats[player].fed.size;
        rows[player] = session->seats[player].fed_rows;
    }
    rtk_status status = RTK_OK;
    for (uint32_t i = 0; i < count && status == RTK_OK; i++) {
        status = queue_input(session, &commands[i]);
    }
    for (uint32_t player = 0; player < session->info.players && status != RTK_OK; player++) {
        session->seats[player].fed.size = sizes[player];
        session->seats[player].fed.failed = false;
        session->seats[player].fed_rows = rows[player];
    }
    return status;
}

// Gives what was fed to the tick that is the input delay ahead, unless that has its inputs.
static bool commit_local_inputs(rtk_rollback *session)
{
    uint64_t due = session->tick + session->input_delay;
    uint64_t end = rtk_least(due + 1, rtk_rollback_horizon(session));
    for (uint32_t player = 0; player < session->info.players; player++) {
        rtk_seat *seat = &session->seats[player];
        while (rtk_is_local(session, player) && seat->known < end) {
            bool takes = seat->known == due;
            if (!rtk_rollback_learn(session, player, seat->fed.bytes.data,
                                    takes ? seat->fed.size : 0)) {
                return false;
            }
            if (takes) {
                seat->fed.size = seat->fed_rows = 0;
            }
        }
    }
    return true;
}

static uint64_t count_complete(const rtk_rollback *session)
{
    uint64_t complete = NEVER;
    for (uint32_t player = 0; player < session->info.players; player++) {
        complete = rtk_least(complete, session->seats[player].known);
    }
    return complete;
}

// Submits a player's inputs for the tick of `frame`, making the guess if they are not known.
static rtk_status submit_inputs(rtk_rollback *session, rtk_frame *frame, uint32_t player)
{
    rtk_engine *engine = session->engine;
    uint64_t known = session->seats[player].known;
    const rtk_msg_writer *source = &frame->inputs[player];
    bool guesses = frame->tick >= known;
    if (guesses) {
        frame->inputs[player].size = 0;
        if (known > session->first_tick) {
            source = &rtk_rollback_frame(session, known - 1)->inputs[player];
        }
    }
    if (source->size == 0) {
        return RTK_OK;
    }
    rtk_msg_reader reader;
    rtk_msg_open(&reader, source->bytes.data, source->size);
    while (reader.at < reader.end) {
        const uint8_t *start = reader.at;
        rtk_command command;
        if (rtk_command_decode(&reader, engine, &engine->heap, &session->command, &command) !=
            RTK_OK) {
            return rtk_no_memory(engine, "the inputs");
        }
        if (guesses && !rtk_set_has(&session->repeated, command.types[0])) {
            continue;
        }
        if (guesses && !append(&frame->inputs[player], start, (size_t)(reader.at - start))) {
            return rtk_no_memory(engine, "the inputs");
        }
        RTK_TRY(rtk_world_submit(engine, &command));
    }
    return RTK_OK;
}

static rtk_status try_tick(rtk_rollback *session, rtk_frame *frame)
{
    rtk_engine *engine = session->engine;
    for (uint32_t player = 0; player < session->info.players; player++) {
        RTK_TRY(submit_inputs(session, frame, player));
    }
    rtk_step_def step = rtk_step_def_default();
    uint64_t ran;
    RTK_TRY(rtk_engine_step(engine, &step, &ran));
    if (ran == 0) {
        return RTK_OK;
    }
    RTK_TRY(keep_state(session));
    if (!rtk_rollback_note_events(session, frame)) {
        return rtk_no_memory(engine, "the events");
    }
    session->tick++;
    session->reached = session->reached > session->tick ? session->reached : session->tick;
    return RTK_OK;
}

static rtk_status confirm(rtk_rollback *session)
{
    uint64_t tick = rtk_least(count_complete(session), session->tick);
    session->info.confirmed_tick = tick;
    session->info.confirmed_hash = rtk_rollback_frame(session, tick)->hash;
    uint64_t needed = rtk_least(count_agreed(session), tick);
    for (uint32_t i = 0; i < session->frame_count; i++) {
        if (session->frames[i].tick < needed) {
            recycle_snapshot(session, &session->frames[i]);
        }
    }
    RTK_TRY(rtk_recorder_follow(session->engine, tick));
    return rtk_rollback_settle_events(session) ? RTK_OK
                                               : rtk_no_memory(session->engine, "the events");
}

// Runs the next tick if it may. A tick that fails on a guess waits for its real inputs, which may
// well not fail; one that fails on those leaves the engine failed, and ends the log.
static rtk_status run_tick(rtk_rollback *session, bool *ran)
{
    rtk_engine *engine = session->engine;
    uint64_t tick = session->tick, complete = count_complete(session);
    *ran = false;
    // Without room for the inputs that are due, running on would lengthen their delay.
    if (engine->world.stopped || tick + session->input_delay + 1 >= rtk_rollback_horizon(session) ||
        tick >= complete + session->max_prediction ||
        (tick >= complete && tick == session->failed_guess)) {
        return RTK_OK;
    }
    rtk_frame *frame = rtk_rollback_frame(session, tick);
    rtk_status status = try_tick(session, frame);
    *ran = session->tick > tick;
    if (*ran) {
        return RTK_OK;
    }
    bool is_own_fault = engine->failed && status != RTK_ERR_OUT_OF_MEMORY;
    if (is_own_fault && tick < complete) {
        char cause[RTK_MESSAGE_SIZE];
        memcpy(cause, engine->message, sizeof cause);
        confirm(session);
        rtk_recorder_follow(engine, tick + 1);
        return rtk_fail(engine, status, "%s", cause);
    }
    RTK_TRY(rtk_snapshot_restore(frame->snapshot, engine));
    if (is_own_fault) {
        session->failed_guess = tick;
        return RTK_OK;
    }
    return status;
}

static rtk_status repeat_wrong_ticks(rtk_rollback *session)
{
    if (session->first_wrong == NEVER) {
        return RTK_OK;
    }
    uint64_t end = session->tick;
    const rtk_frame *frame = rtk_rollback_frame(session, session->first_wrong);
    RTK_TRY(rtk_snapshot_restore(frame->snapshot, session->engine));
    session->tick = session->first_wrong;
    session->first_wrong = session->failed_guess = NEVER;
    session->info.rollbacks++;
    for (bool ran = true; ran && session->tick < end; session->info.repeated_ticks += ran) {
        RTK_TRY(run_tick(session, &ran));
    }
    return RTK_OK;
}

static rtk_status check_untouched(rtk_rollback *session)
{
    rtk_engine *engine = session->engine;
    const rtk_rollback_info *info = &session->info;
    if (info->desynced) {
        return rtk_fail(engine, RTK_ERR_MISMATCH,
                        "desync at tick %" PRIu64 ": our hash is %016" PRIx64 " and player %" PRIu32
                        "'s is %016" PRIx64 "; save the session on both peers, and give the two "
                        "files to `retick diff`",
                        info->desync_tick, info->our_hash, info->desync_player, info->their_hash);
    }
    RTK_TRY(rtk_recorder_hold(engine, info->confirmed_tick));
    const rtk_frame *frame = rtk_rollback_frame(session, session->tick);
    uint64_t hash;
    RTK_TRY(rtk_engine_hash(engine, &hash));
    if (engine->digest != session->digest) {
        RTK_TRY(rtk_snapshot_restore(frame->snapshot, engine));
        return rtk_refuse(engine, "the program was replaced in a rollback session, which peers "
                                  "cannot follow, so that is undone; start a new session with it");
    }
    if (hash != frame->hash) {
        RTK_TRY(rtk_snapshot_restore(frame->snapshot, engine));
        return rtk_refuse(engine, "the world was changed or stepped outside its rollback session, "
                                  "which peers cannot follow, so that is undone; send an input "
                                  "and let a system make the change");
    }
    return RTK_OK;
}

static rtk_status advance(rtk_rollback *session, uint32_t ticks, uint32_t *count)
{
    RTK_TRY(check_untouched(session));
    RTK_TRY(repeat_wrong_ticks(session));
    RTK_TRY(confirm(session));
    for (bool ran = true; ran && *count < ticks; *count += ran) {
        if (!commit_local_inputs(session)) {
            return rtk_no_memory(session->engine, "the inputs");
        }
        RTK_TRY(run_tick(session, &ran));
        RTK_TRY(confirm(session));
    }
    return rtk_rollback_report_events(session) ? RTK_OK
                                               : rtk_no_memory(session->engine, "the events");
}

rtk_status rtk_rollback_advance(rtk_rollback *session, uint32_t ticks, uint32_t *count)
{
    uint32_t unwanted;
    count = count == NULL ? &unwanted : count;
    *count = 0;
    RTK_TRY(rtk_admit(session == NULL ? NULL : session->engine, RTK_DRIVES, "advance a session"));
    session->is_advancing = true;
    rtk_status status = advance(session, ticks, count);
    session->is_advancing = false;
    return status;
}

void rtk_rollback_get_info(const rtk_rollback *session, rtk_rollback_info *info)
{
    if (session == NULL || info == NULL) {
        return;
    }
    *info = session->info;
    info->agreed_ticks = count_agreed(session);
    uint64_t ours = NEVER, theirs = NEVER;
    for (uint32_t player = 0; player < info->players; player++) {
        uint64_t *least = rtk_is_local(session, player) ? &ours : &theirs;
        *least = rtk_least(*least, session->seats[player].known);
    }
    info->lead = theirs == NEVER ? 0 : (int64_t)(ours - theirs);
}

rtk_status rtk_rollback_extract(rtk_rollback *session, uint64_t tick, rtk_engine **copy)
{
    rtk_engine *engine = session->engine;
    rtk_load_def def = rtk_load_def_default();
    RTK_TRY(rtk_checkpoint_encode(engine, NULL, NULL, 0, &def.data_size));
    void *bytes = rtk_allocate(&engine->heap, def.data_size, 1);
    if (bytes == NULL) {
        return rtk_no_memory(engine, "a copy of the world");
    }
    def.data = bytes;
    def.memory_limit = UINT64_MAX;
    def.engine.threads = 1;
    def.engine.allocator = engine->def.allocator;
    rtk_status status = rtk_checkpoint_encode(engine, NULL, bytes, def.data_size, &def.data_size);
    if (status == RTK_OK) {
        status = rtk_checkpoint_load(&def, copy, NULL, engine->message, sizeof engine->message);
    }
    rtk_release(&engine->heap, bytes);
    RTK_TRY(status);
    status = rtk_snapshot_restore(rtk_rollback_frame(session, tick)->snapshot, *copy);
    if (status != RTK_OK) {
        rtk_fail(engine, status, "%s", rtk_engine_error(*copy));
        rtk_engine_destroy(*copy);
    }
    return status;
}

rtk_status rtk_rollback_save(rtk_rollback *session, const rtk_provenance *provenance,
                             const char *path)
{
    RTK_TRY(rtk_admit(session == NULL ? NULL : session->engine, RTK_DRIVES, "save a session"));
    const rtk_rollback_info *info = &session->info;
    rtk_engine *copy;
    RTK_TRY(rtk_rollback_extract(session, info->desynced ? info->desync_tick : info->confirmed_tick,
                                 &copy));
    rtk_status status = rtk_checkpoint_save(copy, provenance, path);
    if (status != RTK_OK) {
        rtk_fail(session->engine, status, "%s", rtk_engine_error(copy));
    }
    rtk_engine_destroy(copy);
    return status;
}
