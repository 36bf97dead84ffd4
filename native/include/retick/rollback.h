/// Rollback: peers run one world, predict one another's inputs, and repeat the ticks that they got
/// wrong. The session makes and takes packets; carrying them is the host's job.
#ifndef RETICK_ROLLBACK_H
#define RETICK_ROLLBACK_H

#include "retick/checkpoint.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_PACKET_VERSION 1
#define RTK_MAX_PLAYERS 64

typedef struct rtk_rollback rtk_rollback;

typedef struct rtk_rollback_def {
    uint32_t size;
    uint32_t players;       ///< 1 to RTK_MAX_PLAYERS
    uint64_t local_players; ///< bit n is set if this peer gives player n's inputs
    /// Any number that this game's peers share. Packets with another are refused, so give each game
    /// between the same addresses its own.
    uint64_t game;
    uint32_t input_delay;    ///< ticks from an input's feeding to its use, up to 255
    uint32_t max_prediction; ///< the most ticks to run on guesses, up to 255; 0 is lockstep
    /// Input types that are guessed to repeat a player's latest known tick. Others are guessed to
    /// be absent.
    const rtk_type *repeated;
    uint32_t repeated_count;
    /// To join late: what rtk_rollback_invite() gave. It sets `players`, `local_players` and
    /// `game`, and replaces the engine's state.
    const void *invitation;
    size_t invitation_size;
    uint64_t reserved[4];
} rtk_rollback_def;

RTK_API rtk_rollback_def rtk_rollback_def_default(void);

/// Seals the program and starts from the engine's state. From now on only the session may change
/// the world. A recorder that starts before the first advance records confirmed ticks only.
/// Messages of failures go to rtk_engine_error().
RTK_API rtk_status rtk_rollback_create(rtk_engine *engine, const rtk_rollback_def *def,
                                       rtk_rollback **session);
/// The one call that is allowed after the engine is destroyed. Accepts null.
RTK_API void rtk_rollback_destroy(rtk_rollback *session);

/// Queues RTK_FEED commands of local players, all or none, for the next tick that takes inputs.
RTK_API rtk_status rtk_rollback_feed(rtk_rollback *session, const rtk_command *commands,
                                     uint32_t count);

/// Repeats the ticks that were guessed wrongly, and then runs up to `ticks` new ones: fewer when
/// it must wait for a peer, or the world has stopped. `ran`, which may be null, counts the new
/// ones. After a desync it returns RTK_ERR_MISMATCH.
RTK_API rtk_status rtk_rollback_advance(rtk_rollback *session, uint32_t ticks, uint32_t *ran);

/// The packet to send to every other peer, valid until the next call on the session. It holds all
/// that they have not acknowledged, so packets may be lost, repeated and reordered.
RTK_API rtk_status rtk_rollback_packet(rtk_rollback *session, const void **bytes, size_t *size);

/// Takes in a peer's packet. One that is damaged, or of another program or game, changes nothing.
RTK_API rtk_status rtk_rollback_receive(rtk_rollback *session, const void *bytes, size_t size);

/// Hands one of several local players over to a peer that joins late. The bytes, valid until the
/// next call on the session, hold the latest confirmed state and must reach that peer.
RTK_API rtk_status rtk_rollback_invite(rtk_rollback *session, uint32_t player, const void **bytes,
                                       size_t *size);

typedef struct rtk_rollback_info {
    uint32_t players;
    uint64_t local_players;
    uint64_t confirmed_tick; ///< the state at this tick count rests on no guess
    uint64_t confirmed_hash;
    uint64_t agreed_ticks; ///< every peer's hash has equalled ours at all tick counts below this
    int64_t lead;          ///< our inputs reach this many ticks beyond the slowest peer's
    uint64_t rollbacks, repeated_ticks;
    bool desynced; ///< the rest tell of the first desync
    uint64_t desync_tick, our_hash, their_hash;
    uint32_t desync_player;
    uint64_t reserved[4];
} rtk_rollback_info;

RTK_API void rtk_rollback_get_info(const rtk_rollback *session, rtk_rollback_info *info);

/// Writes a checkpoint of the first tick whose hashes differed, or with no desync, of the latest
/// confirmed one.
RTK_API rtk_status rtk_rollback_save(rtk_rollback *session, const rtk_provenance *provenance,
                                     const char *path);

/// An event is reported as PREDICTED at most once, and later as either CONFIRMED or CANCELLED.
/// RTK_EVENT_NEW is added to its first report.
typedef enum rtk_event_mark {
    RTK_EVENT_PREDICTED = 1,
    RTK_EVENT_CONFIRMED = 2,
    RTK_EVENT_CANCELLED = 3,
    RTK_EVENT_NEW = 4
} rtk_event_mark;

/// After an advance, an event type's history holds its reports. This gives the marks of its `count`
/// rows, until the next advance.
RTK_API const uint8_t *rtk_rollback_marks(const rtk_rollback *session, rtk_type type,
                                          size_t *count);

#ifdef __cplusplus
}
#endif

#endif
