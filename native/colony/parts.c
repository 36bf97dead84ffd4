#include "colony/parts.h"

#include "retick/unstable/binding.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

// Each becomes a few of a plan's instructions, of which there may be 262,144.
#define MOST_INSTRUCTIONS 24576u
#define MOST_CHANNELS 10240u
// A float holds every coordinate exactly.
#define MOST_SITES_PER_AXIS (1u << 24)

#define WORDS(type) (sizeof(type) / sizeof(uint32_t))

const rtk_rate_kind rtk_rate_kinds[RTK_RATE_COUNT] = {
    [RTK_RATE_CONSTANT] = {"constant", 0},
    [RTK_RATE_SPECIES] = {"species", 0},
    [RTK_RATE_POSITION_X] = {"position_x", 0},
    [RTK_RATE_POSITION_Y] = {"position_y", 0},
    [RTK_RATE_POSITION_Z] = {"position_z", 0},
    [RTK_RATE_CELL_LENGTH] = {"cell_length", 0},
    [RTK_RATE_CELL_RADIUS] = {"cell_radius", 0},
    [RTK_RATE_GROWTH_RATE] = {"growth_rate", 0},
    [RTK_RATE_CELL_TYPE] = {"cell_type", 0},
    [RTK_RATE_CELL_VOLUME] = {"cell_volume", 0},
    [RTK_RATE_CELL_SURFACE_AREA] = {"cell_surface_area", 0},
    [RTK_RATE_ADD] = {"add", 2},
    [RTK_RATE_SUBTRACT] = {"subtract", 2},
    [RTK_RATE_MULTIPLY] = {"multiply", 2},
    [RTK_RATE_DIVIDE] = {"divide", 2},
    [RTK_RATE_POWER] = {"power", 2},
    [RTK_RATE_MINIMUM] = {"minimum", 2},
    [RTK_RATE_MAXIMUM] = {"maximum", 2},
    [RTK_RATE_NEGATE] = {"negate", 1},
    [RTK_RATE_EXPONENTIAL] = {"exponential", 1},
    [RTK_RATE_LOGARITHM] = {"logarithm", 1},
    [RTK_RATE_LESS] = {"less", 2},
    [RTK_RATE_LESS_EQUAL] = {"less_equal", 2},
    [RTK_RATE_GREATER] = {"greater", 2},
    [RTK_RATE_GREATER_EQUAL] = {"greater_equal", 2},
    [RTK_RATE_EQUAL] = {"equal", 2},
    [RTK_RATE_SELECT] = {"select", 3},
    [RTK_RATE_SIGNAL] = {"signal", 0},
    [RTK_RATE_CELL_VOLUME_CHANGE_RATE] = {"cell_volume_change_rate", 0},
    [RTK_RATE_MODULO] = {"modulo", 2},
    [RTK_RATE_SINE] = {"sine", 1},
    [RTK_RATE_COSINE] = {"cosine", 1},
    [RTK_RATE_TANGENT] = {"tangent", 1},
    [RTK_RATE_ARCTANGENT] = {"arctangent", 2},
    [RTK_RATE_EFFECTIVE_GROWTH] = {"effective_growth", 0},
};

static const char *const face_names[] = {"x_lower", "x_upper", "y_lower",
                                         "y_upper", "z_lower", "z_upper"};

__attribute__((format(printf, 2, 3))) static bool refuse(char *message, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, RTK_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_finite(float value)
{
    return value >= -FLT_MAX && value <= FLT_MAX;
}

static bool is_amount(float value)
{
    return value >= 0 && value <= FLT_MAX;
}

static bool has_size(const rtk_parts *parts, rtk_chemistry_part part, const char *path,
                     uint64_t size, char *message)
{
    return parts->sizes[part] == size ||
           refuse(message, "%s has %" PRIu32 " entries; give %" PRIu64, path, parts->sizes[part],
                  size);
}

bool rtk_parts_unpack(rtk_parts *parts, uint32_t *carried, const void *packet, size_t size,
                      char *message)
{
    const uint32_t *sizes = packet;
    uint64_t words = RTK_PART_COUNT;
    if (packet == NULL || (uintptr_t)packet % sizeof *sizes != 0 || size / sizeof *sizes < words) {
        return refuse(message, "packet is null, misaligned or too short for its list of sizes");
    }
    *carried = 0;
    for (uint32_t part = 0; part < RTK_PART_COUNT && words <= size / sizeof *sizes; part++) {
        if (sizes[part] != RTK_PART_KEPT) {
            parts->words[part] = sizes[part] > 0 ? sizes + words : NULL;
            parts->sizes[part] = sizes[part];
            words += sizes[part];
            *carried |= 1u << part;
        }
    }
    return words * sizeof *sizes == size ||
           refuse(message, "packet has %zu bytes, which is not what its sizes add up to", size);
}

static bool check_instruction(const rtk_rate_head *head, uint32_t at, char *message)
{
    static const char *const operand_names[] = {"first", "second", "third"};
    const rtk_rate_instruction *now = &rtk_rate_instructions(head)[at];
    if (now->operation >= RTK_RATE_COUNT) {
        return refuse(message, "instructions[%" PRIu32 "].operation is unknown", at);
    }
    if (!is_finite(now->value)) {
        return refuse(message, "instructions[%" PRIu32 "].value is not finite; give a number", at);
    }
    for (uint32_t k = 0; k < rtk_rate_kinds[now->operation].operand_count; k++) {
        if (now->operands[k] >= at) {
            return refuse(message,
                          "instructions[%" PRIu32 "].%s is %" PRIu32
                          "; give the index of an earlier instruction",
                          at, operand_names[k], now->operands[k]);
        }
    }
    bool signal = now->operation == RTK_RATE_SIGNAL;
    if (signal && head->signal_count == 0) {
        return refuse(message,
                      "instructions[%" PRIu32 "].operation reads a signal, which a species plan "
                      "cannot; make a coupled plan",
                      at);
    }
    uint32_t count = signal ? head->signal_count : head->species_count;
    if ((signal || now->operation == RTK_RATE_SPECIES) && now->operands[0] >= count) {
        return refuse(message,
                      "instructions[%" PRIu32 "].first is %" PRIu32 ", and the plan has %" PRIu32
                      " %s; count them from 0",
                      at, now->operands[0], count, signal ? "signals" : "species");
    }
    return true;
}

static bool check_rates(const rtk_parts *parts, rtk_chemistry_part part, char *message)
{
    const rtk_rate_head *head = parts->words[part];
    bool coupled = part == RTK_PART_COUPLED_RATES;
    if (parts->sizes[part] < WORDS(*head) || head->lenient > 1 ||
        parts->sizes[part] != WORDS(*head) + (uint64_t)head->species_count + head->signal_count +
                                  (uint64_t)head->instruction_count * WORDS(rtk_rate_instruction)) {
        return refuse(message, "instructions and outputs are not as the plan's head says");
    }
    if (coupled != (head->signal_count > 0)) {
        return refuse(message,
                      "signal_count is %" PRIu32 "; a coupled plan needs 1 or more, and a species "
                      "plan has none",
                      head->signal_count);
    }
    if (head->instruction_count > MOST_INSTRUCTIONS) {
        return refuse(message, "instructions has %" PRIu32 " entries; give at most %u",
                      head->instruction_count, MOST_INSTRUCTIONS);
    }
    uint32_t channels = head->species_count + head->signal_count;
    // Any colony has the plan of one constant, if only to save it.
    if (channels > MOST_CHANNELS && head->instruction_count > 1) {
        return refuse(message,
                      "species_count and signal_count add up to %" PRIu32 "; give at most %u",
                      channels, MOST_CHANNELS);
    }
    for (uint32_t i = 0; i < head->instruction_count; i++) {
        if (!check_instruction(head, i, message)) {
            return false;
        }
    }
    for (uint32_t i = 0; i < channels; i++) {
        bool signal = i >= head->species_count;
        if (rtk_rate_outputs(head)[i] >= head->instruction_count) {
            return refuse(message,
                          "%soutputs[%" PRIu32 "] is %" PRIu32 ", and there are %" PRIu32
                          " instructions; give the index of one",
                          signal    ? "signal_"
                          : coupled ? "species_"
                                    : "",
                          signal ? i - head->species_count : i, rtk_rate_outputs(head)[i],
                          head->instruction_count);
        }
    }
    return true;
}

static bool check_axis(const rtk_signal_grid *grid, uint32_t axis, char *message)
{
    if (grid->shape[axis] == 0 || grid->shape[axis] > MOST_SITES_PER_AXIS) {
        return refuse(message, "shape[%" PRIu32 "] is %" PRIu32 "; give 1 to %u", axis,
                      grid->shape[axis], MOST_SITES_PER_AXIS);
    }
    if (!is_finite(grid->origin[axis])) {
        return refuse(message, "origin[%" PRIu32 "] is not finite; give a number", axis);
    }
    if (!is_amount(grid->spacing[axis]) || grid->spacing[axis] == 0) {
        return refuse(message, "spacing[%" PRIu32 "] is %g; give a finite number above 0", axis,
                      grid->spacing[axis]);
    }
    for (uint32_t face = 2 * axis; face < 2 * axis + 2; face++) {
        if (grid->boundaries[face] > RTK_BOUNDARY_FIXED) {
            return refuse(message, "boundaries.%s.kind is unknown", face_names[face]);
        }
        if (grid->boundaries[face] != RTK_BOUNDARY_PERIODIC &&
            grid->boundaries[face ^ 1] == RTK_BOUNDARY_PERIODIC) {
            return refuse(message,
                          "boundaries.%s.kind is not periodic, and %s is; make both so, or neither",
                          face_names[face], face_names[face ^ 1]);
        }
    }
    return true;
}

static bool check_signal(const rtk_signal_grid *grid, uint32_t index, char *message)
{
    const rtk_signal *signal = &rtk_grid_signals(grid)[index];
    if (!is_amount(signal->diffusion)) {
        return refuse(message, "diffusion[%" PRIu32 "] is %g; give a finite number, 0 or more",
                      index, signal->diffusion);
    }
    for (uint32_t face = 0; face < 6; face++) {
        float value = signal->outside[face];
        if (!is_finite(signal->advection[face / 2])) {
            return refuse(message, "advection[%" PRIu32 "] is not finite; give three numbers",
                          index);
        }
        if (!(grid->rules == RTK_RULES_NATIVE ? is_amount(value) : is_finite(value))) {
            return refuse(
                message, "boundaries.%s.values[%" PRIu32 "] is %g; give a finite number, 0 or more",
                face_names[face], index, value);
        }
    }
    return true;
}

static bool check_grid(const rtk_parts *parts, char *message)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    if (parts->sizes[RTK_PART_GRID] <= WORDS(*grid) ||
        parts->sizes[RTK_PART_GRID] !=
            WORDS(*grid) + (uint64_t)grid->signal_count * WORDS(rtk_signal)) {
        return refuse(message, "signal_count is not the number of signals, or there are none");
    }
    uint64_t levels = grid->signal_count;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (!check_axis(grid, axis, message)) {
            return false;
        }
        if ((levels *= grid->shape[axis]) > INT32_MAX) {
            return refuse(message, "shape makes more than %d levels; use fewer sites", INT32_MAX);
        }
    }
    for (uint32_t i = 0; i < grid->signal_count; i++) {
        if (!check_signal(grid, i, message)) {
            return false;
        }
    }
    if (grid->integration > RTK_BACKWARD_EULER || grid->rules > RTK_RULES_CELLMODELLER_MIRROR) {
        return refuse(message, "integration or the grid's rules are unknown");
    }
    if (grid->max_iterations == 0) {
        return refuse(message, "solver.max_iterations is 0; give 1 or more");
    }
    bool absolute = is_amount(grid->absolute_tolerance);
    if (!absolute || !is_amount(grid->relative_tolerance)) {
        return refuse(message, "solver.%s_tolerance is %g; give a finite number, 0 or more",
                      absolute ? "relative" : "absolute",
                      absolute ? grid->relative_tolerance : grid->absolute_tolerance);
    }
    return grid->absolute_tolerance > 0 || grid->relative_tolerance > 0 ||
           refuse(message, "solver has two tolerances of 0; make one of them positive");
}

static bool check_obstacles(const rtk_parts *parts, char *message)
{
    const uint32_t *solid = parts->words[RTK_PART_OBSTACLES];
    for (uint32_t i = 0; i < parts->sizes[RTK_PART_OBSTACLES]; i++) {
        if (solid[i] > 1) {
            return refuse(message, "obstacles[%" PRIu32 "] is neither 0 nor 1", i);
        }
    }
    return has_size(parts, RTK_PART_OBSTACLES, "obstacles",
                    rtk_grid_sites(parts->words[RTK_PART_GRID]), message);
}

// `values` has one for each level.
static bool check_amounts(const rtk_parts *parts, const char *path, const float *values,
                          char *message)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    const uint32_t *solid = parts->words[RTK_PART_OBSTACLES];
    uint32_t sites = rtk_grid_sites(grid);
    for (uint32_t i = 0; i < sites * grid->signal_count; i++) {
        if (!(grid->rules == RTK_RULES_NATIVE ? is_amount(values[i]) : is_finite(values[i]))) {
            return refuse(message, "%s[%" PRIu32 "] is %g; give a finite number, 0 or more", path,
                          i, values[i]);
        }
        if (solid != NULL && values[i] != 0 && solid[i % sites]) {
            return refuse(message, "%s[%" PRIu32 "] is %g, at a solid site; give 0 there", path, i,
                          values[i]);
        }
    }
    return true;
}

// Why nothing may cross the face on one side of a site, or null.
static const char *closure(const rtk_parts *parts, uint32_t site, uint32_t face)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    const uint32_t *solid = parts->words[RTK_PART_OBSTACLES];
    uint32_t edge = face % 2 ? grid->shape[face / 2] - 1 : 0;
    if (solid != NULL && solid[site]) {
        return "touches a solid site";
    }
    return grid->boundaries[face] == RTK_BOUNDARY_NO_FLUX &&
                   rtk_grid_coordinate(grid, site, face / 2) == edge
               ? "lies on a no-flux boundary"
               : NULL;
}

static bool check_faces_of(const rtk_parts *parts, uint32_t axis, char *message)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    const float *faces = (const float *)parts->words[RTK_PART_FACES];
    faces += rtk_grid_first_face(grid, axis);
    size_t stride = rtk_grid_stride(grid, axis), size = grid->shape[axis];
    for (uint32_t site = 0; site < rtk_grid_sites(grid); site++) {
        size_t lower = rtk_grid_lower_face(grid, site, axis);
        for (uint32_t side = 0; side < 2; side++) {
            size_t at = lower + side * stride;
            const char *problem = !is_finite(faces[at]) ? "is not finite"
                                  : faces[at] != 0 && size > 1
                                      ? closure(parts, site, 2 * axis + side)
                                      : NULL;
            if (problem != NULL) {
                return refuse(message, "velocity_field.%c_faces[%zu] is %g, and %s; give 0 there",
                              "xyz"[axis], at, faces[at], problem);
            }
        }
        if (grid->boundaries[2 * axis] == RTK_BOUNDARY_PERIODIC && size > 1 &&
            rtk_grid_coordinate(grid, site, axis) == 0 &&
            faces[lower] != faces[lower + size * stride]) {
            return refuse(message,
                          "velocity_field.%c_faces[%zu] differs from face %zu, which on a periodic "
                          "axis is the same face; make them equal",
                          "xyz"[axis], lower + size * stride, lower);
        }
    }
    return true;
}

static bool check_faces(const rtk_parts *parts, char *message)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    for (uint32_t i = 0; i < grid->signal_count; i++) {
        const float *advection = rtk_grid_signals(grid)[i].advection;
        if (advection[0] != 0 || advection[1] != 0 || advection[2] != 0) {
            return refuse(message,
                          "advection[%" PRIu32 "] is not zero, and there is a velocity field; use "
                          "one or the other",
                          i);
        }
    }
    return has_size(parts, RTK_PART_FACES, "velocity_field", rtk_grid_first_face(grid, 3),
                    message) &&
           check_faces_of(parts, 0, message) && check_faces_of(parts, 1, message) &&
           check_faces_of(parts, 2, message);
}

static bool check_history(const rtk_parts *parts, char *message)
{
    const float *values = parts->words[RTK_PART_HISTORY];
    for (uint32_t i = 0; i < parts->sizes[RTK_PART_HISTORY]; i++) {
        if (!is_finite(values[i])) {
            return refuse(message, "history[%" PRIu32 "] is not finite; give a number", i);
        }
    }
    return true;
}

static bool check_part(const rtk_parts *parts, rtk_chemistry_part part, char *message)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    if (part <= RTK_PART_GRID) {
        return part == RTK_PART_GRID ? check_grid(parts, message)
                                     : check_rates(parts, part, message);
    }
    if (part == RTK_PART_HISTORY) {
        return check_history(parts, message);
    }
    if (grid == NULL) {
        return refuse(message, "signal_grid is missing; call configure_signal_grid() first");
    }
    uint32_t levels = rtk_grid_sites(grid) * grid->signal_count;
    const float *values = parts->words[part];
    switch (part) {
    case RTK_PART_OBSTACLES:
        return check_obstacles(parts, message);
    case RTK_PART_REACTION:
        return has_size(parts, part, "reaction", 2 * (uint64_t)levels, message) &&
               check_amounts(parts, "reaction.source_rates", values, message) &&
               check_amounts(parts, "reaction.loss_rates", values + levels, message);
    case RTK_PART_FACES:
        return check_faces(parts, message);
    default:
        return has_size(parts, part, "levels", levels, message) &&
               check_amounts(parts, "levels", values, message);
    }
}

bool rtk_parts_check(const rtk_parts *parts, uint32_t which, char *message)
{
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        if (which >> part & 1 && parts->sizes[part] > 0 && !check_part(parts, part, message)) {
            return false;
        }
    }
    return true;
}

bool rtk_parts_fit(const rtk_parts *parts, uint32_t species_count, char *message)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    for (uint32_t part = 0; part < RTK_PART_GRID; part++) {
        const rtk_rate_head *head = parts->words[part];
        if (head != NULL && head->species_count != species_count) {
            return refuse(message,
                          "species_count is %" PRIu32 " in the plan and %" PRIu32
                          " in the simulation; make them equal",
                          head->species_count, species_count);
        }
    }
    const rtk_rate_head *coupled = parts->words[RTK_PART_COUPLED_RATES];
    uint32_t signals = grid == NULL ? 0 : grid->signal_count;
    if (coupled != NULL && coupled->signal_count != signals) {
        return refuse(message,
                      "signal_count is %" PRIu32 " in the plan and %" PRIu32
                      " in the grid; make them equal",
                      coupled->signal_count, signals);
    }
    if (grid != NULL && grid->rules != RTK_RULES_NATIVE &&
        (grid->integration != RTK_FORWARD_EULER || parts->sizes[RTK_PART_OBSTACLES] > 0 ||
         parts->sizes[RTK_PART_REACTION] > 0 || parts->sizes[RTK_PART_FACES] > 0)) {
        return refuse(message, "signal_grid follows CellModeller's rules, which have no implicit "
                               "solve, obstacles, reaction or velocity field");
    }
    return has_size(parts, RTK_PART_LEVELS, "levels",
                    grid == NULL ? 0 : rtk_grid_sites(grid) * signals, message);
}

rtk_status rtk_chemistry_check(const void *packet, size_t size, char *message)
{
    rtk_parts parts = {0};
    uint32_t carried;
    uint64_t floats = rtk_floats_pin();
    bool valid = message != NULL && rtk_parts_unpack(&parts, &carried, packet, size, message) &&
                 rtk_parts_check(&parts, carried, message);
    rtk_floats_restore(floats);
    return valid ? RTK_OK : RTK_ERR_INVALID_ARGUMENT;
}
