// Turns a parallel plan into steps over registers, reusing each register as soon as it is free so
// that a block's values stay in the first-level cache.
#include "plan/steps.h"
#include "plan/timing.h"

// Blocks are halved until their lanes fit the first size. A plan whose one chunk exceeds the second
// is left to the scalar executor.
#define PREFERRED_LANES_BYTES (64u << 10)
#define MOST_LANES_BYTES (1u << 20)

// Blocks that need no masks are doubled while they, and the columns that they touch, fit this.
#define STRAIGHT_BYTES (24u << 10)

// The constants begin with a chunk of zeros, which stands for any absent operand.
#define ZEROS ((rtk_place){RTK_BASE_CONSTANTS, 0, 0})
#define WIDE_CHUNK_BYTES (RTK_CHUNK_LANES * sizeof(uint64_t))

typedef struct note {
    uint32_t first_step;
    uint32_t expiring; ///< the first of the values whose registers are free after this instruction
    uint32_t next;     ///< in such a list, and later in the list of free registers
} note;

typedef struct translator {
    const rtk_plan *plan;
    const rtk_fact *facts;
    const rtk_timing *timings;
    note *notes;
    rtk_vector_program *program;
    const rtk_operation_steps *operations;
    const rtk_fusion_steps *fusions;
    const rtk_move_steps *moves;
    const rtk_control_steps *control;
    uint32_t step_count, scope_count;
    uint32_t free[2];  ///< by width, a value whose register can be taken over, or RTK_NONE
    size_t lane_bytes; ///< for one row
    size_t uniform_bytes, constant_bytes;
    rtk_place rows, counters;              ///< a stride of 0 until they are needed
    rtk_place cursors[RTK_PLAN_MAX_DEPTH]; ///< likewise, by depth
} translator;

// Until the number of lanes is chosen, an offset among the lanes is that of a one-lane block.
static rtk_place reserve(translator *t, size_t item_size, size_t length)
{
    rtk_place place = {RTK_BASE_LANES, (uint32_t)t->lane_bytes,
                       (uint32_t)item_size * RTK_CHUNK_LANES};
    t->lane_bytes += item_size * length;
    return place;
}

static rtk_place reserve_once(translator *t, rtk_place *place, size_t item_size)
{
    if (place->stride == 0) {
        *place = reserve(t, item_size, 1);
    }
    return *place;
}

static bool is_wide(const rtk_instruction *instruction)
{
    return instruction->opcode == RTK_CODE_FIND || rtk_is_wide(instruction->type);
}

static size_t item_size(const rtk_instruction *instruction)
{
    return is_wide(instruction) ? 8 : 4;
}

static rtk_place take_register(translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    rtk_place *place = &t->program->places[at];
    if (t->facts[at].uniform) {
        *place = (rtk_place){RTK_BASE_UNIFORMS, (uint32_t)t->uniform_bytes, 0};
        t->uniform_bytes += item_size(instruction) * RTK_CHUNK_LANES;
        return *place;
    }
    uint32_t *free = &t->free[is_wide(instruction)];
    if (*free == RTK_NONE) {
        *place = reserve(t, item_size(instruction), 1);
    } else {
        *place = t->program->places[*free];
        *free = t->notes[*free].next;
    }
    note *end = &t->notes[t->timings[at].last_use];
    t->notes[at].next = end->expiring;
    end->expiring = at;
    return *place;
}

static void free_registers(translator *t, uint32_t at)
{
    while (t->notes[at].expiring != RTK_NONE) {
        uint32_t value = t->notes[at].expiring;
        uint32_t *free = &t->free[is_wide(&t->plan->instructions[value])];
        t->notes[at].expiring = t->notes[value].next;
        t->notes[value].next = *free;
        *free = value;
    }
}

// For a step that is done with each lane's operands when it sets that lane's result.
static rtk_place take_operands_register(translator *t, uint32_t at)
{
    free_registers(t, at);
    return take_register(t, at);
}

static rtk_place place_or_zeros(const translator *t, uint32_t value)
{
    return value == RTK_NONE ? ZEROS : t->program->places[value];
}

static rtk_place place_of(const translator *t, uint32_t at, uint32_t operand)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    return operand < instruction->operand_count ? place_or_zeros(t, instruction->operands[operand])
                                                : ZEROS;
}

// Emits a step whose a, b and c are the instruction's operands.
static rtk_step *emit(translator *t, rtk_step_code *code, uint32_t at)
{
    rtk_step *step = &t->program->steps[t->step_count++];
    *step = (rtk_step){code, ZEROS, ZEROS, ZEROS, ZEROS, ZEROS, at, 0, 0};
    if (at < t->plan->instruction_count) {
        step->a = place_of(t, at, 0);
        step->b = place_of(t, at, 1);
        step->c = place_of(t, at, 2);
    }
    return step;
}

static rtk_step *emit_value(translator *t, rtk_step_code *code, uint32_t at)
{
    rtk_step *step = emit(t, code, at);
    step->result = take_register(t, at);
    return step;
}

static rtk_step_code *unfused_code(const translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    if (instruction->opcode == RTK_CODE_SELECT) {
        return t->moves->select[is_wide(instruction)];
    }
    rtk_step_code *shortcut = t->operations->shortcuts[instruction->link];
    rtk_step_code *costly =
        t->timings[at].all_active ? NULL : rtk_lane_path.costly[instruction->link];
    return shortcut != NULL ? shortcut
           : costly != NULL ? costly
                            : t->operations->operations[instruction->link];
}

// Emits an OP or SELECT, with whatever it absorbed, all but its result.
static rtk_step *emit_operation(translator *t, uint32_t at, bool canonical)
{
    const rtk_fusion *fusion = &t->timings[at].fusion;
    if (fusion->kind == RTK_FUSION_NONE) {
        return emit(t, unfused_code(t, at), at);
    }
    rtk_step *step = emit(t, t->fusions->kinds[fusion->kind], at);
    step->a = place_or_zeros(t, fusion->a);
    step->b = place_or_zeros(t, fusion->b);
    step->c = place_or_zeros(t, fusion->c);
    step->d = place_or_zeros(t, fusion->d);
    step->number = canonical;
    return step;
}

// Emits the step that delivers the last operand of a VARIABLE, SET or WRITE, all but its result.
static rtk_step *emit_delivery(translator *t, uint32_t at, rtk_storage storage)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    uint32_t value = instruction->operands[instruction->operand_count - 1];
    if (t->timings[value].position == at) {
        return emit_operation(t, value, storage == RTK_STORAGE_F32);
    }
    bool masked = instruction->opcode != RTK_CODE_VARIABLE && !t->timings[at].unmasked;
    rtk_step *step = emit(t, (masked ? t->moves->blend : t->moves->copy)[storage], at);
    step->a = t->program->places[value];
    return step;
}

static rtk_storage loaded_as(uint32_t type)
{
    return type == RTK_BOOL    ? RTK_STORAGE_BOOL
           : rtk_is_wide(type) ? RTK_STORAGE_64
                               : RTK_STORAGE_32;
}

static rtk_storage stored_as(uint32_t type)
{
    return type == RTK_F32 ? RTK_STORAGE_F32 : type == RTK_F64 ? RTK_STORAGE_F64 : loaded_as(type);
}

static rtk_place open_window(translator *t, const rtk_instruction *access, uint32_t type)
{
    rtk_window *windows = t->program->windows;
    const rtk_window wanted = {access->immediates[0], access->immediates[1],
                               (uint32_t)rtk_scalar_size((rtk_scalar)type)};
    uint32_t count = t->program->window_count;
    // Sharing only with recent windows keeps translation linear in the plan's length.
    uint32_t number = count > 64 ? count - 64 : 0;
    while (number < count &&
           (windows[number].use != wanted.use || windows[number].column != wanted.column)) {
        number++;
    }
    if (number == count) {
        windows[t->program->window_count++] = wanted;
        t->program->window_bytes += wanted.item_size;
    }
    return (rtk_place){RTK_BASE_WINDOWS + number, 0, wanted.item_size * RTK_CHUNK_LANES};
}

static bool needs_mask(const translator *t, uint32_t at)
{
    switch (t->plan->instructions[at].opcode) {
    case RTK_CODE_OP:
    case RTK_CODE_SELECT:
    case RTK_CODE_CONTEXT:
    case RTK_CODE_VARIABLE:
    case RTK_CODE_SET:
        return false;
    case RTK_CODE_READ:
    case RTK_CODE_WRITE:
        return !t->facts[at].uniform && (!t->timings[at].windowed || t->facts[at].checks_index);
    default:
        return !t->facts[at].uniform;
    }
}

static bool needs_rows(const translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    return (instruction->opcode == RTK_CODE_READ || instruction->opcode == RTK_CODE_WRITE) &&
           t->plan->uses[instruction->immediates[0]].kind == RTK_USE_OWN &&
           !t->timings[at].windowed;
}

static void emit_read(translator *t, uint32_t at)
{
    const rtk_instruction *read = &t->plan->instructions[at];
    rtk_storage storage = loaded_as(read->type);
    if (t->timings[at].in_place) {
        t->program->places[at] = open_window(t, read, read->type);
    } else if (t->timings[at].windowed) {
        rtk_step_code *code = read->type == RTK_BOOL ? t->moves->widen : t->moves->copy[storage];
        emit_value(t, code, at)->a = open_window(t, read, read->type);
    } else {
        rtk_step_code *const *codes = t->plan->uses[read->immediates[0]].kind == RTK_USE_LOOKUP
                                          ? rtk_lane_path.look_up
                                      : read->immediates[2] == 1 ? t->moves->gather
                                                                 : rtk_lane_path.read;
        rtk_step *step = emit_value(t, codes[storage], at);
        step->a = needs_rows(t, at) ? t->rows : step->a;
        step->number = read->immediates[2];
    }
}

static void emit_write(translator *t, uint32_t at)
{
    const rtk_instruction *write = &t->plan->instructions[at];
    uint32_t type = t->plan->instructions[write->operands[2]].type;
    if (t->timings[at].windowed) {
        rtk_place window = open_window(t, write, type);
        emit_delivery(t, at, stored_as(type))->result = window;
        if (t->timings[write->operands[2]].position == at) {
            t->program->places[write->operands[2]] = window;
        }
    } else {
        rtk_step *step = emit(t, rtk_lane_path.write[stored_as(type)], at);
        step->a = t->rows;
        step->number = write->immediates[2];
    }
}

// Until finish() runs, a jump is one more than the instruction that it goes to.
static rtk_step *emit_scoped(translator *t, rtk_step_code *code, uint32_t at, uint32_t opener,
                             uint32_t target)
{
    rtk_step *step = emit(t, code, at);
    step->number = t->timings[opener].depth;
    step->jump = target == RTK_NONE ? 0 : (int32_t)target + 1;
    t->scope_count = step->number < t->scope_count ? t->scope_count : step->number + 1;
    return step;
}

// Where the next lanes wait when none is left at `at`.
static uint32_t closer_around(const translator *t, uint32_t at)
{
    uint32_t scope = t->facts[at].scope;
    return scope == RTK_NONE ? t->plan->instruction_count : t->plan->instructions[scope].link;
}

static void emit_each(translator *t, uint32_t at)
{
    rtk_place cursors = reserve_once(t, &t->cursors[t->timings[at].depth], sizeof(rtk_cursor));
    emit_scoped(t, t->control->open, at, at, RTK_NONE);
    emit(t, rtk_lane_path.open_cursors, at)->result = cursors;
    t->notes[at].first_step = t->step_count;
    rtk_step *next = emit_scoped(t, t->control->next, at, at, t->plan->instructions[at].link);
    next->a = cursors;
    next->result = take_register(t, at);
}

static void emit_control(translator *t, uint32_t at)
{
    const rtk_control_steps *control = t->control;
    const rtk_instruction *instruction = &t->plan->instructions[at];
    switch (instruction->opcode) {
    case RTK_CODE_BLOCK:
    case RTK_CODE_LOOP:
        emit_scoped(t, control->open, at, at, RTK_NONE);
        t->notes[at].first_step = t->step_count;
        break;
    case RTK_CODE_EACH:
        emit_each(t, at);
        break;
    case RTK_CODE_IF:
        emit_scoped(t, control->branch, at, at, instruction->link);
        break;
    case RTK_CODE_ELSE:
        emit_scoped(t, control->other_branch, at, at, instruction->link);
        break;
    case RTK_CODE_END:
        if (t->plan->instructions[instruction->link].opcode == RTK_CODE_LOOP) {
            emit_scoped(t, control->repeat, at, at, instruction->link)->a =
                reserve_once(t, &t->counters, sizeof(uint32_t));
        } else if (t->plan->instructions[instruction->link].opcode == RTK_CODE_EACH) {
            emit_scoped(t, control->again, at, at, instruction->link);
        }
        emit_scoped(t, control->close, at, at, closer_around(t, at));
        break;
    default:
        emit_scoped(t, instruction->operands[0] == RTK_NONE ? control->leave_all : control->leave,
                    at, instruction->immediates[0], closer_around(t, at));
    }
}

static size_t constant_size(const rtk_instruction *instruction)
{
    size_t length =
        instruction->opcode == RTK_CODE_CONST ? RTK_CHUNK_LANES : instruction->immediate_count / 2;
    return (length * item_size(instruction) + RTK_ALIGNMENT - 1) / RTK_ALIGNMENT * RTK_ALIGNMENT;
}

static void place_constant(translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    void *items = t->program->constants + t->constant_bytes;
    t->program->places[at] = (rtk_place){RTK_BASE_CONSTANTS, (uint32_t)t->constant_bytes, 0};
    t->constant_bytes += constant_size(instruction);
    if (instruction->opcode == RTK_CODE_TABLE) {
        rtk_table_unpack(instruction, items);
        return;
    }
    for (uint32_t i = 0; i < RTK_CHUNK_LANES; i++) {
        if (is_wide(instruction)) {
            ((uint64_t *)items)[i] = rtk_constant_bits(instruction, 0);
        } else {
            ((uint32_t *)items)[i] = instruction->immediates[0];
        }
    }
}

static void emit_instruction(translator *t, uint32_t at)
{
    const rtk_instruction *instructions = t->plan->instructions, *instruction = &instructions[at];
    const rtk_lane_steps *lanes = &rtk_lane_path;
    bool wide = is_wide(instruction);
    rtk_step *step;
    if (t->facts[at].origin != at) {
        t->program->places[at] = t->program->places[t->facts[at].origin];
        return;
    }
    if (t->facts[at].checks_index) {
        step = emit(t, t->control->bounds, at);
        step->a = instruction->opcode == RTK_CODE_TOTAL ? step->a : step->b;
        step->number = rtk_indexed_length(t->plan, instruction);
    }
    switch (instruction->opcode) {
    case RTK_CODE_CONST:
    case RTK_CODE_TABLE:
        place_constant(t, at);
        break;
    case RTK_CODE_OP:
    case RTK_CODE_SELECT:
        step = emit_operation(t, at, false);
        step->result = take_operands_register(t, at);
        break;
    case RTK_CODE_CONTEXT:
    case RTK_CODE_EXTENT:
        step =
            emit_value(t, t->facts[at].uniform ? t->moves->broadcast[wide] : t->moves->context, at);
        step->number = instruction->immediates[0];
        break;
    case RTK_CODE_VARIABLE:
        step = emit_delivery(t, at, wide ? RTK_STORAGE_64 : RTK_STORAGE_32);
        step->result = take_operands_register(t, at);
        break;
    case RTK_CODE_SET:
        wide = is_wide(&instructions[instruction->operands[0]]);
        emit_delivery(t, at, wide ? RTK_STORAGE_64 : RTK_STORAGE_32)->result = place_of(t, at, 0);
        break;
    case RTK_CODE_ARRAY:
        step = emit(t, t->moves->fill[wide], at);
        step->number = instruction->immediates[0];
        step->result = t->program->places[at] = reserve(t, item_size(instruction), step->number);
        break;
    case RTK_CODE_GET: {
        bool constant = instructions[instruction->operands[0]].opcode == RTK_CODE_TABLE;
        emit_value(t, (constant ? lanes->get_constant : lanes->get)[wide], at);
        break;
    }
    case RTK_CODE_PUT:
        emit(t, lanes->put[is_wide(&instructions[instruction->operands[0]])], at);
        break;
    case RTK_CODE_READ:
        emit_read(t, at);
        break;
    case RTK_CODE_WRITE:
        emit_write(t, at);
        break;
    case RTK_CODE_HAS:
        emit_value(t, lanes->has, at);
        break;
    case RTK_CODE_FIND:
        emit_value(t, lanes->find, at);
        break;
    case RTK_CODE_SITE:
        emit_value(t, t->control->site, at);
        break;
    case RTK_CODE_KEY:
        emit_value(t, lanes->key[wide], at);
        break;
    case RTK_CODE_CHECK:
        emit(t, t->control->check, at);
        break;
    case RTK_CODE_TOTAL:
        emit(t, lanes->total, at);
        break;
    default:
        if (instruction->opcode >= RTK_CODE_SPAWN) {
            emit(t, lanes->effect, at);
        } else {
            emit_control(t, at);
        }
    }
}

static size_t aligned(size_t size)
{
    return (size + RTK_ALIGNMENT - 1) / RTK_ALIGNMENT * RTK_ALIGNMENT;
}

static void spread(rtk_place *place, uint32_t lanes)
{
    place->offset *= place->base == RTK_BASE_LANES ? lanes : 1;
}

// Chooses the number of lanes, lays out the scratch, and resolves the jumps.
static void finish(translator *t)
{
    rtk_vector_program *program = t->program;
    if (t->lane_bytes > MOST_LANES_BYTES / RTK_CHUNK_LANES) {
        return;
    }
    uint32_t lanes = RTK_BLOCK_ROWS;
    while (lanes > RTK_CHUNK_LANES && lanes * t->lane_bytes > PREFERRED_LANES_BYTES) {
        lanes /= 2;
    }
    size_t row_bytes = t->lane_bytes + t->program->window_bytes;
    while (program->straight && row_bytes > 0 && 2 * lanes * row_bytes <= STRAIGHT_BYTES) {
        lanes *= 2;
    }
    program->lanes = lanes;
    program->step_count = t->step_count;
    for (uint32_t i = 0; i < t->step_count; i++) {
        rtk_step *step = &program->steps[i];
        spread(&step->result, lanes);
        spread(&step->a, lanes);
        spread(&step->b, lanes);
        spread(&step->c, lanes);
        spread(&step->d, lanes);
        if (step->jump != 0) {
            step->jump = (int32_t)t->notes[step->jump - 1].first_step - (int32_t)i;
        }
    }
    for (uint32_t at = 0; at < t->plan->instruction_count; at++) {
        spread(&program->places[at], lanes);
    }
    size_t bases = RTK_BASE_WINDOWS + (size_t)program->window_count;
    program->scopes_offset = aligned(sizeof(rtk_frame) + bases * sizeof(char *));
    program->uniforms_offset = program->scopes_offset + aligned(t->scope_count * sizeof(rtk_scope));
    program->lanes_offset = program->uniforms_offset + t->uniform_bytes;
    program->scratch_size = program->lanes_offset + lanes * t->lane_bytes;
}

static bool translate(rtk_heap *heap, translator *t)
{
    rtk_vector_program *program = t->program;
    const uint32_t count = t->plan->instruction_count;
    size_t constant_bytes = WIDE_CHUNK_BYTES, window_count = 0, step_count = 3;
    bool rows = false;
    for (uint32_t at = 0; at < count; at++) {
        const rtk_instruction *instruction = &t->plan->instructions[at];
        t->notes[at].expiring = RTK_NONE;
        if (!t->facts[at].needed) {
            continue;
        }
        if (instruction->opcode == RTK_CODE_CONST || instruction->opcode == RTK_CODE_TABLE) {
            constant_bytes += constant_size(instruction);
        }
        window_count += t->timings[at].windowed;
        step_count += instruction->opcode == RTK_CODE_EACH ? 3 : 2;
        rows = rows || needs_rows(t, at);
        program->straight = program->straight && !needs_mask(t, at);
    }
    program->steps = rtk_allocate(heap, step_count, sizeof *program->steps);
    program->places = rtk_allocate_zeroed(heap, count, sizeof *program->places);
    program->windows = rtk_allocate(heap, window_count, sizeof *program->windows);
    program->constants = rtk_allocate_zeroed(heap, constant_bytes, 1);
    if (program->steps == NULL || program->places == NULL || program->windows == NULL ||
        program->constants == NULL) {
        return false;
    }

    for (uint32_t at = 0; at < count; at++) {
        if (t->facts[at].needed && t->facts[at].uniform) {
            emit_instruction(t, at);
        }
    }
    emit(t, t->control->stop, count);
    program->body = t->step_count;
    if (rows) {
        emit(t, t->moves->rows, count)->result = reserve_once(t, &t->rows, sizeof(uint32_t));
    }
    for (uint32_t at = 0; at < count; at++) {
        t->notes[at].first_step = t->step_count;
        if (t->facts[at].needed && !t->facts[at].uniform && !rtk_is_deferred(t->timings, at)) {
            emit_instruction(t, at);
        }
        free_registers(t, at);
    }
    t->notes[count].first_step = t->step_count;
    emit(t, t->control->stop, count);
    finish(t);
    return true;
}

bool rtk_vector_translate(rtk_heap *heap, const rtk_plan *plan, rtk_isa isa,
                          rtk_vector_program *program)
{
    *program = (rtk_vector_program){.plan = plan, .straight = true};
    rtk_fact *facts = rtk_analyse(heap, plan);
    rtk_timing *timings = facts == NULL ? NULL : rtk_time_plan(heap, plan, facts);
    note *notes = rtk_allocate(heap, (size_t)plan->instruction_count + 1, sizeof *notes);
    translator t = {
        .plan = plan,
        .facts = facts,
        .timings = timings,
        .notes = notes,
        .program = program,
        .operations = RTK_ISA_SELECT(isa, rtk_operation_path),
        .fusions = RTK_ISA_SELECT(isa, rtk_fusion_path),
        .moves = RTK_ISA_SELECT(isa, rtk_move_path),
        .control = RTK_ISA_SELECT(isa, rtk_control_path),
        .free = {RTK_NONE, RTK_NONE},
        .constant_bytes = WIDE_CHUNK_BYTES,
    };
    bool done = timings != NULL && notes != NULL && translate(heap, &t);
    rtk_release(heap, notes);
    rtk_release(heap, timings);
    rtk_release(heap, facts);
    return done;
}

void rtk_vector_release(const rtk_heap *heap, rtk_vector_program *program)
{
    rtk_release(heap, program->steps);
    rtk_release(heap, program->places);
    rtk_release(heap, program->windows);
    rtk_release(heap, program->constants);
    *program = (rtk_vector_program){0};
}
