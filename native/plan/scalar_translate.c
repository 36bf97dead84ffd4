// Turns a plan into steps over slots, with jumps in place of scopes.
#include "plan/analysis.h"
#include "plan/scalar.h"

typedef struct note {
    uint32_t address;    ///< the slot that points to the instruction's column, array or cursor
    uint32_t first_step; ///< of the instruction, in the body
    bool deferred;       ///< an operation that its user emits
} note;

typedef struct translator {
    const rtk_plan *plan;
    const rtk_fact *facts;
    note *notes;
    rtk_scalar_program *program;
    uint32_t step_count, slot_count;
    size_t table_bytes, local_bytes;
} translator;

static rtk_scalar_step *emit(translator *t, uint32_t code, uint32_t at)
{
    rtk_scalar_step *step = &t->program->steps[t->step_count++];
    *step = (rtk_scalar_step){.code = (uint16_t)code,
                              .jump_if = RTK_JUMP_NEVER,
                              .result = t->program->slots[at],
                              .instruction = at};
    return step;
}

static uint32_t slot_of(const translator *t, const rtk_instruction *instruction, uint32_t operand)
{
    bool present =
        operand < instruction->operand_count && instruction->operands[operand] != RTK_NONE;
    return present ? t->program->slots[instruction->operands[operand]] : RTK_SLOT_ZERO;
}

// Emits a step whose a, b and c are the instruction's operands.
static rtk_scalar_step *emit_plain(translator *t, uint32_t code, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    rtk_scalar_step *step = emit(t, code, at);
    step->a = slot_of(t, instruction, 0);
    step->b = slot_of(t, instruction, 1);
    step->c = slot_of(t, instruction, 2);
    step->number = instruction->immediate_count > 0 ? instruction->immediates[0] : 0;
    return step;
}

// Emits the deferred operation behind an operand if there is one, else `code` on that operand.
static rtk_scalar_step *emit_from(translator *t, uint32_t code, uint32_t at, uint32_t operand)
{
    uint32_t source = t->plan->instructions[at].operands[operand];
    if (t->notes[source].deferred) {
        return emit_plain(t, t->plan->instructions[source].link, source);
    }
    rtk_scalar_step *step = emit(t, code, at);
    step->a = t->program->slots[source];
    return step;
}

static void emit_address(translator *t, uint32_t code, uint32_t at, size_t number)
{
    rtk_scalar_step *step = emit(t, code, at);
    step->result = t->notes[at].address = t->slot_count++;
    step->number = (uint32_t)number;
}

static void emit_column(translator *t, uint32_t at, uint32_t table_slot)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    emit_address(t, RTK_SCALAR_COLUMN, at, instruction->immediates[1]);
    t->program->steps[t->step_count - 1].a = table_slot;
    t->program->steps[t->step_count - 1].b = instruction->immediates[0];
}

static size_t element_size(uint32_t type)
{
    return rtk_is_wide(type) ? 8 : 4;
}

static size_t array_size(uint32_t type, size_t length)
{
    return (length * element_size(type) + 7) / 8 * 8;
}

static void emit_transfer(translator *t, uint32_t at, uint32_t address, uint32_t row,
                          bool in_column)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    bool stores = instruction->type == RTK_VOID;
    uint32_t type =
        stores ? t->plan->instructions[instruction->operands[2]].type : instruction->type;
    uint32_t code = stores ? RTK_SCALAR_STORE32 : RTK_SCALAR_LOAD32;
    if (stores && in_column && (type == RTK_F32 || type == RTK_F64)) {
        code = type == RTK_F32 ? RTK_SCALAR_STORE_F32 : RTK_SCALAR_STORE_F64;
    } else if (in_column && type == RTK_BOOL) {
        code = stores ? RTK_SCALAR_STORE8 : RTK_SCALAR_LOAD8;
    } else if (rtk_is_wide(type)) {
        code = stores ? RTK_SCALAR_STORE64 : RTK_SCALAR_LOAD64;
    }
    if (instruction->operands[1] != RTK_NONE) {
        code += RTK_SCALAR_LOAD8_ITEM - RTK_SCALAR_LOAD8;
    }
    rtk_scalar_step *step = emit_plain(t, code, at);
    step->result = stores ? step->c : step->result;
    step->c = step->b;
    step->b = row;
    step->a = address;
    step->number = rtk_indexed_length(t->plan, instruction);
}

static void emit_access(translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    rtk_use_kind kind = t->plan->uses[instruction->immediates[0]].kind;
    uint32_t row = kind == RTK_USE_OWN ? RTK_SLOT_ROW : slot_of(t, instruction, 0);
    if (kind == RTK_USE_LOOKUP) {
        emit_column(t, at, row + 1);
    }
    emit_transfer(t, at, t->notes[at].address, row, true);
}

// Until link_jumps() runs, a jump's number is an instruction.
static void emit_jump(translator *t, uint32_t code, uint32_t at, uint32_t target)
{
    emit(t, code, at)->number = target;
}

static void emit_branch(translator *t, uint32_t at, uint16_t jump_if, uint32_t target)
{
    rtk_scalar_step *step = emit_from(t, RTK_SCALAR_BRANCH, at, 0);
    step->jump_if = jump_if;
    step->number = target;
}

static void emit_control(translator *t, uint32_t at)
{
    const rtk_instruction *instructions = t->plan->instructions, *instruction = &instructions[at];
    switch (instruction->opcode) {
    case RTK_CODE_EACH: {
        emit(t, RTK_SCALAR_OPEN, at)->a = t->notes[at].address;
        rtk_scalar_step *next = emit(t, RTK_SCALAR_NEXT, at);
        next->a = t->notes[at].address;
        next->b = instruction->immediates[0];
        next->number = instruction->link + 1;
        break;
    }
    case RTK_CODE_IF:
        emit_branch(t, at, RTK_JUMP_IF_FALSE, instruction->link + 1);
        break;
    case RTK_CODE_ELSE:
        emit_jump(t, RTK_SCALAR_JUMP, at, instruction->link + 1);
        break;
    case RTK_CODE_END:
        if (instructions[instruction->link].opcode == RTK_CODE_LOOP) {
            emit_jump(t, RTK_SCALAR_REPEAT, at, instruction->link);
        } else if (instructions[instruction->link].opcode == RTK_CODE_EACH) {
            emit_jump(t, RTK_SCALAR_JUMP, at, instruction->link);
        }
        break;
    case RTK_CODE_LEAVE: {
        uint32_t after = instructions[instruction->immediates[0]].link + 1;
        if (instruction->operands[0] == RTK_NONE) {
            emit_jump(t, RTK_SCALAR_JUMP, at, after);
        } else {
            emit_branch(t, at, RTK_JUMP_IF_TRUE, after);
        }
        break;
    }
    default:
        break;
    }
}

static void emit_instruction(translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    rtk_scalar_step *step;
    switch (instruction->opcode) {
    case RTK_CODE_CONST:
        step = emit(t, RTK_SCALAR_CONSTANT, at);
        step->a = instruction->immediates[0];
        step->b = instruction->immediates[1];
        break;
    case RTK_CODE_OP:
        if (t->facts[at].origin == at) {
            emit_plain(t, instruction->link, at);
        }
        break;
    case RTK_CODE_SELECT:
        emit_plain(t, RTK_SCALAR_SELECT, at);
        break;
    case RTK_CODE_CONTEXT:
    case RTK_CODE_EXTENT:
        emit_plain(t, t->facts[at].uniform ? RTK_SCALAR_LAUNCH_VALUE : RTK_SCALAR_ROW_VALUE, at);
        break;
    case RTK_CODE_VARIABLE:
        emit_from(t, RTK_SCALAR_COPY, at, 0)->result = t->program->slots[at];
        break;
    case RTK_CODE_SET:
        emit_from(t, RTK_SCALAR_COPY, at, 1)->result = slot_of(t, instruction, 0);
        break;
    case RTK_CODE_ARRAY:
        step = emit_plain(t, RTK_SCALAR_FILL, at);
        step->b = step->a;
        step->a = t->notes[at].address;
        step->c = (uint32_t)element_size(instruction->type);
        break;
    case RTK_CODE_TABLE:
        break;
    case RTK_CODE_GET:
    case RTK_CODE_PUT:
        emit_transfer(t, at, t->notes[instruction->operands[0]].address, RTK_SLOT_ZERO, false);
        break;
    case RTK_CODE_READ:
    case RTK_CODE_WRITE:
        emit_access(t, at);
        break;
    case RTK_CODE_HAS:
        emit_plain(t, RTK_SCALAR_HAS, at);
        break;
    case RTK_CODE_FIND:
        emit_plain(t, RTK_SCALAR_FIND, at);
        break;
    case RTK_CODE_SITE:
        emit_plain(t, RTK_SCALAR_SITE, at);
        break;
    case RTK_CODE_KEY:
        step = emit_plain(t, RTK_SCALAR_KEY, at);
        step->b = rtk_is_wide(instruction->type);
        break;
    case RTK_CODE_CHECK:
        emit_plain(t, RTK_SCALAR_CHECK, at);
        break;
    case RTK_CODE_TOTAL:
        emit_plain(t, RTK_SCALAR_TOTAL, at)->number = instruction->immediates[2];
        break;
    default:
        if (instruction->opcode >= RTK_CODE_SPAWN) {
            emit(t, RTK_SCALAR_EFFECT, at);
        } else {
            emit_control(t, at);
        }
    }
}

// Emits what an instruction needs only once in a launch.
static void emit_preparation(translator *t, uint32_t at)
{
    const rtk_instruction *instruction = &t->plan->instructions[at];
    switch (instruction->opcode) {
    case RTK_CODE_TABLE:
        emit_address(t, RTK_SCALAR_IN_TABLES, at, t->table_bytes);
        rtk_table_unpack(instruction, t->program->tables + t->table_bytes);
        t->table_bytes += array_size(instruction->type, instruction->immediate_count / 2);
        break;
    case RTK_CODE_ARRAY:
        emit_address(t, RTK_SCALAR_IN_SCRATCH, at, t->local_bytes);
        t->local_bytes += array_size(instruction->type, instruction->immediates[0]);
        break;
    case RTK_CODE_EACH:
        emit_address(t, RTK_SCALAR_IN_SCRATCH, at, t->local_bytes);
        t->local_bytes += sizeof(rtk_cursor);
        break;
    case RTK_CODE_READ:
    case RTK_CODE_WRITE:
        if (t->plan->uses[instruction->immediates[0]].kind != RTK_USE_LOOKUP) {
            emit_column(t, at, RTK_SLOT_ZERO);
        }
        break;
    default:
        break;
    }
    if (t->facts[at].uniform) {
        emit_instruction(t, at);
    }
}

// Gives out slots, and finds the operations that can deliver straight to a variable or a branch.
// Returns the bytes that the tables need.
static size_t survey(translator *t)
{
    size_t table_bytes = 0;
    for (uint32_t at = 0; at < t->plan->instruction_count; at++) {
        const rtk_instruction *instruction = &t->plan->instructions[at];
        rtk_opcode opcode = instruction->opcode;
        if (!t->facts[at].needed) {
            continue;
        }
        if (t->facts[at].origin != at) {
            t->program->slots[at] = t->program->slots[t->facts[at].origin];
        } else if (instruction->type != RTK_VOID) {
            t->program->slots[at] = t->slot_count;
            t->slot_count += opcode == RTK_CODE_FIND ? 2 : 1;
        }
        if (opcode == RTK_CODE_TABLE) {
            table_bytes += array_size(instruction->type, instruction->immediate_count / 2);
        }
        if (opcode == RTK_CODE_VARIABLE || opcode == RTK_CODE_SET || opcode == RTK_CODE_IF ||
            opcode == RTK_CODE_LEAVE) {
            uint32_t source = instruction->operands[opcode == RTK_CODE_SET ? 1 : 0];
            if (rtk_can_defer(t->plan, t->facts, source, at) &&
                t->plan->instructions[source].opcode == RTK_CODE_OP) {
                t->notes[source].deferred = true;
            }
        }
    }
    return table_bytes;
}

static void link_jumps(translator *t)
{
    for (uint32_t i = t->program->body; i < t->step_count; i++) {
        rtk_scalar_step *step = &t->program->steps[i];
        if (step->jump_if == RTK_JUMP_NEVER && step->code != RTK_SCALAR_JUMP &&
            step->code != RTK_SCALAR_REPEAT && step->code != RTK_SCALAR_NEXT) {
            continue;
        }
        // The only plain jump backwards is to an EACH, whose cursor must not be opened again.
        bool skips_opening = step->number < step->instruction && step->code == RTK_SCALAR_JUMP;
        step->number = t->notes[step->number].first_step + (skips_opening ? 1 : 0);
    }
}

static bool translate(rtk_heap *heap, translator *t)
{
    rtk_scalar_program *program = t->program;
    uint32_t count = t->plan->instruction_count;
    program->slots = rtk_allocate_zeroed(heap, (size_t)count + 1, sizeof *program->slots);
    // An EACH takes the most steps: its cursor's address, OPEN and NEXT.
    program->steps = rtk_allocate(heap, 3 * (size_t)count + 2, sizeof *program->steps);
    if (program->slots == NULL || program->steps == NULL) {
        return false;
    }
    program->tables = rtk_allocate(heap, survey(t), 1);
    if (program->tables == NULL) {
        return false;
    }
    for (uint32_t at = 0; at < count; at++) {
        if (t->facts[at].needed) {
            emit_preparation(t, at);
        }
    }
    emit(t, RTK_SCALAR_NEXT_ROW, count);
    program->body = t->step_count;
    for (uint32_t at = 0; at < count; at++) {
        t->notes[at].first_step = t->step_count;
        if (t->facts[at].needed && !t->facts[at].uniform && !t->notes[at].deferred) {
            emit_instruction(t, at);
        }
    }
    t->notes[count].first_step = t->step_count;
    emit(t, RTK_SCALAR_NEXT_ROW, count);
    link_jumps(t);
    program->slots_offset = t->local_bytes;
    program->scratch_size = t->local_bytes + t->slot_count * sizeof(uint64_t);
    return true;
}

bool rtk_scalar_translate(rtk_heap *heap, const rtk_plan *plan, rtk_scalar_program *program)
{
    *program = (rtk_scalar_program){.plan = plan};
    rtk_fact *facts = rtk_analyse(heap, plan);
    note *notes = rtk_allocate_zeroed(heap, (size_t)plan->instruction_count + 1, sizeof *notes);
    translator t = {plan, facts, notes, program, 0, RTK_FIRST_FREE_SLOT, 0, 0};
    bool done = facts != NULL && notes != NULL && translate(heap, &t);
    rtk_release(heap, notes);
    rtk_release(heap, facts);
    return done;
}

void rtk_scalar_release(const rtk_heap *heap, rtk_scalar_program *program)
{
    rtk_release(heap, program->steps);
    rtk_release(heap, program->slots);
    rtk_release(heap, program->tables);
    *program = (rtk_scalar_program){0};
}
