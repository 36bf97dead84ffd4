// Playing a log on an engine, one record ahead of it.
#include <stdio.h>
#include <string.h>

#include "core/restore.h"
#include "core/types.h"
#include "record/changes.h"
#include "record/command_codec.h"
#include "record/head.h"
#include "record/log_reader.h"
#include "record/replace.h"
#include "record/state_codec.h"

#define TICK_RECORD_SIZE 14u // at the least

struct rtk_player {
    rtk_input input;
    rtk_head *head;
    uint64_t index_offset;
    rtk_engine *own, *engine;
    bool verifies;
    uint64_t first_digest; ///< of the log's first program, by this version's rules
    uint64_t digest;       ///< the same of the program that was played last
    rtk_buffer scratch;

    rtk_player_info info;
    bool is_ahead;   ///< the input's latest record has yet to be played
    bool is_placed;  ///< the input is where the engine is; a seek that fails leaves it elsewhere
    bool at_tick;    ///< nothing has been played since the latest tick
    bool is_playing; ///< a call of its own is in progress, so a callback must not destroy it
    rtk_status stand_in_status;
};

static rtk_status pass_on(rtk_player *self, rtk_status status)
{
    if (status != RTK_OK) {
        snprintf(self->input.message, sizeof self->input.message, "%s", self->engine->message);
    }
    return status;
}

static rtk_status look_ahead(rtk_player *self)
{
    if (!self->is_ahead) {
        RTK_TRY(rtk_input_next(&self->input));
        self->is_ahead = true;
    }
    return RTK_OK;
}

static bool has_same_hash(const rtk_player *self)
{
    return self->head->description.hash_version == RTK_HASH_VERSION;
}

// A host's engine with systems of its own keeps them, whatever the log replaces.
static bool follows_log(const rtk_player *self)
{
    return self->engine->digest == self->digest;
}

static rtk_status check_modules(rtk_player *self)
{
    rtk_module_description module;
    for (uint32_t i = 0; self->verifies && rtk_module_describe(self->engine, i, &module); i++) {
        if (module.code_version != 0 && module.code_version != module.version) {
            return rtk_input_fail(&self->input, RTK_ERR_INVALID_ARGUMENT,
                                  "cannot be verified: it was made with version %" PRIu32
                                  " of the module '%s' (now %" PRIu32 "); verify it with that "
                                  "version, or open it without verifying",
                                  module.version, module.name, module.code_version);
        }
    }
    return RTK_OK;
}

static rtk_status check_playable(rtk_player *self)
{
    rtk_input *input = &self->input;
    const rtk_description *facts = &self->head->description;
    if (!facts->deterministic) {
        rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT, "was made with determinism off");
        RTK_LOG(self->own, RTK_LEVEL_WARN, "replay", "determinism_disabled", input->message,
                rtk_number("seed", facts->identity.seed));
        return RTK_ERR_INVALID_ARGUMENT;
    }
    if (!self->verifies ||
        (facts->arithmetic_version == RTK_ARITHMETIC_VERSION && has_same_hash(self))) {
        return RTK_OK;
    }
    char arithmetic[64] = "", hash[64] = "";
    if (facts->arithmetic_version != RTK_ARITHMETIC_VERSION) {
        snprintf(arithmetic, sizeof arithmetic, " arithmetic version %" PRIu32 " (now %d)",
                 facts->arithmetic_version, RTK_ARITHMETIC_VERSION);
    }
    if (!has_same_hash(self)) {
        snprintf(hash, sizeof hash, "%s hash version %" PRIu32 " (now %d)",
                 arithmetic[0] != '\0' ? " and" : "", facts->hash_version, RTK_HASH_VERSION);
    }
    return rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT,
                          "cannot be verified: it was made with%s%s; verify it with the Retick "
                          "that made it, or open it without verifying",
                          arithmetic, hash);
}

static rtk_status read_end(rtk_player *self)
{
    rtk_input *input = &self->input;
    rtk_description *facts = &self->head->description;
    bool has_room = input->size - input->next >= RTK_END_SIZE;
    input->next = input->size - RTK_END_SIZE;
    rtk_status status =
        has_room ? rtk_input_expect(input, RTK_RECORD_END) : RTK_ERR_MALFORMED_INPUT;
    if (status == RTK_ERR_MALFORMED_INPUT) {
        return rtk_input_fail(input, status,
                              "does not end as a log does: it is unfinished, cut short, oversized "
                              "or damaged; `retick recover` makes a log of its complete ticks");
    }
    RTK_TRY(status);
    rtk_log_end end;
    RTK_TRY(rtk_read_end(input, &end));
    if (end.tick < facts->tick || end.tick - facts->tick > input->size / TICK_RECORD_SIZE) {
        return rtk_input_refuse(
            input, "it claims to reach tick %" PRIu64 ", beyond the file's size", end.tick);
    }
    self->index_offset = end.root;
    facts->last_tick = end.tick;
    facts->last_hash = end.hash;
    facts->keyframe_count = end.keyframe_count;
    facts->command_count = end.command_count;
    facts->tick_failed = end.tick_failed;
    facts->complete = true;
    facts->valid_size = input->size;
    return RTK_OK;
}

static void place(rtk_player *self, uint64_t tick, uint64_t hash)
{
    self->info = (rtk_player_info){.tick = tick, .recorded_hash = hash};
    self->is_ahead = false;
    self->is_placed = self->at_tick = true;
}

static rtk_status open_log(rtk_player *self)
{
    rtk_input *input = &self->input;
    RTK_TRY(rtk_head_begin(input, &self->head));
    const rtk_description *facts = &self->head->description;
    if (!facts->is_log) {
        return rtk_input_fail(input, RTK_ERR_MALFORMED_INPUT,
                              "is a checkpoint, not a log; load it, or resume from it");
    }
    RTK_TRY(rtk_head_decode(input, self->head, &self->own));
    self->engine = self->own;
    self->digest = self->first_digest = self->own->digest;
    RTK_TRY(check_playable(self));
    RTK_TRY(check_modules(self));
    uint64_t first_record = input->next;
    RTK_TRY(read_end(self));
    input->next = first_record;
    place(self, facts->tick, facts->hash);
    return RTK_OK;
}

rtk_status rtk_player_create(const rtk_load_def *def, bool verify, rtk_player **out, char *message,
                             size_t message_size)
{
    rtk_input input;
    rtk_status status = rtk_input_open(&input, def);
    rtk_player *self = NULL;
    if (status == RTK_OK && out == NULL) {
        status = rtk_input_fail(&input, RTK_ERR_INVALID_ARGUMENT, "has no place for its player");
    } else if (status == RTK_OK &&
               (self = rtk_allocate_zeroed(&input.heap, 1, sizeof *self)) == NULL) {
        status = rtk_input_no_memory(&input, "a player");
    }
    if (out != NULL) {
        *out = NULL;
    }
    if (self == NULL) {
        rtk_input_close(&input);
        return rtk_input_report(&input, status, message, message_size);
    }
    self->input = input;
    self->verifies = verify;
    status = rtk_input_report(&self->input, open_log(self), message, message_size);
    if (status == RTK_OK) {
        *out = self;
    } else {
        rtk_player_destroy(self);
    }
    return status;
}

void rtk_player_destroy(rtk_player *self)
{
    if (self != NULL && !self->is_playing &&
        (self->own == NULL || self->own->phase == RTK_PHASE_IDLE)) {
        rtk_heap heap = self->input.heap;
        rtk_engine_destroy(self->own);
        rtk_head_hand_over(self->head, RTK_OK, NULL);
        rtk_buffer_release(&heap, &self->scratch);
        rtk_input_close(&self->input);
        rtk_release(&heap, self);
    }
}

const char *rtk_player_error(const rtk_player *self)
{
    return self == NULL ? "the player is null; pass one from rtk_player_create()"
                        : self->input.message;
}

const rtk_description *rtk_player_describe(const rtk_player *self)
{
    return self == NULL ? NULL : &self->head->description;
}

rtk_engine *rtk_player_engine(const rtk_player *self)
{
    return self == NULL ? NULL : self->engine;
}

void rtk_player_get_info(const rtk_player *self, rtk_player_info *info)
{
    if (self != NULL && info != NULL) {
        *info = self->info;
    }
}

// A few bytes can ask for any number of rows, and a host's engine is under no limit of ours.
static bool fits_limit(const rtk_player *self, const rtk_command *command)
{
    uint64_t row_size = sizeof(uint64_t);
    for (uint32_t i = 0; i < command->type_count; i++) {
        const rtk_type_info *info = &self->engine->schema.types[command->types[i]];
        for (uint32_t j = 0; j < info->field_count; j++) {
            row_size += rtk_field_size(&info->fields[j]);
        }
    }
    return (command->kind != RTK_SPAWN && command->kind != RTK_FEED) ||
           command->count <= self->input.limit->most / row_size;
}

static rtk_status play_command(rtk_player *self)
{
    rtk_input *input = &self->input;
    rtk_engine *engine = self->engine;
    rtk_command command;
    rtk_status status =
        rtk_command_decode(rtk_input_reread(input), engine, &input->heap, &self->scratch, &command);
    RTK_TRY(rtk_input_blame(input, status, input->body.cause));
    RTK_TRY(rtk_input_check(input));
    if (!fits_limit(self, &command)) {
        char cause[64];
        snprintf(cause, sizeof cause, "a command adds %zu rows", command.count);
        return rtk_input_too_large(input, cause);
    }
    self->at_tick = false;
    status = rtk_world_submit(engine, &command);
    if (status == RTK_OK || status == RTK_ERR_OUT_OF_MEMORY ||
        (self->verifies && !self->info.mismatched)) {
        return rtk_input_blame(input, status, engine->message);
    }
    return rtk_input_fail(input, status,
                          "has a command after tick %" PRIu64 " that this run cannot apply: %s",
                          self->info.tick, engine->message);
}

// Plays up to the record that begins a tick, or the log's end.
static rtk_status play_commands(rtk_player *self)
{
    rtk_input *input = &self->input;
    for (;; self->is_ahead = false) {
        RTK_TRY(look_ahead(self));
        switch (input->kind) {
        case RTK_RECORD_COMMAND:
            RTK_TRY(play_command(self));
            break;
        case RTK_RECORD_REPLACEMENT:
            self->at_tick = false;
            if (follows_log(self)) {
                RTK_TRY(rtk_replacement_play(input, self->engine));
                self->digest = self->engine->digest;
            }
            break;
        case RTK_RECORD_PROGRAM:
        case RTK_RECORD_STATE:
            self->is_placed = false;
            RTK_TRY(rtk_skip_keyframe(input, self->info.tick, self->info.recorded_hash));
            self->is_placed = true;
            break;
        case RTK_RECORD_INDEX:
            break;
        case RTK_RECORD_CHANGE:
        case RTK_RECORD_TICK:
        case RTK_RECORD_FAILURE:
        case RTK_RECORD_END:
            return RTK_OK;
        default:
            return rtk_input_misplaced(input);
        }
    }
}

// Passes over the changes of the systems before `position`, and applies those of that one.
static rtk_status play_changes(rtk_player *self, uint32_t position)
{
    rtk_input *input = &self->input;
    for (;; self->is_ahead = false) {
        RTK_TRY(look_ahead(self));
        if (input->kind != RTK_RECORD_CHANGE) {
            return RTK_OK;
        }
        rtk_change change;
        RTK_TRY(rtk_change_decode(input, &change));
        if (change.position > position) {
            return RTK_OK;
        }
        if (change.position == position) {
            RTK_TRY(rtk_change_apply(input, &change, self->engine));
        }
    }
}

static rtk_status stand_in(void *user, rtk_engine *engine)
{
    rtk_player *self = user;
    uint32_t failed = RTK_NONE;
    rtk_status failure = RTK_OK, status = play_changes(self, engine->running->position);
    if (status == RTK_OK && self->input.kind == RTK_RECORD_FAILURE) {
        status = rtk_read_failure(&self->input, &failed, &failure);
    }
    self->stand_in_status = status;
    return status == RTK_OK && failed == engine->running->position ? failure : status;
}

static rtk_status run_tick(rtk_player *self, bool continues, uint64_t *ran)
{
    rtk_engine *engine = self->engine;
    rtk_step_def def = rtk_step_def_default();
    def.continues = continues;
    // Changes name their system by its place in the recorded schedule.
    engine->tape.stand_in = follows_log(self) ? stand_in : NULL;
    engine->tape.player = self;
    self->at_tick = false;
    self->stand_in_status = RTK_OK;
    rtk_status status = rtk_engine_step(engine, &def, ran);
    engine->tape.stand_in = NULL;
    RTK_TRY(self->stand_in_status);
    if (status == RTK_ERR_OUT_OF_MEMORY && self->input.limit->reached) {
        return rtk_input_too_large(&self->input, engine->message);
    }
    if (status == RTK_OK && *ran == 0 && engine->world.stopped) {
        return rtk_input_fail(&self->input, RTK_ERR_MISMATCH,
                              "goes on after tick %" PRIu64 ", where this run has stopped",
                              self->info.tick);
    }
    return pass_on(self, status);
}

static rtk_status compare(rtk_player *self, uint64_t hash)
{
    rtk_player_info *info = &self->info;
    if (hash == info->recorded_hash) {
        return RTK_OK;
    }
    if (!info->mismatched) {
        info->mismatched = true;
        info->mismatch_tick = info->tick;
        info->expected_hash = info->recorded_hash;
        info->actual_hash = hash;
    }
    return rtk_input_fail(&self->input, RTK_ERR_MISMATCH,
                          "has the hash %016" PRIx64 " at tick %" PRIu64
                          ", and this run has %016" PRIx64,
                          info->recorded_hash, info->tick, hash);
}

static rtk_status finish(rtk_player *self)
{
    const rtk_description *facts = &self->head->description;
    if (self->info.tick != facts->last_tick || self->info.recorded_hash != facts->last_hash ||
        (self->input.kind == RTK_RECORD_FAILURE) != facts->tick_failed) {
        return rtk_input_refuse(&self->input, "the ticks stop here, and the log's end disagrees");
    }
    self->info.finished = true;
    return RTK_OK;
}

// Reads the end of the tick that the engine has just run, or has failed in.
static rtk_status close_tick(rtk_player *self)
{
    rtk_input *input = &self->input;
    RTK_TRY(play_changes(self, RTK_NONE));
    if (input->kind == RTK_RECORD_FAILURE) {
        return finish(self);
    }
    if (input->kind != RTK_RECORD_TICK || self->info.tick == self->head->description.last_tick) {
        return rtk_input_misplaced(input);
    }
    uint64_t hash;
    RTK_TRY(rtk_read_tick(input, &hash));
    if (!self->engine->failed) {
        self->info.tick++;
        self->info.recorded_hash = hash;
        self->is_ahead = false;
        self->at_tick = true;
    }
    return RTK_OK;
}

// Leaves `info.tick` as it was if the log is finished or the engine was interrupted.
static rtk_status play_tick(rtk_player *self, bool continues, uint64_t *hash)
{
    RTK_TRY(play_commands(self));
    if (self->input.kind == RTK_RECORD_END) {
        return finish(self);
    }
    uint64_t ran = 0, before = self->info.tick;
    rtk_status status = run_tick(self, continues, &ran);
    if (ran > 0 || (self->engine->failed && self->stand_in_status == RTK_OK)) {
        RTK_TRY(close_tick(self));
    }
    if (self->info.tick == before || (hash == NULL && !self->verifies)) {
        return status;
    }
    uint64_t unwanted;
    hash = hash == NULL ? &unwanted : hash;
    RTK_TRY(pass_on(self, rtk_engine_hash(self->engine, hash)));
    rtk_status compared = self->verifies ? compare(self, *hash) : RTK_OK;
    return compared != RTK_OK ? compared : status;
}

rtk_status rtk_player_step(rtk_player *self, uint64_t ticks, uint64_t *hashes, uint64_t *ran)
{
    uint64_t unwanted;
    ran = ran == NULL ? &unwanted : ran;
    *ran = 0;
    if (self == NULL || self->info.finished) {
        return self == NULL ? RTK_ERR_INVALID_ARGUMENT : RTK_OK;
    }
    RTK_TRY(pass_on(self, rtk_admit(self->engine, RTK_DRIVES, "play")));
    RTK_TRY(check_modules(self));
    if (!self->is_placed || self->engine->world.tick != self->info.tick) {
        return rtk_input_fail(&self->input, RTK_ERR_INVALID_ARGUMENT,
                              "cannot be played on: its engine was moved from outside, or a call "
                              "failed; seek first");
    }
    rtk_status status = RTK_OK;
    for (bool goes_on = true; status == RTK_OK && goes_on && *ran < ticks;) {
        uint64_t before = self->info.tick;
        self->is_playing = true;
        status = play_tick(self, *ran > 0, hashes == NULL ? NULL : hashes + *ran);
        self->is_playing = false;
        *ran += self->info.tick != before;
        goes_on = self->info.tick != before && !self->engine->tape.interrupted;
    }
    return status;
}

// Goes from a keyframe's first record to its state, and gives the engine its program.
static rtk_status load_program(rtk_player *self)
{
    rtk_input *input = &self->input;
    rtk_engine *engine = self->engine;
    bool is_first = input->kind == RTK_RECORD_STATE;
    uint64_t state = is_first ? input->offset : input->next;
    if ((follows_log(self) || engine == self->own) &&
        !(is_first && engine->digest == self->first_digest)) {
        input->next = is_first ? self->head->program_offset : input->offset;
        RTK_TRY(rtk_input_expect(input, RTK_RECORD_PROGRAM));
        RTK_TRY(rtk_program_read(input, engine));
        self->digest = engine->digest;
    } else if (is_first && engine->digest == self->first_digest) {
        self->digest = self->first_digest;
    }
    input->next = state;
    return rtk_input_expect(input, RTK_RECORD_STATE);
}

// Loads the keyframe whose first record the input has just read.
static rtk_status load_keyframe(rtk_player *self, uint64_t tick)
{
    RTK_TRY(pass_on(self, rtk_restore_admit(self->engine, tick)));
    RTK_TRY(load_program(self));
    rtk_state_head state;
    RTK_TRY(rtk_state_read_head(&self->input, &state));
    if (state.tick != tick || tick < self->head->description.tick) {
        return rtk_input_refuse(&self->input, "the index has it at tick %" PRIu64, tick);
    }
    RTK_TRY(rtk_state_load(&self->input, &state, has_same_hash(self), self->engine));
    place(self, tick, state.hash);
    return RTK_OK;
}

static bool is_as_recorded(rtk_player *self)
{
    uint64_t hash;
    return self->is_placed && self->at_tick && !self->info.finished && !self->info.mismatched &&
           (follows_log(self) || self->engine != self->own) && !self->engine->failed &&
           rtk_engine_hash(self->engine, &hash) == RTK_OK && hash == self->info.recorded_hash;
}

rtk_status rtk_player_seek(rtk_player *self, uint64_t tick)
{
    if (self == NULL) {
        return RTK_ERR_INVALID_ARGUMENT;
    }
    rtk_input *input = &self->input;
    const rtk_description *facts = &self->head->description;
    RTK_TRY(pass_on(self, rtk_admit(self->engine, RTK_RECOVERS, "seek")));
    if (tick < facts->tick || tick > facts->last_tick) {
        return rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT,
                              "has no tick %" PRIu64 "; seek to one from %" PRIu64 " to %" PRIu64,
                              tick, facts->tick, facts->last_tick);
    }
    bool can_go_on = self->info.tick <= tick && is_as_recorded(self);
    uint64_t present = self->is_ahead ? input->offset : input->next, keyframe = 0;
    self->is_placed = false;
    RTK_TRY(rtk_find_keyframe(input, self->index_offset, tick, &keyframe));
    if (can_go_on && keyframe <= self->info.tick) {
        input->next = present;
        place(self, self->info.tick, self->info.recorded_hash);
    } else {
        RTK_TRY(load_keyframe(self, keyframe));
    }
    RTK_TRY(rtk_player_step(self, tick - self->info.tick, NULL, NULL));
    return self->info.tick == tick
               ? RTK_OK
               : rtk_input_fail(input, RTK_ERR_INVALID_ARGUMENT,
                                "was interrupted at tick %" PRIu64 "; seek again", self->info.tick);
}

static rtk_status check_identity(rtk_player *self, rtk_engine *engine)
{
    rtk_identity ours, theirs;
    if (rtk_engine_identify(self->own, &ours) != RTK_OK) {
        ours = self->head->description.identity;
    }
    rtk_engine_identify(engine, &theirs);
    static const char *const words[] = {"seed", "tick rate", "schema", "math", "config"};
    const rtk_log_field parts[] = {
        {"seed", NULL, RTK_BOOL, ours.seed != theirs.seed},
        {"tick_rate", NULL, RTK_BOOL, ours.tick_rate_hz != theirs.tick_rate_hz},
        {"component_schema", NULL, RTK_BOOL, ours.schema != theirs.schema},
        {"math_backend", NULL, RTK_BOOL, ours.math != theirs.math},
        {"config", NULL, RTK_BOOL, ours.config != theirs.config}};
    char names[64] = "";
    for (size_t i = 0; i < RTK_COUNT(parts); i++) {
        if (parts[i].bits) {
            strcat(strcat(names, names[0] == '\0' ? "" : ", "), words[i]);
        }
    }
    if (names[0] == '\0') {
        return RTK_OK;
    }
    rtk_input_fail(&self->input, RTK_ERR_INVALID_ARGUMENT,
                   "cannot belong to this model, which differs in: %s; give the model and the "
                   "settings that it was recorded with",
                   names);
    rtk_log(engine, RTK_LEVEL_WARN, "replay", "identity_mismatch", self->input.message, parts,
            RTK_COUNT(parts));
    return RTK_ERR_INVALID_ARGUMENT;
}

static rtk_status take_over(rtk_player *self, rtk_engine *engine)
{
    RTK_TRY(pass_on(self, rtk_admit(engine, RTK_RECOVERS, "play a log")));
    if (!engine->def.deterministic) {
        rtk_refuse(engine,
                   "cannot play a log with determinism off; set determinism.enabled to true");
        return pass_on(self, RTK_REFUSED(engine, "replay", "determinism_disabled",
                                         rtk_number("seed", engine->def.seed)));
    }
    RTK_TRY(check_identity(self, engine));
    RTK_TRY(pass_on(self, rtk_program_seal(engine)));
    self->is_placed = false;
    self->digest = self->first_digest;
    self->input.next = self->head->state_offset;
    RTK_TRY(rtk_input_expect(&self->input, RTK_RECORD_STATE));
    return load_keyframe(self, self->head->description.tick);
}

rtk_status rtk_player_drive(rtk_player *self, rtk_engine *engine)
{
    if (self == NULL) {
        return RTK_ERR_INVALID_ARGUMENT;
    }
    if (engine == NULL || self->engine->phase != RTK_PHASE_IDLE) {
        return rtk_input_fail(&self->input, RTK_ERR_INVALID_ARGUMENT,
                              "cannot be played on a null engine, or move while it plays");
    }
    rtk_engine *previous = self->engine;
    self->engine = engine;
    rtk_status status = take_over(self, engine);
    self->engine = status == RTK_OK ? engine : previous;
    return status;
}
