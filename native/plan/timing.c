#include "plan/timing.h"

#include "plan/operations.h"

static bool may_list_rows(const rtk_plan *plan)
{
    for (uint32_t i = 0; i < plan->use_count; i++) {
        if (plan->uses[i].kind == RTK_USE_SPACE) {
            return true;
        }
    }
    return false;
}

static bool may_fail(const rtk_instruction *instruction, const rtk_fact *fact)
{
    rtk_opcode opcode = instruction->opcode;
    return fact->checks_index || opcode == RTK_CODE_CHECK || opcode == RTK_CODE_FIND ||
           opcode == RTK_CODE_SITE || opcode == RTK_CODE_LOOP;
}

static void find_masks(const rtk_plan *plan, const rtk_fact *facts, rtk_timing *timings)
{
    const bool listed = may_list_rows(plan);
    uint32_t depth = 0, masked_until = 0;
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *instruction = &plan->instructions[at];
        rtk_opcode opcode = instruction->opcode;
        depth -= opcode == RTK_CODE_ELSE || opcode == RTK_CODE_END;
        timings[at] = (rtk_timing){.position = at, .last_use = at, .depth = depth};
        depth += opcode >= RTK_CODE_BLOCK && opcode <= RTK_CODE_ELSE;

        uint32_t until = 0;
        if (may_fail(instruction, &facts[at])) {
            until = plan->instruction_count;
        } else if (opcode >= RTK_CODE_EACH && opcode <= RTK_CODE_ELSE) {
            until = instruction->link;
        } else if (opcode == RTK_CODE_LEAVE) {
            until = plan->instructions[instruction->immediates[0]].link;
        }
        masked_until = until > masked_until ? until : masked_until;

        if (opcode == RTK_CODE_READ || opcode == RTK_CODE_WRITE) {
            timings[at].windowed = !listed && instruction->immediates[2] == 1 &&
                                   plan->uses[instruction->immediates[0]].kind == RTK_USE_OWN;
            timings[at].unmasked = timings[at].windowed && at >= masked_until;
        } else if (opcode == RTK_CODE_SET) {
            // A lane that is inactive in the variable's own scope has left that scope for good.
            timings[at].unmasked = facts[at].scope == facts[instruction->operands[0]].scope;
        }
    }
}

static bool is_operation(const rtk_instruction *instruction, rtk_operation operation)
{
    return instruction->opcode == RTK_CODE_OP && instruction->link == operation;
}

static bool is_sum(const rtk_instruction *instruction)
{
    return is_operation(instruction, RTK_OPERATION_add_f32) ||
           is_operation(instruction, RTK_OPERATION_sub_f32);
}

// The operand that `at` would best compute itself, if any. The steps of vector_translate.c must
// exist for each case.
static uint32_t operand_to_absorb(const rtk_plan *plan, const rtk_fact *facts,
                                  const rtk_timing *timings, uint32_t at)
{
    const rtk_instruction *instruction = &plan->instructions[at];
    if (instruction->opcode == RTK_CODE_VARIABLE) {
        return instruction->operands[0];
    }
    if (instruction->opcode == RTK_CODE_SET && timings[at].unmasked) {
        return instruction->operands[1];
    }
    if (instruction->opcode == RTK_CODE_WRITE && timings[at].unmasked) {
        const rtk_instruction *value = &plan->instructions[instruction->operands[2]];
        bool needs_pass = value->type == RTK_BOOL || value->type == RTK_F64 ||
                          (value->type == RTK_F32 && !is_sum(value) &&
                           !is_operation(value, RTK_OPERATION_mul_f32));
        return needs_pass ? RTK_NONE : instruction->operands[2];
    }
    for (uint32_t i = is_sum(instruction) ? 2 : 0; i-- > 0;) {
        uint32_t term = instruction->operands[i];
        if (is_operation(&plan->instructions[term], RTK_OPERATION_mul_f32) &&
            rtk_can_defer(plan, facts, term, at)) {
            return term;
        }
    }
    return RTK_NONE;
}

static void defer_operations(const rtk_plan *plan, const rtk_fact *facts, rtk_timing *timings)
{
    for (uint32_t at = plan->instruction_count; at-- > 0;) {
        uint32_t source = facts[at].needed ? operand_to_absorb(plan, facts, timings, at) : RTK_NONE;
        if (rtk_can_defer(plan, facts, source, at)) {
            timings[source].position = timings[at].position;
        }
    }
}

static void find_last_uses(const rtk_plan *plan, const rtk_fact *facts, rtk_timing *timings)
{
    uint32_t loops[RTK_PLAN_MAX_DEPTH], loop_count = 0;
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *instruction = &plan->instructions[at];
        for (uint32_t i = 0; facts[at].needed && i < instruction->operand_count; i++) {
            uint32_t source = instruction->operands[i], use = timings[at].position;
            if (source == RTK_NONE) {
                continue;
            }
            // A value from outside a loop is needed again on the next round.
            for (uint32_t loop = loop_count; loop > 0 && loops[loop - 1] > source; loop--) {
                use = plan->instructions[loops[loop - 1]].link;
            }
            timings[source].last_use =
                use > timings[source].last_use ? use : timings[source].last_use;
        }
        if (instruction->opcode == RTK_CODE_LOOP || instruction->opcode == RTK_CODE_EACH) {
            loops[loop_count++] = at;
        } else if (loop_count > 0 && plan->instructions[loops[loop_count - 1]].link == at) {
            loop_count--;
        }
    }
}

static void find_reads_in_place(const rtk_plan *plan, rtk_timing *timings)
{
    // The next WRITE, by a hash of its column. A collision only costs a copy.
    enum {
        BUCKETS = 509
    };
    uint32_t next_write[BUCKETS];
    for (uint32_t i = 0; i < BUCKETS; i++) {
        next_write[i] = RTK_NONE;
    }
    for (uint32_t at = plan->instruction_count; at-- > 0;) {
        const rtk_instruction *instruction = &plan->instructions[at];
        if (!timings[at].windowed) {
            continue;
        }
        uint32_t *next =
            &next_write[(instruction->immediates[0] * 41 + instruction->immediates[1]) % BUCKETS];
        if (instruction->opcode == RTK_CODE_WRITE) {
            *next = at;
        } else {
            timings[at].in_place = instruction->type != RTK_BOOL && *next >= timings[at].last_use;
        }
    }
}

rtk_timing *rtk_time_plan(rtk_heap *heap, const rtk_plan *plan, const rtk_fact *facts)
{
    rtk_timing *timings = rtk_allocate(heap, plan->instruction_count, sizeof *timings);
    if (timings != NULL) {
        find_masks(plan, facts, timings);
        defer_operations(plan, facts, timings);
        find_last_uses(plan, facts, timings);
        find_reads_in_place(plan, timings);
    }
    return timings;
}
