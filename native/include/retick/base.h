/// Handles, statuses, and the services that a host lends to an engine.
#ifndef RETICK_BASE_H
#define RETICK_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(RTK_BUILDING)
#define RTK_API __declspec(dllexport)
#elif defined(__GNUC__)
#define RTK_API __attribute__((visibility("default")))
#else
#define RTK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_VERSION_MAJOR 0
#define RTK_VERSION_MINOR 1
#define RTK_VERSION_PATCH 0

/// The library's own version, as "0.1.0". The three numbers above are the header's.
RTK_API const char *rtk_version(void);

/// These change whenever a result would, so that stored runs can say what they were made with.
#define RTK_ARITHMETIC_VERSION 1
#define RTK_HASH_VERSION 1
#define RTK_PLAN_VERSION 1

typedef struct rtk_engine rtk_engine;

/// The slot in the low half and the generation, from 1, in the high half. Zero means none.
typedef uint64_t rtk_entity;

typedef enum rtk_status {
    RTK_OK = 0,
    RTK_ERR_UNKNOWN = 1,
    RTK_ERR_INVALID_ARGUMENT = 2, ///< a value out of its domain, or a call in the wrong state
    RTK_ERR_MALFORMED_INPUT = 3,
    RTK_ERR_BUDGET_EXHAUSTED = 4, ///< a fixed capacity is used up
    RTK_ERR_IO = 5,
    RTK_ERR_OUT_OF_MEMORY = 6,
    RTK_ERR_SYSTEM_FAILED = 7, ///< a system met an error inside a tick
    RTK_ERR_MISMATCH = 8       ///< a state's hash is not the one that another run had
} rtk_status;

/// "ok", "invalid_argument" and so on; "unknown" for any other number.
RTK_API const char *rtk_status_name(rtk_status status);

/// The engine calls these from one thread at a time, though not always from the host's own.
/// `allocate` returns memory aligned as malloc's is, or null. Leave both null for malloc and free.
/// They must work until the engine, its snapshots and all retained memory are gone.
typedef struct rtk_allocator {
    void *(*allocate)(void *user, size_t size);
    void (*release)(void *user, void *memory, size_t size);
    void *user;
} rtk_allocator;

typedef enum rtk_level {
    RTK_LEVEL_INFO,
    RTK_LEVEL_WARN,
    RTK_LEVEL_ERROR
} rtk_level;

typedef enum rtk_scalar {
    RTK_BOOL = 1, ///< one byte, 0 or 1
    RTK_I32,
    RTK_U32,
    RTK_I64,
    RTK_U64,
    RTK_FX, ///< Q16.16 in an int32_t
    RTK_F32,
    RTK_F64,
    RTK_ENTITY
} rtk_scalar;

/// A named value: `text` if that is not null, else the zero-extended `bits` of a `scalar`.
typedef struct rtk_log_field {
    const char *name;
    const char *text;
    rtk_scalar scalar;
    uint64_t bits;
} rtk_log_field;

/// Valid only during the call that delivers it.
typedef struct rtk_log_event {
    rtk_level level;
    const char *subsystem;
    const char *name;
    const char *message;
    const rtk_log_field *fields;
    size_t field_count;
} rtk_log_event;

/// Called on the host's thread. It must not call the engine.
typedef struct rtk_log_sink {
    void (*write)(void *user, const rtk_log_event *event);
    void *user;
} rtk_log_sink;

/// Instruction-set paths. All give the same bits.
typedef enum rtk_isa {
    RTK_ISA_AUTO,     ///< the best that this processor has
    RTK_ISA_BASELINE, ///< SSE2, NEON or plain C
    RTK_ISA_AVX2,
    RTK_ISA_AVX512
} rtk_isa;

RTK_API bool rtk_isa_available(rtk_isa isa);

/// Sets this thread to round to nearest, keep subnormals and trap nothing, and returns what to hand
/// to rtk_floats_restore(). The engine does this itself; a host needs it only around its own
/// arithmetic that feeds a world.
RTK_API uint64_t rtk_floats_pin(void);
RTK_API void rtk_floats_restore(uint64_t saved);

#ifdef __cplusplus
}
#endif

#endif
