/// Checkpoints (.rtk): a program and a state as data. docs/formats.md defines the format.
///
/// Readers trust nothing in a file. A function without an engine writes the cause of a failure to
/// `message`, which may be null; RTK_MESSAGE_SIZE bytes hold any.
#ifndef RETICK_CHECKPOINT_H
#define RETICK_CHECKPOINT_H

#include "retick/reflect.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_FORMAT_VERSION 1
#define RTK_PROGRAM_VERSION 1
#define RTK_MESSAGE_SIZE 1024
#define RTK_MAX_NOTES 64
#define RTK_MAX_NOTE_SIZE 65536

/// UTF-8 text: a unique key of 1 to RTK_MAX_NAME bytes, and at most RTK_MAX_NOTE_SIZE of value.
typedef struct rtk_note {
    const char *key;
    const char *value;
} rtk_note;

/// Where a file came from. Nothing in it is ever opened or run. The customary keys are "producer",
/// "backend", "model", "model_sha256", "seed" and "parameters". Null stands for no notes.
typedef struct rtk_provenance {
    const rtk_note *notes;
    uint32_t count;
} rtk_provenance;

/// Seals the program, writes a sibling of `path`, syncs it and renames it, so that whatever
/// happens `path` is whole. Allowed wherever a snapshot is.
RTK_API rtk_status rtk_checkpoint_save(rtk_engine *engine, const rtk_provenance *provenance,
                                       const char *path);

/// The same, with `size` bytes of the host's own, such as a controller's state. They are covered by
/// the file's checksums, and are no part of the world or its hash.
RTK_API rtk_status rtk_checkpoint_save_attached(rtk_engine *engine,
                                                const rtk_provenance *provenance,
                                                const void *attachment, size_t size,
                                                const char *path);

/// The bytes of rtk_checkpoint_save() in memory. `size` receives their number; a null `buffer` asks
/// only for that.
RTK_API rtk_status rtk_checkpoint_encode(rtk_engine *engine, const rtk_provenance *provenance,
                                         void *buffer, size_t capacity, size_t *size);

/// A file to read, and the means to read it with.
typedef struct rtk_load_def {
    uint32_t size;
    const char *path; ///< or null, for the bytes below
    const void *data;
    size_t data_size;
    /// The most bytes that the file may make the engine hold while it loads or a player plays it.
    /// 0 means 1 GiB more than eight times the file's size.
    uint64_t memory_limit;
    /// Leaves a checkpoint's program open, for the host to add types and systems of its own.
    bool unsealed;
    /// Only `threads`, `isa`, `separate_memory`, `allocator`, `log` and `log_repeats` count; the
    /// file has the rest.
    rtk_engine_def engine;
    uint64_t reserved[4];
} rtk_load_def;

RTK_API rtk_load_def rtk_load_def_default(void);

/// What a checkpoint or a log says about itself.
typedef struct rtk_description {
    bool is_log;
    uint64_t file_size;
    uint32_t format_version, program_version, arithmetic_version, hash_version;
    rtk_provenance provenance;

    uint64_t program_digest;
    rtk_identity identity;
    uint32_t entity_budget, churn_budget;
    bool deterministic;
    uint32_t type_count, system_count;
    uint32_t callback_count; ///< how many of the systems are callbacks, kernels apart
    uint32_t kernel_count;

    uint64_t tick; ///< this and the next four are of the state, or of a log's first
    uint64_t seed;
    uint64_t hash;
    uint64_t entity_count;
    bool stopped;

    uint64_t last_tick; ///< the tick count after a log's last complete tick; else `tick`
    uint64_t last_hash;
    uint64_t keyframe_count; ///< with the first state
    uint64_t command_count;  ///< inputs too
    bool tick_failed;        ///< the log ends with the inputs of a tick that failed
    bool complete;           ///< false for a log that is cut or damaged after its first state
    uint64_t valid_size;     ///< the bytes before that point
    const char *damage;      ///< what is wrong there; empty if complete
} rtk_description;

/// Accepts null.
RTK_API void rtk_description_destroy(rtk_description *description);

/// Reads a checkpoint or a log through, checking every checksum, and builds no engine.
RTK_API rtk_status rtk_file_describe(const rtk_load_def *def, rtk_description **description,
                                     char *message, size_t message_size);

/// Makes a sealed engine from a checkpoint. `description` may be null. A file of another arithmetic
/// or hash version loads too. To put the state into an engine of your own, load it and call
/// rtk_engine_copy_state().
RTK_API rtk_status rtk_checkpoint_load(const rtk_load_def *def, rtk_engine **engine,
                                       rtk_description **description, char *message,
                                       size_t message_size);

/// Copies a checkpoint's attachment. `size` receives its length, 0 if there is none; a null
/// `buffer` asks only for that.
RTK_API rtk_status rtk_checkpoint_read_attachment(const rtk_load_def *def, void *buffer,
                                                  size_t capacity, size_t *size, char *message,
                                                  size_t message_size);

#ifdef __cplusplus
}
#endif

#endif
