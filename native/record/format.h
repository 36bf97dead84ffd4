// The records that checkpoints and logs are made of. docs/formats.md defines them.
#ifndef RTK_RECORD_FORMAT_H
#define RTK_RECORD_FORMAT_H

#include "retick/log.h"

typedef enum rtk_record_kind {
    RTK_RECORD_HEADER,
    RTK_RECORD_PROVENANCE,
    RTK_RECORD_PROGRAM,
    RTK_RECORD_STATE,
    RTK_RECORD_DATA,
    RTK_RECORD_COMMAND,
    RTK_RECORD_CHANGE,
    RTK_RECORD_TICK,
    RTK_RECORD_FAILURE,
    RTK_RECORD_INDEX,
    RTK_RECORD_END,
    RTK_RECORD_REPLACEMENT,
    RTK_RECORD_KIND_COUNT,
    RTK_RECORD_OPTIONAL = 64, ///< readers pass over this kind and those above
    RTK_RECORD_ATTACHMENT = 96
} rtk_record_kind;

#define RTK_CHECKPOINT_MAGIC "retick checkpoint"
#define RTK_LOG_MAGIC "retick log"

#define RTK_RECORD_TAG 0x93u  ///< an array of three
#define RTK_CHECKSUM_SIZE 9u  ///< with its tag
#define RTK_CHUNK_SIZE 65535u ///< the most bytes of columns that a writer puts in one record
#define RTK_INDEX_WIDTH 64u
#define RTK_INDEX_DEPTH 10u ///< enough for a keyframe at every tick
#define RTK_END_SIZE 60u
#define RTK_MAX_TICK (UINT64_C(1) << 55) ///< an event's stamp holds its tick times 256

/// Where encoders send records. It keeps its own failures.
typedef struct rtk_sink {
    void (*put)(void *user, rtk_record_kind kind, const void *body, size_t size);
    void *user;
} rtk_sink;

#endif
