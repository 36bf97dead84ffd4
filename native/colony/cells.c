// Adding, changing, dividing, removing and reading cells. All of it happens on the host.
#include <string.h>

#include "colony/columns.h"
#include "colony/operations.h"

#define FEW_SLOTS 16

enum {
    CHILD,
    PARENT
};

// The slots of a command's cells.
typedef struct selection {
    const uint64_t *ids;
    size_t count;
    uint32_t *slots;
    uint32_t few[FEW_SLOTS];
} selection;

static rtk_status find_slots(rtk_colony *colony, const uint64_t *wanted, size_t count,
                             uint32_t *slots)
{
    RTK_COLONY_TRY(rtk_index_prepare(colony, 0));
    const uint64_t *ids = rtk_cells_read(colony, RTK_CELL_ID);
    uint32_t cell_count = rtk_colony_count(colony);
    for (size_t i = 0; i < count; i++) {
        slots[i] = rtk_index_find(&colony->index, ids, cell_count, wanted[i]);
        if (slots[i] == RTK_NO_SLOT) {
            bool issued =
                wanted[i] > 0 && wanted[i] < rtk_colony_counter(colony, RTK_COLONY_NEXT_ID);
            return rtk_colony_refuse(
                colony, RTK_COLONY_BAD_INDEX,
                "unknown cell id %" PRIu64 ": %s; use the id of a live cell", wanted[i],
                issued ? "it has divided or was removed" : "no cell ever had it");
        }
    }
    return RTK_OK;
}

static rtk_status check_distinct(rtk_colony *colony, const selection *cells)
{
    size_t size = rtk_colony_count(colony) / 8 + 1;
    uint8_t *seen = rtk_module_allocate(colony->module, size);
    if (seen == NULL) {
        return rtk_colony_no_memory(colony, "a command");
    }
    memset(seen, 0, size);
    size_t i = 0;
    for (; i < cells->count && !(seen[cells->slots[i] / 8] >> cells->slots[i] % 8 & 1); i++) {
        seen[cells->slots[i] / 8] |= (uint8_t)(1u << cells->slots[i] % 8);
    }
    rtk_module_release(colony->module, seen);
    return i == cells->count
               ? RTK_OK
               : rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                   "cell %" PRIu64 " is given twice; give each cell once",
                                   cells->ids[i]);
}

// Runs `act` on the cells whose ids are the call's first argument.
static rtk_status with_selection(rtk_colony *colony, const rtk_call *call, bool distinct,
                                 rtk_status (*act)(rtk_colony *, const rtk_call *,
                                                   const selection *))
{
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, false));
    selection cells = {.ids = call->arguments[0].data};
    RTK_COLONY_TRY(rtk_colony_count_items(colony, call, 0, sizeof *cells.ids, &cells.count));
    cells.slots = cells.count <= FEW_SLOTS
                      ? cells.few
                      : rtk_module_allocate(colony->module, cells.count * sizeof *cells.slots);
    if (cells.slots == NULL) {
        return rtk_colony_no_memory(colony, "a command");
    }
    rtk_status status = find_slots(colony, cells.ids, cells.count, cells.slots);
    if (status == RTK_OK && distinct && cells.count > 1) {
        status = check_distinct(colony, &cells);
    }
    if (status == RTK_OK && cells.count > 0) {
        status = act(colony, call, &cells);
    }
    if (cells.slots != cells.few) {
        rtk_module_release(colony->module, cells.slots);
    }
    return status;
}

static rtk_status check_ids_left(rtk_colony *colony, uint64_t wanted)
{
    return wanted <= UINT64_MAX - rtk_colony_counter(colony, RTK_COLONY_NEXT_ID)
               ? RTK_OK
               : rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                   "the cell ids are used up; start a colony with lower ones");
}

static uint64_t issue_id(rtk_colony *colony)
{
    uint64_t id = rtk_colony_counter(colony, RTK_COLONY_NEXT_ID);
    rtk_colony_set_counter(colony, RTK_COLONY_NEXT_ID, id + 1);
    return id;
}

static uint64_t name_cell(rtk_colony *colony, uint32_t slot)
{
    uint64_t id = issue_id(colony);
    *(uint64_t *)rtk_module_write(colony->module, colony->cells, RTK_CELL_ID, slot, 1) = id;
    rtk_index_put(&colony->index, id, slot);
    return id;
}

rtk_status rtk_do_add_cells(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_cell_columns cells;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, false));
    RTK_COLONY_TRY(rtk_columns_take(colony, call, false, &cells));
    if (cells.id != NULL) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "new cells take the next ids; give them none");
    }
    uint32_t first = rtk_colony_count(colony);
    RTK_COLONY_TRY(check_ids_left(colony, cells.count));
    RTK_COLONY_TRY(
        rtk_module_reserve(colony->module, colony->cells, (uint64_t)first + cells.count));
    RTK_COLONY_TRY(rtk_index_prepare(colony, cells.count));
    rtk_module_resize(colony->module, colony->cells, first + (uint32_t)cells.count);
    rtk_columns_fill(colony, &cells, first, false);
    for (uint32_t i = 0; i < cells.count; i++) {
        name_cell(colony, first + i);
    }
    rtk_index_settle(colony);
    return RTK_OK;
}

rtk_status rtk_do_skip_id(void *self, const rtk_call *call)
{
    (void)call;
    RTK_COLONY_TRY(check_ids_left(self, 1));
    issue_id(self);
    return RTK_OK;
}

static rtk_status update(rtk_colony *colony, const rtk_call *call, const selection *chosen)
{
    rtk_cell_columns cells;
    RTK_COLONY_TRY(rtk_columns_take(colony, call, false, &cells));
    if (cells.radius != NULL) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "a cell's radius cannot change; leave it out");
    }
    rtk_columns_update(colony, &cells, chosen->slots);
    return RTK_OK;
}

rtk_status rtk_do_update_cells(void *self, const rtk_call *call)
{
    return with_selection(self, call, false, update);
}

static float real_at(const rtk_colony *colony, uint32_t column, uint32_t slot)
{
    return ((const float *)rtk_cells_read(colony, column))[slot];
}

static rtk_cell cell_at(const rtk_colony *colony, uint32_t slot)
{
    rtk_cell cell = {.id = rtk_cell_id(colony, slot),
                     .slot = slot,
                     .length = real_at(colony, RTK_CELL_LENGTH, slot),
                     .radius = real_at(colony, RTK_CELL_RADIUS, slot),
                     .growth_rate = real_at(colony, RTK_CELL_GROWTH_RATE, slot),
                     .speed = real_at(colony, RTK_CELL_SPEED, slot),
                     .cell_type = ((const int32_t *)rtk_cells_read(colony, RTK_CELL_TYPE))[slot],
                     .fixed = ((const uint8_t *)rtk_cells_read(colony, RTK_CELL_FIXED))[slot]};
    for (uint32_t axis = 0; axis < 3; axis++) {
        cell.position[axis] = real_at(colony, RTK_CELL_POSITION + axis, slot);
        cell.direction[axis] = real_at(colony, RTK_CELL_DIRECTION + axis, slot);
    }
    return cell;
}

static const float *species_at(const rtk_colony *colony, uint32_t slot)
{
    return colony->species_count == 0 ? NULL
                                      : (const float *)rtk_cells_read(colony, RTK_CELL_SPECIES) +
                                            (size_t)slot * colony->species_count;
}

typedef struct daughters {
    float position[2][3], length[2];
} daughters;

static daughters split(const rtk_cell *parent, float fraction)
{
    float shared = parent->length - 2 * parent->radius;
    daughters made = {.length = {fraction * shared, shared - fraction * shared}};
    for (uint32_t axis = 0; axis < 3; axis++) {
        float along = parent->direction[axis];
        made.position[0][axis] =
            parent->position[axis] - along * ((parent->length - made.length[0]) * 0.5f);
        made.position[1][axis] =
            parent->position[axis] + along * ((parent->length - made.length[1]) * 0.5f);
    }
    return made;
}

static rtk_status check_division(rtk_colony *colony, uint32_t slot, float fraction)
{
    const rtk_cell parent = cell_at(colony, slot);
    if (!(fraction > 0 && fraction < 1)) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "cell %" PRIu64 " would divide at the fraction %g; give one "
                                 "between 0 and 1",
                                 parent.id, fraction);
    }
    if (!(parent.length >= 2 * parent.radius)) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "cell %" PRIu64
                                 " is too short to divide: its length is %g; let it "
                                 "grow to %g, which is twice its radius",
                                 parent.id, parent.length, 2 * parent.radius);
    }
    const daughters made = split(&parent, fraction);
    float unit[3];
    bool finite = rtk_normalise(parent.direction, unit);
    for (uint32_t i = 0; i < 6; i++) {
        finite = finite && rtk_is_finite(made.position[i / 3][i % 3]);
    }
    return finite ? RTK_OK
                  : rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                      "the daughters of cell %" PRIu64 " would have no finite "
                                      "position; set its geometry first",
                                      parent.id);
}

static void note_birth(rtk_colony *colony, uint32_t row, uint64_t child, uint64_t parent)
{
    *(uint64_t *)rtk_module_write(colony->module, colony->lineage, CHILD, row, 1) = child;
    *(uint64_t *)rtk_module_write(colony->module, colony->lineage, PARENT, row, 1) = parent;
}

static void divide_one(rtk_colony *colony, uint32_t slot, float fraction, uint32_t second_slot,
                       uint32_t lineage_row)
{
    const rtk_cell parent = cell_at(colony, slot);
    const daughters made = split(&parent, fraction);
    const uint8_t fixed = (uint8_t)parent.fixed;
    const rtk_cell_columns first = {.count = 1,
                                    .position = made.position[0],
                                    .direction = parent.direction,
                                    .length = &made.length[0]};
    const rtk_cell_columns second = {.count = 1,
                                     .position = made.position[1],
                                     .direction = parent.direction,
                                     .length = &made.length[1],
                                     .radius = &parent.radius,
                                     .growth_rate = &parent.growth_rate,
                                     .cell_type = &parent.cell_type,
                                     .fixed = &fixed,
                                     .species = species_at(colony, slot)};
    rtk_columns_update(colony, &first, &slot);
    rtk_columns_fill(colony, &second, second_slot, false);
    note_birth(colony, lineage_row, name_cell(colony, slot), parent.id);
    note_birth(colony, lineage_row + 1, name_cell(colony, second_slot), parent.id);
}

static rtk_status divide(rtk_colony *colony, const rtk_call *call, const selection *parents)
{
    uint32_t count = (uint32_t)parents->count;
    const float *fractions = call->arguments[1].size == 0 ? NULL : call->arguments[1].data;
    if (fractions != NULL && call->arguments[1].size != count * sizeof *fractions) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "the fractions do not match the cells; give one for each");
    }
    for (uint32_t i = 0; i < count; i++) {
        RTK_COLONY_TRY(
            check_division(colony, parents->slots[i], fractions == NULL ? 0.5f : fractions[i]));
    }
    rtk_module *module = colony->module;
    uint32_t cells = rtk_colony_count(colony), births = rtk_module_rows(module, colony->lineage);
    RTK_COLONY_TRY(check_ids_left(colony, 2 * (uint64_t)count));
    RTK_COLONY_TRY(rtk_module_reserve(module, colony->cells, (uint64_t)cells + count));
    RTK_COLONY_TRY(rtk_module_reserve(module, colony->lineage, births + 2 * (uint64_t)count));
    RTK_COLONY_TRY(rtk_index_prepare(colony, 2 * (size_t)count));
    rtk_module_resize(module, colony->cells, cells + count);
    rtk_module_resize(module, colony->lineage, births + 2 * count);
    for (uint32_t i = 0; i < count; i++) {
        divide_one(colony, parents->slots[i], fractions == NULL ? 0.5f : fractions[i], cells + i,
                   births + 2 * i);
    }
    rtk_index_settle(colony);
    return RTK_OK;
}

rtk_status rtk_do_divide_cells(void *self, const rtk_call *call)
{
    return with_selection(self, call, true, divide);
}

static rtk_status remove_all(rtk_colony *colony, const rtk_call *call, const selection *cells)
{
    (void)call;
    uint32_t count = rtk_colony_count(colony);
    RTK_COLONY_TRY(rtk_module_reserve(colony->module, colony->cells, count - cells->count));
    RTK_COLONY_TRY(rtk_index_prepare(colony, cells->count));
    const uint64_t *ids = rtk_cells_read(colony, RTK_CELL_ID);
    for (size_t i = 0; i < cells->count; i++, count--) {
        uint32_t slot = rtk_index_find(&colony->index, ids, count, cells->ids[i]);
        rtk_module_remove(colony->module, colony->cells, slot);
        if (slot < count - 1) {
            rtk_index_put(&colony->index, ids[slot], slot);
        }
    }
    rtk_index_settle(colony);
    return RTK_OK;
}

rtk_status rtk_do_remove_cells(void *self, const rtk_call *call)
{
    return with_selection(self, call, true, remove_all);
}

rtk_status rtk_do_get_cell(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    uint64_t id;
    uint32_t slot;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, true));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, &id, sizeof id));
    RTK_COLONY_TRY(find_slots(colony, &id, 1, &slot));
    const rtk_cell_result *result = call->result;
    *result->cell = cell_at(colony, slot);
    const float *species = species_at(colony, slot);
    if (result->species != NULL && species != NULL) {
        memcpy(result->species, species, colony->species_count * sizeof(float));
    }
    return RTK_OK;
}

rtk_status rtk_do_find_slots(void *self, const rtk_call *call)
{
    size_t count;
    RTK_COLONY_TRY(rtk_colony_admit(self, call, true));
    RTK_COLONY_TRY(rtk_colony_count_items(self, call, 0, sizeof(uint64_t), &count));
    return find_slots(self, call->arguments[0].data, count, call->result);
}

rtk_status rtk_do_get_parent(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    uint64_t id;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, true));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, &id, sizeof id));
    const uint64_t *children = rtk_module_read(colony->module, colony->lineage, CHILD);
    const uint64_t *parents = rtk_module_read(colony->module, colony->lineage, PARENT);
    uint32_t count = rtk_module_rows(colony->module, colony->lineage), low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (children[middle] < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *(uint64_t *)call->result = low < count && children[low] == id ? parents[low] : 0;
    return RTK_OK;
}
