// An engine's insides, and how its parts refuse a call and log an event.
#ifndef RTK_CORE_ENGINE_H
#define RTK_CORE_ENGINE_H

#include <inttypes.h>
#include <stdatomic.h>

#include "core/module.h"
#include "core/profile.h"
#include "core/space.h"
#include "core/table.h"
#include "core/tape.h"
#include "retick/unstable.h"

#define RTK_COUNT(array) (sizeof(array) / sizeof(array)[0])

#define RTK_TRY(call)                                                                              \
    do {                                                                                           \
        rtk_status tried = (call);                                                                 \
        if (tried != RTK_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

typedef char rtk_name[RTK_MAX_NAME + 1];

typedef struct rtk_system {
    rtk_name name;
    uint64_t name_hash;
    rtk_name *after;
    uint32_t after_count;
    uint32_t every;
    double budget_ms;
    rtk_row row;       ///< in the profiler
    uint32_t position; ///< in the schedule
    uint64_t digest;   ///< of its plan or access
    uint32_t version;  ///< of a kernel, else 0

    rtk_status (*callback)(void *user, rtk_engine *engine);
    void *user;
    rtk_type_set reads, writes; ///< a plan's `reads` holds every type that it names

    rtk_plan *plan;
    void *plan_bytes;
    size_t plan_size;
    rtk_device *device;
    rtk_kernel *kernel;
    void (*code)(void); ///< what is bound, if anything
    size_t scratch_size;
    rtk_type_set required, excluded;
    rtk_binding *bindings;
    uint32_t *total_offsets;
    size_t total_words;
} rtk_system;

/// Whether it is a callback system from a file, to which no callback was attached.
static inline bool rtk_lacks_code(const rtk_system *system)
{
    return system->plan == NULL && system->callback == NULL;
}

/// A component's neighbour index, with the columns that systems read in its order.
typedef struct rtk_index {
    bool declared;
    uint32_t field;
    rtk_space space;
    uint64_t version; ///< the sum of the versions of the columns that it was built from
    rtk_buffer columns;
} rtk_index;

/// The events that the running system may see, sorted by target and then by row.
typedef struct rtk_inbox {
    rtk_buffer memory;
    const uint64_t *targets;
    const uint32_t *rows;
    uint32_t first, count; ///< they are these rows of their table
    uint32_t broadcasts;
    const uint8_t *filter; ///< a bit by slot, modulo its size, that spares most entities a search
    uint32_t filter_mask;
} rtk_inbox;

/// What the world keeps for one type.
typedef struct rtk_store {
    rtk_table *table;   ///< state: its rows, unless it is a component
    rtk_table *history; ///< of an event or a resource
    rtk_table *current; ///< of an input: the row that a plain parameter reads
    bool current_is_initial;
    bool history_overflowed;
    uint32_t measure_every;
    uint32_t kept_ticks; ///< of an event: the longest `every` among its readers
    rtk_index index;
    rtk_inbox inbox;
} rtk_store;

typedef struct rtk_world {
    uint64_t tick, seed;
    bool stopped;
    rtk_buffer slots; ///< rtk_location by slot; it follows from the tables
    uint32_t slot_count;
    rtk_table *free_list; ///< the ids to issue next, the last row first
    rtk_buffer tables;    ///< the component tables, by number
    rtk_buffer sorted;    ///< the same in order of their types' names
    uint32_t table_count;
    rtk_store stores[RTK_MAX_TYPES];
} rtk_world;

/// Working memory that carries nothing from one use to the next.
typedef enum rtk_scratch {
    RTK_SCRATCH_STAGING,
    RTK_SCRATCH_POINTERS,
    RTK_SCRATCH_HAS,
    RTK_SCRATCH_SOURCES,
    RTK_SCRATCH_ORDER,
    RTK_SCRATCH_TOTALS,
    RTK_SCRATCH_EFFECTS,
    RTK_SCRATCH_EFFECT_STARTS,
    RTK_SCRATCH_SORT,
    RTK_SCRATCH_DEFERRED,
    RTK_SCRATCH_COUNT
} rtk_scratch;

typedef struct rtk_run {
    bool active;
    rtk_run_def def;
    rtk_run_info info;
    uint64_t start_ns;
    uint64_t paced_ticks; ///< those of `info.ticks` that frames ran
} rtk_run;

typedef struct rtk_presentation {
    rtk_type type;
    uint32_t field;
    rtk_buffer records; ///< by slot
    uint32_t record_count;
    uint64_t epoch; ///< records of any other are void
    uint32_t alpha; ///< a packed real
} rtk_presentation;

typedef enum rtk_phase {
    RTK_PHASE_IDLE,
    RTK_PHASE_SYSTEM,
    RTK_PHASE_BETWEEN_TICKS, ///< in an observer of ticks
    RTK_PHASE_NOTIFYING      ///< in any other observer
} rtk_phase;

#define RTK_LOG_WINDOWS 16

/// The second in which a warning or an error is only counted. An unused one is at RTK_LEVEL_INFO.
typedef struct rtk_log_window {
    char subsystem[32], name[48];
    rtk_level level;
    uint64_t opened_ns, suppressed;
} rtk_log_window;

struct rtk_engine {
    rtk_engine_def def; ///< with `threads` and `isa` resolved
    rtk_heap heap;
    rtk_memory *identity; ///< snapshots retain it, so no later engine can be mistaken for this one
    rtk_pool *pool;
    rtk_device *cpu;
    rtk_device *device; ///< runs the parallel plans; it may be `cpu`

    rtk_schema schema;
    rtk_system *systems[RTK_MAX_SYSTEMS];  ///< in order of registration
    rtk_system *schedule[RTK_MAX_SYSTEMS]; ///< valid once sealed
    uint32_t system_count;
    uint32_t missing_callbacks;
    bool sealed;
    uint64_t digest; ///< valid once sealed
    uint64_t edition;
    rtk_memory *kept_program; ///< null until record/replace.h is asked for it

    rtk_modules modules;
    rtk_transactions transactions;

    rtk_world world;
    rtk_buffer scratch[RTK_SCRATCH_COUNT];
    rtk_buffer marks; ///< a bit per slot, all clear between commands
    size_t effect_words, effect_count;
    size_t deferred_size;

    rtk_phase phase;
    const rtk_system *running;
    bool failed, shut_down;
    rtk_failure failure;
    atomic_bool interrupted;
    uint64_t churn;
    uint32_t fill_warnings; ///< a bit for each level that this tick has logged

    rtk_run run;
    rtk_presentation presentation;
    rtk_buffer observers;
    uint32_t observer_count;
    rtk_tape tape;
    rtk_compiler compiler;
    rtk_profiler profiler;
    rtk_log_window log_windows[RTK_LOG_WINDOWS];
    char message[RTK_MESSAGE_SIZE];
};

/// What a call is about to do, which decides the states that refuse it.
typedef enum rtk_intent {
    RTK_READS,
    RTK_CHANGES,   ///< not in a tick, nor when failed
    RTK_REGISTERS, ///< the same, and not when sealed
    RTK_DRIVES,    ///< not in any callback, nor when failed
    RTK_RECOVERS   ///< not in any callback
} rtk_intent;

/// `action` completes "cannot …". Accepts a null engine, and refuses it.
rtk_status rtk_admit(rtk_engine *engine, rtk_intent intent, const char *action);

/// Sets the engine's message and returns `status`.
rtk_status rtk_fail(rtk_engine *engine, rtk_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define rtk_refuse(engine, ...) rtk_fail(engine, RTK_ERR_INVALID_ARGUMENT, __VA_ARGS__)
/// `what` completes "no memory for …".
rtk_status rtk_no_memory(rtk_engine *engine, const char *what);

/// Whether a def is there, has the leading size field `size`, and ends in `reserved` zero bytes.
bool rtk_def_is_known(const void *def, size_t size, size_t reserved);
#define RTK_DEF_IS_KNOWN(def) rtk_def_is_known(def, sizeof *(def), sizeof(def)->reserved)
rtk_status rtk_refuse_def(rtk_engine *engine, const char *type_name);
/// Refuses any other def. Each public one must end in `uint64_t reserved[]`.
#define rtk_check_def(engine, def, size, type_name)                                                \
    ((def) != NULL && rtk_def_is_known(def, size, sizeof(def)->reserved)                           \
         ? RTK_OK                                                                                  \
         : rtk_refuse_def(engine, type_name))

/// Makes room in a scratch buffer, keeping its contents. Returns null when memory runs out.
static inline void *rtk_scratch_reserve(rtk_engine *engine, rtk_scratch which, size_t count,
                                        size_t item_size)
{
    rtk_buffer *buffer = &engine->scratch[which];
    return rtk_buffer_reserve(&engine->heap, buffer, count > 0 ? count : 1, item_size)
               ? buffer->data
               : NULL;
}

void rtk_log(rtk_engine *engine, rtk_level level, const char *subsystem, const char *name,
             const char *message, const rtk_log_field *fields, size_t field_count);
/// Logs the counts of the repeats that were left out.
void rtk_log_flush(rtk_engine *engine);

#define RTK_LOG(engine, level, subsystem, name, message, ...)                                      \
    rtk_log(engine, level, subsystem, name, message, (const rtk_log_field[]){__VA_ARGS__},         \
            RTK_COUNT(((const rtk_log_field[]){__VA_ARGS__})))

/// Logs the engine's message as a warning, and gives RTK_ERR_INVALID_ARGUMENT.
#define RTK_REFUSED(engine, subsystem, name, ...)                                                  \
    (RTK_LOG(engine, RTK_LEVEL_WARN, subsystem, name, (engine)->message, __VA_ARGS__),             \
     RTK_ERR_INVALID_ARGUMENT)

static inline rtk_log_field rtk_text(const char *name, const char *text)
{
    return (rtk_log_field){.name = name, .text = text};
}

static inline rtk_log_field rtk_number(const char *name, uint64_t value)
{
    return (rtk_log_field){.name = name, .scalar = RTK_U64, .bits = value};
}

#endif
