#include "plan/fusion.h"

#include "plan/operations.h"

#define EITHER RTK_NONE
#define PATTERN(outer, side, inner, kind)                                                          \
    {RTK_OPERATION_##outer, RTK_OPERATION_##inner, side, RTK_FUSION_##kind}

// An outer operation, whose operand on one side is an inner one.
static const struct pattern {
    rtk_operation outer, inner;
    uint32_t side;
    rtk_fusion_kind kind;
} patterns[] = {
    PATTERN(add_f32, EITHER, mul_f32, PRODUCT_PLUS),
    PATTERN(sub_f32, 0, mul_f32, PRODUCT_MINUS),
    PATTERN(sub_f32, 1, mul_f32, MINUS_PRODUCT),
    PATTERN(mul_f32, EITHER, add_f32, SUM_TIMES),
    PATTERN(mul_f32, EITHER, sub_f32, DIFFERENCE_TIMES),
    PATTERN(mul_f32, EITHER, mul_f32, PRODUCT_TIMES),
    PATTERN(add_i32, EITHER, mul_i32, PRODUCT_PLUS_INT),
    PATTERN(add_u32, EITHER, mul_u32, PRODUCT_PLUS_INT),
};

typedef struct site {
    const rtk_plan *plan;
    const rtk_fact *facts;
    uint32_t at;
    const uint32_t *operands;
} site;

static bool can_absorb(const site *s, uint32_t operand, rtk_operation operation)
{
    const rtk_instruction *source = &s->plan->instructions[s->operands[operand]];
    return source->opcode == RTK_CODE_OP && source->link == operation &&
           rtk_can_defer(s->plan, s->facts, s->operands[operand], s->at);
}

// Takes over an operand's own two, with a uniform one second if their order does not matter. No
// result depends on which NaN an operation passes on, so sums and products commute.
static void absorb(const site *s, uint32_t operand, rtk_fusion *fusion, uint32_t *first,
                   uint32_t *second)
{
    const rtk_instruction *source = &s->plan->instructions[s->operands[operand]];
    bool commutes = source->link != RTK_OPERATION_sub_f32 && source->type != RTK_BOOL;
    bool swaps = commutes && s->facts[source->operands[0]].uniform;
    *first = source->operands[swaps ? 1 : 0];
    *second = source->operands[swaps ? 0 : 1];
    fusion->absorbed[operand] = s->operands[operand];
}

static void fuse_choice(const site *s, rtk_fusion *fusion)
{
    bool ordered = can_absorb(s, 0, RTK_OPERATION_lt_i32) || can_absorb(s, 0, RTK_OPERATION_lt_fx);
    if (ordered || can_absorb(s, 0, RTK_OPERATION_lt_f32)) {
        fusion->kind = ordered ? RTK_FUSION_IF_LESS_INT : RTK_FUSION_IF_LESS;
        absorb(s, 0, fusion, &fusion->a, &fusion->b);
        fusion->c = s->operands[1];
        fusion->d = s->operands[2];
    }
}

static void fuse_arithmetic(const site *s, uint32_t operation, rtk_fusion *fusion)
{
    bool adds = operation == RTK_OPERATION_add_f32, subtracts = operation == RTK_OPERATION_sub_f32;
    if ((adds || subtracts) && can_absorb(s, 0, RTK_OPERATION_mul_f32) &&
        can_absorb(s, 1, RTK_OPERATION_mul_f32)) {
        fusion->kind = adds ? RTK_FUSION_PRODUCTS_PLUS : RTK_FUSION_PRODUCTS_MINUS;
        absorb(s, 0, fusion, &fusion->a, &fusion->b);
        absorb(s, 1, fusion, &fusion->d, &fusion->c);
        return;
    }
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        for (uint32_t side = 0; patterns[i].outer == operation && side < 2; side++) {
            if (patterns[i].side != 1 - side && can_absorb(s, side, patterns[i].inner)) {
                fusion->kind = patterns[i].kind;
                absorb(s, side, fusion, &fusion->a, &fusion->b);
                fusion->c = s->operands[1 - side];
                return;
            }
        }
    }
    if (adds || subtracts || operation == RTK_OPERATION_mul_f32) {
        fusion->kind = adds        ? RTK_FUSION_SUM
                       : subtracts ? RTK_FUSION_DIFFERENCE
                                   : RTK_FUSION_PRODUCT;
        fusion->b = s->operands[0];
        fusion->c = s->operands[1];
    }
}

rtk_fusion rtk_fuse(const rtk_plan *plan, const rtk_fact *facts, uint32_t at)
{
    const rtk_instruction *instruction = &plan->instructions[at];
    const site s = {plan, facts, at, instruction->operands};
    rtk_fusion fusion = {RTK_FUSION_NONE, RTK_NONE, RTK_NONE,
                         RTK_NONE,        RTK_NONE, {RTK_NONE, RTK_NONE}};
    if (instruction->opcode == RTK_CODE_OP) {
        fuse_arithmetic(&s, instruction->link, &fusion);
    } else if (instruction->opcode == RTK_CODE_SELECT && !rtk_is_wide(instruction->type)) {
        fuse_choice(&s, &fusion);
    }
    return fusion;
}
