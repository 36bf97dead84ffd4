/// Modules: C code that keeps its state in a world's types, and changes it by commands of its own.
/// A log holds those commands and not their effects, so playing it runs the module again.
/// <retick/unstable/compute.h> runs their data-parallel work.
#ifndef RETICK_MODULE_H
#define RETICK_MODULE_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_MAX_MODULES 8
#define RTK_MAX_ARGUMENTS 32

/// One engine's instance of a module.
typedef struct rtk_module rtk_module;

/// Bytes that mean the same on every machine: little-endian scalars, with no padding or pointer.
/// They come from files too, so an operation checks their size and their values.
typedef struct rtk_argument {
    const void *data; ///< aligned for its scalars; may be null when there are no bytes
    size_t size;
} rtk_argument;

struct rtk_call {
    const char *module;
    const char *operation;
    const rtk_argument *arguments;
    uint32_t argument_count;
    void *result; ///< the operation says what it writes there; null in a replay
};

typedef struct rtk_operation {
    const char *name;
    uint32_t argument_count;
    bool is_query; ///< it changes no state, and is not recorded
    /// Runs with pinned floats. One that fails must have changed no state.
    rtk_status (*run)(void *self, const rtk_call *call);
} rtk_operation;

/// It must outlive the engines that it is added to.
typedef struct rtk_module_def {
    uint32_t size;
    const char *name;
    uint32_t version; ///< rises whenever a result would change
    const rtk_operation *operations;
    uint32_t operation_count;
    size_t self_size; ///< the core keeps this many bytes for it, zeros at first
    /// Finds its types, and refuses any that are not as it expects: a file may have brought them.
    rtk_status (*attach)(void *self, rtk_module *module);
    void (*drop_caches)(void *self); ///< may be null, as may `detach`
    void (*detach)(void *self);      ///< also after an `attach` that failed
    uint64_t reserved[4];
} rtk_module_def;

/// Adds a module, whose types must be registered, to an open program. In a program from a file,
/// it gives a module of that name its code; the library's own modules have it already.
RTK_API rtk_status rtk_module_add(rtk_engine *engine, const rtk_module_def *def);

typedef struct rtk_module_description {
    const char *name;
    uint32_t version;      ///< in the program, which may be a file's
    uint32_t code_version; ///< 0 while it lacks its code
    uint64_t reserved[2];
} rtk_module_description;

/// Modules are numbered from 0 in order of name. Returns false beyond the last.
RTK_API bool rtk_module_describe(const rtk_engine *engine, uint32_t index,
                                 rtk_module_description *description);

/// The library's own module of that name; null if there is none, or it was built without it.
RTK_API const rtk_module_def *rtk_module_built_in(const char *name);

/// Runs a query, or else submits an RTK_CALL command.
RTK_API rtk_status rtk_module_call(rtk_engine *engine, const rtk_call *call);

// The rest is for a module's own code, inside `attach` or an operation. Given a null, or a type,
// column or row that is not there, a call does nothing, and gives a refusal, null or 0.

/// The `self` of the named module, for its functions that only read; null if it is not there.
RTK_API void *rtk_module_self(const rtk_engine *engine, const char *name);
RTK_API rtk_engine *rtk_module_engine(const rtk_module *module);
/// Sets the engine's message, and returns `status`.
RTK_API rtk_status rtk_module_fail(rtk_module *module, rtk_status status, const char *message);
/// Logs a warning under the module's name.
RTK_API void rtk_module_warn(rtk_module *module, const char *event, const char *message);

/// The rows of a resource, an array or a grid, or the entities that have only this component.
RTK_API uint32_t rtk_module_rows(rtk_module *module, rtk_type type);
/// Makes room in an array or a component for `rows` in all, after which rtk_module_resize() to that
/// many cannot fail.
RTK_API rtk_status rtk_module_reserve(rtk_module *module, rtk_type type, uint64_t rows);
/// Adds rows that hold junk, or drops the last ones. A component's rows are entities.
RTK_API rtk_status rtk_module_resize(rtk_module *module, rtk_type type, uint32_t rows);
/// Despawns a component's row, and moves the last into the gap. It cannot fail after a reserve
/// for the rows that will be left.
RTK_API rtk_status rtk_module_remove(rtk_module *module, rtk_type type, uint32_t row);

/// A type's columns go field by field, lane by lane. Pointers last until the next reserve.
RTK_API const void *rtk_module_read(rtk_module *module, rtk_type type, uint32_t column);
/// Where the host may change `count` rows from `row`. It must store no NaN.
RTK_API void *rtk_module_write(rtk_module *module, rtk_type type, uint32_t column, uint32_t row,
                               uint32_t count);
/// The column in the device's memory. If `writes`, that is its only copy from now on.
RTK_API void *rtk_module_place(rtk_module *module, rtk_type type, uint32_t column, bool writes);
/// A number that is never 0, and changes whenever the column may have, by a restore too.
RTK_API uint64_t rtk_module_stamp(rtk_module *module, rtk_type type, uint32_t column);

/// Host memory that the module owns. Null when none is left. Releasing accepts null.
RTK_API void *rtk_module_allocate(rtk_module *module, size_t size);
RTK_API void rtk_module_release(rtk_module *module, void *memory);

#ifdef __cplusplus
}
#endif

#endif
