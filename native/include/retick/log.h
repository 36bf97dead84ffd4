/// Replay logs (.rtl): recording, playing and recovering them. docs/formats.md defines the format.
#ifndef RETICK_LOG_H
#define RETICK_LOG_H

#include "retick/checkpoint.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_DEFAULT_LOG_BYTES 134217728

typedef struct rtk_recorder_def {
    uint32_t size;
    const char *path;
    rtk_provenance provenance;
    uint64_t max_bytes; ///< 0 means RTK_DEFAULT_LOG_BYTES
    /// Ticks between keyframes. 0 means 500, or more where the state is large for `max_bytes`.
    uint64_t keyframe_ticks;
    /// Keeps records in memory until rtk_recorder_confirm(). A restore then drops those after its
    /// tick; it must be of the state just as that tick (or the start) left it, before any command,
    /// and not before the confirmed tick. Without `hold`, restoring is refused while recording.
    bool hold;
    uint64_t reserved[4];
} rtk_recorder_def;

RTK_API rtk_recorder_def rtk_recorder_def_default(void);

/// Seals the program and starts the engine's one recording, in `path` + ".partial", which it
/// replaces. The recorder sees each command and tick before any observer does. Once it has failed,
/// steps and frames return its status until rtk_recorder_finish() or rtk_recorder_abort().
/// It logs replay/record_started, record_finished, record_failed, record_aborted,
/// record_already_started, record_start_failed and record_disabled.
RTK_API rtk_status rtk_recorder_start(rtk_engine *engine, const rtk_recorder_def *def);

/// Writes out what is held of the ticks that bring the tick count up to `tick`. One more than the
/// engine's count also confirms the commands since, and the failure of that tick.
RTK_API rtk_status rtk_recorder_confirm(rtk_engine *engine, uint64_t tick);

/// Completes the log, syncs it and renames it to its path; unconfirmed records are dropped. If the
/// recorder or a recorded tick has failed, returns that status and leaves the partial file.
/// Shutting down does the same, or aborts after a failed run. Repeating it gives the same status.
RTK_API rtk_status rtk_recorder_finish(rtk_engine *engine);

/// Ends the recording, if there is one, and leaves the partial file for rtk_log_recover().
RTK_API rtk_status rtk_recorder_abort(rtk_engine *engine);

typedef struct rtk_recorder_info {
    bool started, active, published;
    rtk_status status; ///< the first failure
    uint64_t bytes;
    uint64_t first_tick, last_tick; ///< of what is written, which leaves out what is held
    uint64_t keyframe_count;
    uint64_t reserved[4];
} rtk_recorder_info;

/// It works after shutdown too.
RTK_API void rtk_recorder_get_info(const rtk_engine *engine, rtk_recorder_info *info);

/// Writes a complete log to `path`, as a checkpoint is written, from every complete tick of a cut
/// or damaged one. `description`, which may be null, tells of that one and where it stopped.
RTK_API rtk_status rtk_log_recover(const rtk_load_def *def, const char *path,
                                   rtk_description **description, char *message,
                                   size_t message_size);

typedef struct rtk_player rtk_player;

/// Opens a complete log at its first tick, reading only its head and its end. Bytes in memory must
/// outlive the player. With `verify`, each tick's hash is compared with the recorded one, and a
/// log of another arithmetic or hash version is refused.
RTK_API rtk_status rtk_player_create(const rtk_load_def *def, bool verify, rtk_player **player,
                                     char *message, size_t message_size);
/// Destroys the player's own engine too. Accepts null.
RTK_API void rtk_player_destroy(rtk_player *player);

/// The message of the latest call that failed.
RTK_API const char *rtk_player_error(const rtk_player *player);
/// It lives as long as the player.
RTK_API const rtk_description *rtk_player_describe(const rtk_player *player);
/// The engine that it plays on. A host may read it, observe it, bind code and save it. A callback
/// system without code gets the changes that were recorded; one with code runs.
RTK_API rtk_engine *rtk_player_engine(const rtk_player *player);

/// Plays on the host's `engine` from now on, which receives the log's first state and keeps its own
/// systems. Refused, with replay/identity_mismatch and the name of each part that differs, unless
/// its rtk_identity is the log's. It must live until the player is destroyed or drives another.
RTK_API rtk_status rtk_player_drive(rtk_player *player, rtk_engine *engine);

/// Plays up to `ticks` ticks; fewer at the end or if the engine is interrupted. `hashes`, if not
/// null, receives the engine's hash after each, and `ran` their number, whatever the status.
/// A tick whose hash is not the recorded one ends the call with RTK_ERR_MISMATCH; it is counted,
/// and playing can go on. Asking for a tick beyond the last applies the commands that followed it,
/// and runs the tick that failed, if any, which then returns its status again.
RTK_API rtk_status rtk_player_step(rtk_player *player, uint64_t ticks, uint64_t *hashes,
                                   uint64_t *ran);

/// Brings the engine to just after the tick that made the count `tick`, from the nearest keyframe
/// before it. A keyframe that turns out to be damaged leaves the engine failed until the next seek.
RTK_API rtk_status rtk_player_seek(rtk_player *player, uint64_t tick);

typedef struct rtk_player_info {
    uint64_t tick;
    uint64_t recorded_hash; ///< what the log holds for `tick`
    bool finished;          ///< a step has gone beyond the last tick
    bool mismatched;        ///< since the latest seek; the next three tell of the first
    uint64_t mismatch_tick, expected_hash, actual_hash;
    uint64_t reserved[4];
} rtk_player_info;

RTK_API void rtk_player_get_info(const rtk_player *player, rtk_player_info *info);

#ifdef __cplusplus
}
#endif

#endif
