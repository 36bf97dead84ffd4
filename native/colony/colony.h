// One engine's colony: its types, its workspaces, and how its operations refuse.
#ifndef RTK_COLONY_COLONY_H
#define RTK_COLONY_COLONY_H

#include <inttypes.h>

#include "retick/colony.h"
#include "retick/unstable/binding.h"
#include "retick/unstable/compute.h"
#include "retick/unstable/module.h"

#define RTK_COLONY_NAME "colony"

#define RTK_COLONY_TRY(call)                                                                       \
    do {                                                                                           \
        rtk_status colony_tried = (call);                                                          \
        if (colony_tried != RTK_OK) {                                                              \
            return colony_tried;                                                                   \
        }                                                                                          \
    } while (0)

/// The columns of the component "Cell". All are f32 but those noted.
enum {
    RTK_CELL_ID,                                ///< u64
    RTK_CELL_POSITION,                          ///< three columns
    RTK_CELL_DIRECTION = RTK_CELL_POSITION + 3, ///< three columns
    RTK_CELL_LENGTH = RTK_CELL_DIRECTION + 3,
    RTK_CELL_RADIUS,
    RTK_CELL_GROWTH_RATE,
    RTK_CELL_TYPE,  ///< i32
    RTK_CELL_FIXED, ///< one byte
    RTK_CELL_SPEED,
    RTK_CELL_SPECIES ///< each cell's levels in turn; absent if there are none
};

/// The columns of the resource "Colony": an f64 and two u64.
enum {
    RTK_COLONY_TIME,
    RTK_COLONY_NEXT_ID,
    RTK_COLONY_NEXT_CONSTRAINT_ID
};

/// A cache that finds a cell's slot from its id.
typedef struct rtk_slot_index {
    uint32_t *slots; ///< open addressing; the ids themselves are in their column
    size_t size;     ///< a power of two
    size_t used;     ///< with those that have gone stale
    uint64_t stamp;  ///< of the id column that it matches
} rtk_slot_index;

typedef struct rtk_colony {
    rtk_engine *engine;
    rtk_module *module;
    rtk_type cells, totals, lineage, constraints;
    uint32_t species_count;
    rtk_colony_fault fault;
    rtk_slot_index index;
    struct rtk_workshop *workshop;   ///< the mechanics' own
    struct rtk_chemistry *chemistry; ///< the chemistry's own
} rtk_colony;

/// Where cells are and how long, in the device's memory and in slot order.
typedef struct rtk_geometry {
    void *position[3], *direction[3], *length;
} rtk_geometry;

/// Sets the engine's message and the colony's fault, and returns a status that suits it.
rtk_status rtk_colony_refuse(rtk_colony *colony, rtk_colony_fault fault, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/// `what` completes "no memory for …".
rtk_status rtk_colony_no_memory(rtk_colony *colony, const char *what);

/// Runs one of the colony's operations, for its public functions.
rtk_status rtk_colony_call(rtk_engine *engine, const char *operation, const rtk_argument *arguments,
                           uint32_t argument_count, void *result);
/// Copies an argument that must have exactly `size` bytes.
rtk_status rtk_colony_take(rtk_colony *colony, const rtk_call *call, uint32_t index, void *to,
                           size_t size);

/// Registers a type, or if `attaching` finds it and refuses one with other fields.
rtk_status rtk_colony_declare(rtk_engine *engine, rtk_module *attaching, const char *name,
                              rtk_kind kind, const rtk_field_def *fields, uint32_t field_count,
                              rtk_type *type);

static inline uint32_t rtk_colony_count(const rtk_colony *colony)
{
    return rtk_module_rows(colony->module, colony->cells);
}

/// A column of the cells on the host.
static inline const void *rtk_cells_read(const rtk_colony *colony, uint32_t column)
{
    return rtk_module_read(colony->module, colony->cells, column);
}

/// A column of the cells on the device.
static inline void *rtk_cells_place(const rtk_colony *colony, uint32_t column, bool writes)
{
    return rtk_module_place(colony->module, colony->cells, column, writes);
}

static inline uint64_t rtk_cell_id(const rtk_colony *colony, uint32_t slot)
{
    return ((const uint64_t *)rtk_cells_read(colony, RTK_CELL_ID))[slot];
}

/// The cells' own columns, to read.
rtk_geometry rtk_colony_geometry(const rtk_colony *colony);
/// Copies those of `geometry`'s buffers that are not the cells' own columns to them.
void rtk_colony_store_geometry(const rtk_colony *colony, const rtk_geometry *geometry);

#endif
