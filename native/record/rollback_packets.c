// What the peers of a rollback session send one another. docs/rollback.md defines it.
#include <string.h>

#include "core/commands.h"
#include "core/xxh3.h"
#include "record/command_codec.h"
#include "record/rollback.h"

#define CHECKSUM_SIZE 9
#define MAX_FRAMES 2048
// Far beyond any real tick, and far enough below 2^64 that sums of ticks cannot wrap.
#define MAX_TICK (UINT64_C(1) << 56)
#define ENVELOPE_ITEMS 7

typedef enum message_kind {
    PACKET,
    INVITATION
} message_kind;

typedef struct envelope {
    uint64_t game, senders;
    uint32_t players;
} envelope;

static void begin(rtk_rollback *session, message_kind kind, uint32_t items, uint64_t senders)
{
    rtk_msg_writer *writer = &session->outgoing;
    writer->size = 0;
    writer->failed = false;
    rtk_msg_put_array(writer, ENVELOPE_ITEMS + items);
    rtk_msg_put_uint(writer, RTK_PACKET_VERSION);
    rtk_msg_put_uint(writer, kind);
    rtk_msg_put_wide(writer, session->digest);
    rtk_msg_put_uint(writer, session->game);
    rtk_msg_put_uint(writer, session->info.players);
    rtk_msg_put_uint(writer, senders);
}

static rtk_status end(rtk_rollback *session, const void **bytes, size_t *size)
{
    rtk_msg_writer *writer = &session->outgoing;
    if (!writer->failed) {
        rtk_msg_put_wide(writer, rtk_xxh3(RTK_ISA_BASELINE, writer->bytes.data, writer->size));
    }
    if (writer->failed) {
        return rtk_no_memory(session->engine, "a packet");
    }
    *bytes = writer->bytes.data;
    *size = writer->size;
    return RTK_OK;
}

static void put_inputs(rtk_rollback *session, uint32_t player, uint64_t first, uint64_t end_tick)
{
    rtk_msg_writer *writer = &session->outgoing;
    rtk_msg_put_uint(writer, first);
    rtk_msg_put_array(writer, first < end_tick ? (uint32_t)(end_tick - first) : 0);
    for (uint64_t tick = first; tick < end_tick; tick++) {
        const rtk_msg_writer *inputs = &rtk_rollback_frame(session, tick)->inputs[player];
        rtk_msg_put_bytes(writer, inputs->bytes.data, inputs->size);
    }
}

static rtk_status admit(rtk_rollback *session, const char *action, bool has_pointers)
{
    // A failed engine still exchanges packets, so that its peers reach the same failure.
    RTK_TRY(rtk_admit(session == NULL ? NULL : session->engine, RTK_RECOVERS, action));
    return has_pointers ? RTK_OK
                        : rtk_refuse(session->engine, "cannot %s with a null pointer", action);
}

rtk_status rtk_rollback_packet(rtk_rollback *session, const void **bytes, size_t *size)
{
    RTK_TRY(admit(session, "make a packet", bytes != NULL && size != NULL));
    rtk_msg_writer *writer = &session->outgoing;
    begin(session, PACKET, 3, session->info.local_players);
    rtk_msg_put_array(writer, session->info.players);
    for (uint32_t player = 0; player < session->info.players; player++) {
        const rtk_seat *seat = &session->seats[player];
        rtk_msg_put_array(writer, 4);
        put_inputs(session, player, rtk_rollback_first_unsent(session, player),
                   rtk_least(seat->known, seat->sends_until));
        rtk_msg_put_uint(writer, seat->known);
        rtk_msg_put_uint(writer, seat->agreed);
    }
    uint64_t first = rtk_rollback_first_uncompared(session);
    rtk_msg_put_uint(writer, first);
    rtk_msg_put_array(writer, (uint32_t)(session->info.confirmed_tick + 1 - first));
    for (uint64_t tick = first; tick <= session->info.confirmed_tick; tick++) {
        rtk_msg_put_wide(writer, rtk_rollback_frame(session, tick)->hash);
    }
    return end(session, bytes, size);
}

static rtk_status refuse_malformed(rtk_engine *engine, const char *cause)
{
    return rtk_fail(engine, RTK_ERR_MALFORMED_INPUT,
                    "the peer's message is damaged (%s); drop it, or have it sent again", cause);
}

// Checks all that comes before the body, and leaves the reader there.
static rtk_status open_message(rtk_engine *engine, rtk_msg_reader *reader, const uint8_t *bytes,
                               size_t size, message_kind kind, envelope *head)
{
    if (size <= CHECKSUM_SIZE) {
        return refuse_malformed(engine, "it is too short");
    }
    size -= CHECKSUM_SIZE;
    rtk_msg_open(reader, bytes + size, CHECKSUM_SIZE);
    if (rtk_msg_get_uint(reader, UINT64_MAX) != rtk_xxh3(RTK_ISA_BASELINE, bytes, size) ||
        !rtk_msg_close(reader)) {
        return refuse_malformed(engine, "its checksum is wrong");
    }
    rtk_msg_open(reader, bytes, size);
    rtk_msg_get_array(reader, UINT32_MAX);
    uint64_t version = rtk_msg_get_uint(reader, UINT64_MAX);
    if (!reader->failed && version != RTK_PACKET_VERSION) {
        return rtk_refuse(engine,
                          "the peer speaks version %" PRIu64 " of the packet format and we speak "
                          "%d; run the same release on both",
                          version, RTK_PACKET_VERSION);
    }
    bool is_other_kind = rtk_msg_get_uint(reader, INVITATION) != kind;
    uint64_t theirs = rtk_msg_get_uint(reader, UINT64_MAX), ours;
    head->game = rtk_msg_get_uint(reader, UINT64_MAX);
    head->players = (uint32_t)rtk_msg_get_uint(reader, RTK_MAX_PLAYERS);
    head->senders = rtk_msg_get_uint(reader, UINT64_MAX);
    if (reader->failed) {
        return refuse_malformed(engine, reader->cause);
    }
    if (is_other_kind) {
        return rtk_refuse(engine, "an invitation and a packet were mixed up; join with the first, "
                                  "and receive the second");
    }
    RTK_TRY(rtk_program_digest(engine, &ours));
    if (theirs != ours) {
        return rtk_refuse(engine,
                          "the peer runs program %016" PRIx64 " and we run %016" PRIx64
                          "; give both the same model and settings",
                          theirs, ours);
    }
    return RTK_OK;
}

static rtk_status check_inputs(rtk_rollback *session, uint32_t player, const uint8_t *bytes,
                               size_t size)
{
    rtk_engine *engine = session->engine;
    rtk_msg_reader reader;
    rtk_msg_open(&reader, bytes, size);
    for (size_t rows = 0; reader.at < reader.end;) {
        rtk_command command;
        rtk_status status =
            rtk_command_decode(&reader, engine, &engine->heap, &session->command, &command);
        if (status != RTK_OK) {
            return rtk_fail(engine, status, "%s", reader.cause);
        }
        if (command.player != player || size > RTK_MAX_TICK_BYTES ||
            command.count > RTK_MAX_TICK_INPUTS - rows) {
            return rtk_refuse(engine, "player %" PRIu32 " has another's inputs, or too many",
                              player);
        }
        RTK_TRY(rtk_commands_prepare_feeds(engine, &command, 1));
        rows += command.count;
    }
    return RTK_OK;
}

// Checks a player's inputs, or if `applies`, takes those that come next and fit. The rest are as
// good as lost, and will be sent again.
static void get_inputs(rtk_rollback *session, rtk_msg_reader *reader, uint32_t player, bool applies)
{
    uint64_t tick = rtk_msg_get_uint(reader, MAX_TICK);
    uint64_t horizon = rtk_rollback_horizon(session);
    for (uint32_t left = rtk_msg_get_array(reader, MAX_FRAMES); left > 0; left--, tick++) {
        size_t size;
        const uint8_t *bytes = rtk_msg_get_bytes(reader, &size);
        if (!applies && size > 0 && tick >= session->seats[player].known) {
            rtk_status status = check_inputs(session, player, bytes, size);
            if (status != RTK_OK) {
                session->out_of_memory = status == RTK_ERR_OUT_OF_MEMORY;
                rtk_msg_refuse(reader, "%.200s", session->engine->message);
            }
        } else if (applies && tick == session->seats[player].known && tick < horizon) {
            rtk_rollback_learn(session, player, bytes, size);
        }
    }
}

static rtk_status refuse_body(rtk_rollback *session, const rtk_msg_reader *reader)
{
    bool out_of_memory = session->out_of_memory;
    session->out_of_memory = false;
    return out_of_memory ? rtk_no_memory(session->engine, "the peer's inputs")
                         : refuse_malformed(session->engine, reader->cause);
}

static void raise_to(uint64_t *count, uint64_t value)
{
    *count = *count > value ? *count : value;
}

static void compare_hash(rtk_rollback *session, uint32_t player, uint64_t tick, uint64_t theirs)
{
    rtk_rollback_info *info = &session->info;
    if (tick != session->seats[player].agreed || tick > info->confirmed_tick) {
        return;
    }
    uint64_t ours = rtk_rollback_frame(session, tick)->hash;
    if (ours == theirs) {
        session->seats[player].agreed++;
    } else if (!info->desynced || tick < info->desync_tick) {
        info->desynced = true;
        info->desync_tick = tick;
        info->desync_player = player;
        info->our_hash = ours;
        info->their_hash = theirs;
    }
}

#define FOR_EACH_SENDER(sender, senders)                                                           \
    for (uint32_t sender = 0; sender < session->info.players; sender++)                            \
        if ((senders) >> sender & 1)

// No peer of this session holds inputs that we have yet to give, or lacks those before the start.
static bool can_hold(const rtk_rollback *session, uint32_t player, uint64_t held)
{
    return (held <= session->seats[player].known || !rtk_is_local(session, player)) &&
           (held >= session->first_tick || session->joined_late);
}

// With no senders it only checks.
static bool read_packet(rtk_rollback *session, rtk_msg_reader *reader, uint64_t senders,
                        bool *is_foreign)
{
    uint64_t confirmed = session->info.confirmed_tick;
    rtk_msg_expect_array(reader, session->info.players);
    for (uint32_t player = 0; player < session->info.players; player++) {
        rtk_msg_expect_array(reader, 4);
        bool local = rtk_is_local(session, player);
        get_inputs(session, reader, player, senders != 0 && !local);
        uint64_t held = rtk_msg_get_uint(reader, MAX_TICK);
        *is_foreign = *is_foreign || !can_hold(session, player, held);
        held = rtk_least(held, session->seats[player].known);
        uint64_t agreed = rtk_least(rtk_msg_get_uint(reader, MAX_TICK), confirmed + 1);
        FOR_EACH_SENDER(sender, senders)
        {
            raise_to(&session->seats[sender].holds[player], held);
            raise_to(&session->seats[sender].has_agreed, local ? agreed : 0);
        }
    }
    uint64_t tick = rtk_msg_get_uint(reader, MAX_TICK);
    FOR_EACH_SENDER(sender, senders)
    {
        // A peer that joined late has no earlier hashes.
        raise_to(&session->seats[sender].agreed, rtk_least(tick, confirmed + 1));
    }
    for (uint32_t left = rtk_msg_get_array(reader, MAX_FRAMES); left > 0; left--, tick++) {
        uint64_t hash = rtk_msg_get_uint(reader, UINT64_MAX);
        FOR_EACH_SENDER(sender, senders)
        {
            compare_hash(session, sender, tick, hash);
        }
    }
    return rtk_msg_close(reader);
}

rtk_status rtk_rollback_receive(rtk_rollback *session, const void *bytes, size_t size)
{
    RTK_TRY(admit(session, "receive a packet", bytes != NULL || size == 0));
    rtk_engine *engine = session->engine;
    rtk_msg_reader reader;
    envelope head;
    RTK_TRY(open_message(engine, &reader, bytes, size, PACKET, &head));
    if (head.game != session->game) {
        return rtk_refuse(engine,
                          "the packet is of game %" PRIu64 " and we play game %" PRIu64
                          "; drop it, or give all peers the same `game`",
                          head.game, session->game);
    }
    if (head.players != session->info.players) {
        return rtk_refuse(engine,
                          "the peer's session has %" PRIu32 " players and ours has %" PRIu32
                          "; give both the same number",
                          head.players, session->info.players);
    }
    // A packet from before a hand-over names the player that we have now.
    uint64_t senders = head.senders & ~session->info.local_players;
    if (senders == 0) {
        return rtk_refuse(engine, "the packet comes from our own players; give each peer its own, "
                                  "and send no peer its own packets");
    }
    rtk_msg_reader trial = reader;
    bool is_foreign = false;
    if (!read_packet(session, &trial, 0, &is_foreign)) {
        return refuse_body(session, &trial);
    }
    if (is_foreign) {
        return rtk_refuse(engine,
                          "the packet is of another game, or of a peer that did not start at tick "
                          "%" PRIu64 "; drop it, or start all peers from the same state",
                          session->first_tick);
    }
    read_packet(session, &reader, senders, &is_foreign);
    return RTK_OK;
}

static rtk_status put_confirmed_state(rtk_rollback *session)
{
    rtk_engine *copy;
    RTK_TRY(rtk_rollback_extract(session, session->info.confirmed_tick, &copy));
    size_t size;
    rtk_status status = rtk_checkpoint_encode(copy, NULL, NULL, 0, &size);
    uint8_t *room = status == RTK_OK ? rtk_msg_put_bytes(&session->outgoing, NULL, size) : NULL;
    if (room != NULL) {
        status = rtk_checkpoint_encode(copy, NULL, room, size, &size);
    }
    if (status != RTK_OK) {
        rtk_fail(session->engine, status, "%s", rtk_engine_error(copy));
    }
    rtk_engine_destroy(copy);
    return status;
}

rtk_status rtk_rollback_invite(rtk_rollback *session, uint32_t player, const void **bytes,
                               size_t *size)
{
    RTK_TRY(admit(session, "invite a peer", bytes != NULL && size != NULL));
    rtk_rollback_info *info = &session->info;
    uint64_t bit = player < info->players ? UINT64_C(1) << player : 0;
    if (!(info->local_players & bit) || info->local_players == bit) {
        return rtk_refuse(session->engine,
                          "player %" PRIu32 " is not ours to hand over; start the session with "
                          "the absent players as local ones, beside one of our own",
                          player);
    }
    rtk_msg_writer *writer = &session->outgoing;
    begin(session, INVITATION, 4, bit);
    rtk_msg_put_uint(writer, session->frame_count);
    rtk_msg_put_uint(writer, info->confirmed_tick);
    rtk_msg_put_array(writer, info->players);
    for (uint32_t each = 0; each < info->players; each++) {
        rtk_msg_put_array(writer, 2);
        put_inputs(session, each, info->confirmed_tick, session->seats[each].known);
    }
    RTK_TRY(put_confirmed_state(session));
    RTK_TRY(end(session, bytes, size));

    rtk_seat *seat = &session->seats[player];
    info->local_players &= ~bit;
    seat->sends_until = seat->known;
    seat->agreed = seat->has_agreed = info->confirmed_tick;
    for (uint32_t each = 0; each < info->players; each++) {
        seat->holds[each] = session->seats[each].known;
    }
    return RTK_OK;
}

static rtk_status take_state(rtk_rollback *session, const void *bytes, size_t size)
{
    rtk_engine *engine = session->engine, *copy;
    rtk_load_def def = rtk_load_def_default();
    def.data = bytes;
    def.data_size = size;
    def.engine.threads = 1;
    def.engine.allocator = engine->def.allocator;
    RTK_TRY(rtk_checkpoint_load(&def, &copy, NULL, engine->message, sizeof engine->message));
    rtk_status status = copy->digest == engine->digest && copy->world.tick == session->tick
                            ? rtk_engine_copy_state(engine, copy)
                            : refuse_malformed(engine, "its state is not the one that it names");
    rtk_engine_destroy(copy);
    return status;
}

rtk_status rtk_rollback_join(rtk_rollback *session, const void *bytes, size_t size)
{
    rtk_engine *engine = session->engine;
    rtk_msg_reader reader;
    envelope invited;
    RTK_TRY(open_message(engine, &reader, bytes, size, INVITATION, &invited));
    uint32_t players = invited.players;
    session->game = invited.game;
    uint32_t frame_count = (uint32_t)rtk_msg_get_uint(&reader, MAX_FRAMES);
    RTK_TRY(rtk_rollback_start(session, players, invited.senders,
                               rtk_msg_get_uint(&reader, MAX_TICK), frame_count));
    session->joined_late = true;
    rtk_msg_expect_array(&reader, players);
    for (uint32_t player = 0; player < players && !reader.failed; player++) {
        rtk_msg_expect_array(&reader, 2);
        rtk_msg_reader again = reader;
        get_inputs(session, &reader, player, false);
        if (reader.failed) {
            break;
        }
        rtk_msg_reader head = again;
        uint64_t end_tick = rtk_msg_get_uint(&head, MAX_TICK);
        end_tick += rtk_msg_get_array(&head, MAX_FRAMES);
        get_inputs(session, &again, player, true);
        if (session->seats[player].known != end_tick) {
            return rtk_no_memory(engine, "the invitation's inputs");
        }
        // The peer that invited us goes on sending the inputs that it gave for our player.
        for (uint32_t other = 0; other < players; other++) {
            session->seats[other].holds[player] = end_tick;
        }
    }
    size_t state_size;
    const void *state = rtk_msg_get_bytes(&reader, &state_size);
    return rtk_msg_close(&reader) ? take_state(session, state, state_size)
                                  : refuse_body(session, &reader);
}
