// A rollback session's insides. It keeps a ring of frames, from the oldest tick that this peer or
// another may still need.
#ifndef RTK_RECORD_ROLLBACK_H
#define RTK_RECORD_ROLLBACK_H

#include "core/engine.h"
#include "record/msgpack.h"

/// Limits on one player's inputs for one tick, which bound what a packet can make a peer do.
#define RTK_MAX_TICK_INPUTS 4096u
#define RTK_MAX_TICK_BYTES 65536u

/// The state at a tick count, and the tick that starts from it.
typedef struct rtk_frame {
    uint64_t tick;
    uint64_t hash;
    rtk_snapshot *snapshot; ///< null once every peer has agreed on a later state
    rtk_msg_writer *inputs; ///< by player: encoded commands, or beyond those known, the guess
    rtk_buffer events;      ///< every event that any run of the tick has made
    size_t event_words;
} rtk_frame;

/// A count of ticks here is also the first tick that it leaves out.
typedef struct rtk_seat {
    uint64_t known;       ///< ticks of this player's inputs that we hold
    uint64_t sends_until; ///< we are the source of its inputs below this
    rtk_msg_writer fed;   ///< if local: inputs that wait for a tick
    size_t fed_rows;
    uint64_t agreed;                 ///< if remote: tick counts whose hashes we have compared
    uint64_t has_agreed;             ///< and those that its peer has
    uint64_t holds[RTK_MAX_PLAYERS]; ///< and what its peer holds of each player's inputs
} rtk_seat;

struct rtk_rollback {
    rtk_engine *engine;
    rtk_heap heap;   ///< a copy to release with, as the engine may be gone by then
    uint64_t digest; ///< of the program that it started with
    uint64_t game;
    uint32_t input_delay, max_prediction;
    rtk_type_set repeated;
    rtk_rollback_info info;
    rtk_seat *seats;
    bool is_advancing; ///< so a callback must not destroy it
    bool joined_late;

    uint64_t first_tick;
    uint64_t tick;         ///< the engine's, as the session left it
    uint64_t reached;      ///< the highest that `tick` has been
    uint64_t first_wrong;  ///< the earliest tick that ran on a wrong guess, or UINT64_MAX
    uint64_t reported;     ///< the events of earlier ticks have had their last report queued
    uint64_t failed_guess; ///< a tick that failed on a guess, or UINT64_MAX

    rtk_frame *frames;
    uint32_t frame_count;
    rtk_snapshot **spares;
    uint32_t spare_count;

    rtk_msg_writer outgoing;
    bool out_of_memory; ///< is why the reading of a message failed
    rtk_buffer command, matches;
    rtk_buffer reports; ///< of events, queued for the end of the advance
    size_t report_words;
    rtk_buffer marks[RTK_MAX_TYPES];
    size_t mark_counts[RTK_MAX_TYPES];
};

static inline bool rtk_is_local(const rtk_rollback *session, uint32_t player)
{
    return session->info.local_players >> player & 1;
}

static inline uint64_t rtk_least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/// Sets up an empty session at `tick`, with room for at least `frame_count` frames.
rtk_status rtk_rollback_start(rtk_rollback *session, uint32_t players, uint64_t local_players,
                              uint64_t tick, uint32_t frame_count);
/// Starts a session from an invitation, and gives its engine the state in that.
rtk_status rtk_rollback_join(rtk_rollback *session, const void *bytes, size_t size);

/// The first of a player's ticks that some peer still needs from us, or else `known`.
uint64_t rtk_rollback_first_unsent(const rtk_rollback *session, uint32_t player);
/// The first tick count whose hash some peer has yet to compare.
uint64_t rtk_rollback_first_uncompared(const rtk_rollback *session);
/// The first tick that the ring has no room for.
uint64_t rtk_rollback_horizon(const rtk_rollback *session);
/// The frame of a tick below the horizon, emptied if it held an older one.
rtk_frame *rtk_rollback_frame(rtk_rollback *session, uint64_t tick);
/// Makes `bytes` a player's inputs for the first tick that was not known. False without memory.
bool rtk_rollback_learn(rtk_rollback *session, uint32_t player, const void *bytes, size_t size);

/// An engine of its own that holds the kept state of `tick`.
rtk_status rtk_rollback_extract(rtk_rollback *session, uint64_t tick, rtk_engine **copy);

/// Notes the events that the engine's latest tick made, as those of `frame`.
bool rtk_rollback_note_events(rtk_rollback *session, rtk_frame *frame);
/// Queues the last reports of the confirmed ticks' events, which frees their frames.
bool rtk_rollback_settle_events(rtk_rollback *session);
/// Replaces the engine's event histories with the reports that are due.
bool rtk_rollback_report_events(rtk_rollback *session);

#endif
