/// The program: types and systems. The first tick or snapshot seals it.
#ifndef RETICK_PROGRAM_H
#define RETICK_PROGRAM_H

#include "retick/base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_MAX_NAME 127
#define RTK_MAX_TYPES 256
#define RTK_MAX_FIELDS 256
#define RTK_MAX_ARRAY_LENGTH 16777216
#define RTK_MAX_SYSTEMS 256

/// Types are numbered from 0 in order of registration. No number reaches the state or its hash.
typedef uint32_t rtk_type;

/// The built-in component "Position2D". Its one field, "position", is two reals.
#define RTK_POSITION_2D 0

typedef enum rtk_kind {
    RTK_COMPONENT = 1,
    RTK_RESOURCE,
    RTK_INPUT,
    RTK_EVENT,
    RTK_GRID,
    RTK_ARRAY ///< any number of rows, which only a module changes
} rtk_kind;

/// A field holds `length` elements of `width` scalars each, and is stored as `width` columns.
typedef struct rtk_field_def {
    const char *name;
    rtk_scalar scalar;
    uint32_t width;      ///< 1, or 2 or 3 for a vector
    uint32_t length;     ///< 1, or the length of a fixed array
    const void *initial; ///< length * width scalars, element by element; null for zeros
} rtk_field_def;

typedef struct rtk_type_def {
    uint32_t size;
    const char *name;
    rtk_kind kind;
    const rtk_field_def *fields;
    uint32_t field_count;
    uint64_t reserved[4];
} rtk_type_def;

RTK_API rtk_type_def rtk_type_def_default(void);

/// Copies the definition. Names are unique among all types.
RTK_API rtk_status rtk_type_register(rtk_engine *engine, const rtk_type_def *def, rtk_type *type);
RTK_API uint32_t rtk_type_count(const rtk_engine *engine);

/// What a coordinate outside a grid means.
typedef enum rtk_edges {
    RTK_EDGES_ERROR,
    RTK_EDGES_WRAP,
    RTK_EDGES_CLAMP
} rtk_edges;

/// Gives a type of kind RTK_GRID its sites. Site (x, y, z) is row (z * height + y) * width + x.
RTK_API rtk_status rtk_grid_add(rtk_engine *engine, rtk_type type, const uint32_t *shape,
                                uint32_t dimensions, rtk_edges edges);

/// Declares the neighbour index of a component, over one of its vector fields. `radius` is the
/// side of a cell and `wrap` the size of each axis, 0 for an open one; both are raw reals of the
/// field's scalar type. A null `wrap` leaves every axis open.
RTK_API rtk_status rtk_space_add(rtk_engine *engine, rtk_type type, uint32_t field,
                                 const void *radius, const void *wrap);

typedef struct rtk_access {
    rtk_type type;
    bool writes;
} rtk_access;

/// A system is a plan, or else a callback. The callback runs once a tick on the host's thread,
/// may read the world, and writes through the views of the types that `access` lets it write.
/// Any status but RTK_OK from it fails the tick.
typedef struct rtk_system_def {
    uint32_t size;
    const char *name;
    const char *const *after; ///< names of systems that run earlier; they may be added later
    uint32_t after_count;
    uint32_t every;   ///< runs on the ticks whose index is a multiple of this
    double budget_ms; ///< never affects results
    const void *plan;
    size_t plan_size;
    rtk_status (*callback)(void *user, rtk_engine *engine);
    void *user;
    const rtk_access *access;
    uint32_t access_count;
    uint32_t version; ///< from 1 if the callback is a kernel; see rtk_kernel_add()
    uint64_t reserved[4];
} rtk_system_def;

RTK_API rtk_system_def rtk_system_def_default(void);

/// Copies the definition, and verifies a plan in full. The types that it names must be registered.
RTK_API rtk_status rtk_system_add(rtk_engine *engine, const rtk_system_def *def);

/// Orders the systems and ends registration; repeating it does nothing. Refused for a missing or
/// cyclic dependency, and for a plan that needs a grid or space which was not added.
RTK_API rtk_status rtk_program_seal(rtk_engine *engine);

/// A digest of everything in the program that affects results. It does not seal.
RTK_API rtk_status rtk_program_digest(rtk_engine *engine, uint64_t *digest);

#ifdef __cplusplus
}
#endif

#endif
