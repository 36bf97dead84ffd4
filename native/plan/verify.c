// The rules for a plan's instructions. Executors rely on every one of them, and check nothing
// again.
#include "plan/verify.h"

#include <inttypes.h>

#include "plan/operations.h"

#define KIND(name) (1u << RTK_USE_##name)
#define REFUSE(...) rtk_loader_refuse(v->loader, __VA_ARGS__)

// Stands for a type where any scalar will do.
enum {
    ANY_SCALAR = RTK_ROW + 1
};

typedef struct scoping {
    uint32_t holder; ///< the opener or ELSE whose scope holds the result, or RTK_NONE
    bool open;       ///< whether the scope that this instruction began has yet to end
} scoping;

typedef struct verifier {
    rtk_loader *loader;
    rtk_plan *plan;
    rtk_instruction *now;
    scoping *scopes; ///< by instruction
    struct {
        uint32_t opener, branch; ///< they differ after an ELSE
    } stack[RTK_PLAN_MAX_DEPTH];
    uint32_t depth;
    uint64_t elements;
    rtk_use *use;              ///< from the latest take_use()
    const rtk_type_info *type; ///< likewise
} verifier;

static const char *type_name(uint32_t type)
{
    static const char *const names[] = {"void", "bool", "i32", "u32",    "i64", "u64",
                                        "fx",   "f32",  "f64", "entity", "row", "a scalar"};
    return names[type];
}

static bool matches(uint32_t type, uint32_t wanted)
{
    return wanted == ANY_SCALAR ? type != RTK_VOID && type != RTK_ROW : type == wanted;
}

static bool has_counts(verifier *v, uint64_t immediates, uint64_t operands)
{
    if (v->now->immediate_count != immediates) {
        return REFUSE("it has %" PRIu32 " immediates, and needs %" PRIu64, v->now->immediate_count,
                      immediates);
    }
    return v->now->operand_count == operands ||
           REFUSE("it has %" PRIu32 " operands, and needs %" PRIu64, v->now->operand_count,
                  operands);
}

static bool has_type(verifier *v, uint32_t type)
{
    return matches(v->now->type, type) ||
           REFUSE("its type is %s, and must be %s", type_name(v->now->type), type_name(type));
}

static bool has_form(verifier *v, uint32_t type, uint64_t immediates, uint64_t operands)
{
    return has_type(v, type) && has_counts(v, immediates, operands);
}

static bool has_string(verifier *v, uint32_t immediate)
{
    return v->now->immediates[immediate] < v->plan->string_count ||
           REFUSE("there is no string %" PRIu32, v->now->immediates[immediate]);
}

static bool is_absent(const verifier *v, uint32_t operand)
{
    return v->now->operands[operand] == RTK_NONE;
}

// The instruction that an operand names; null, once refused, unless it is visible here.
static const rtk_instruction *source_of(verifier *v, uint32_t operand)
{
    uint32_t source = v->now->operands[operand];
    if (source == RTK_NONE) {
        REFUSE("operand %" PRIu32 " is absent", operand);
    } else if (source >= v->loader->instruction) {
        REFUSE("operand %" PRIu32 " is %" PRIu32 ", not an earlier instruction", operand, source);
    } else if (v->scopes[source].holder != RTK_NONE && !v->scopes[v->scopes[source].holder].open) {
        REFUSE("operand %" PRIu32 " is instruction %" PRIu32 ", whose scope has ended", operand,
               source);
    } else {
        return &v->plan->instructions[source];
    }
    return NULL;
}

static bool has_operand(verifier *v, uint32_t operand, uint32_t type)
{
    const rtk_instruction *source = source_of(v, operand);
    if (source == NULL) {
        return false;
    }
    if (source->opcode == RTK_CODE_ARRAY || source->opcode == RTK_CODE_TABLE) {
        return REFUSE("operand %" PRIu32 " is an array, and must be %s", operand, type_name(type));
    }
    return matches(source->type, type) || REFUSE("operand %" PRIu32 " is %s, and must be %s",
                                                 operand, type_name(source->type), type_name(type));
}

// Whatever gives a row has its use as the first immediate, as does whatever takes one.
static bool has_row(verifier *v, uint32_t operand)
{
    if (!has_operand(v, operand, RTK_ROW)) {
        return false;
    }
    uint32_t use = v->plan->instructions[v->now->operands[operand]].immediates[0];
    return use == v->now->immediates[0] ||
           REFUSE("its row belongs to use %" PRIu32 ", not use %" PRIu32, use,
                  v->now->immediates[0]);
}

static bool has_index(verifier *v, uint32_t operand)
{
    return (is_absent(v, operand) && v->now->immediates[2] == 1) ||
           has_operand(v, operand, RTK_I32);
}

static bool take_use(verifier *v, uint32_t immediate, uint32_t kinds)
{
    uint32_t number = v->now->immediates[immediate];
    if (number >= v->plan->use_count) {
        REFUSE("there is no use %" PRIu32, number);
        return false;
    }
    v->use = &v->plan->uses[number];
    v->type = &v->loader->schema->types[v->use->type];
    return (kinds >> v->use->kind & 1) != 0 ||
           REFUSE("it cannot go through use %" PRIu32 " (%s of '%s')", number,
                  rtk_use_kind_name(v->use->kind), v->type->name);
}

// Checks the immediates use, column and length. Gives the column's type, or void once refused.
static uint32_t take_column(verifier *v, uint32_t kinds)
{
    if (!take_use(v, 0, kinds)) {
        return RTK_VOID;
    }
    uint32_t column = v->now->immediates[1], length = v->now->immediates[2];
    if (column >= v->type->column_count) {
        REFUSE("'%s' has no column %" PRIu32, v->type->name, column);
    } else if (length != v->type->columns[column].length) {
        REFUSE("column %" PRIu32 " of '%s' has length %" PRIu32 ", not %" PRIu32, column,
               v->type->name, v->type->columns[column].length, length);
    } else {
        return v->type->columns[column].scalar;
    }
    return RTK_VOID;
}

static bool is_summable(verifier *v, uint32_t column_type)
{
    return column_type != RTK_VOID &&
           ((column_type != RTK_BOOL && column_type != RTK_ENTITY) ||
            REFUSE("its column holds %s, which is not a number", type_name(column_type)));
}

static bool has_point(verifier *v, uint32_t type)
{
    uint32_t dimensions = is_absent(v, 2) ? 2 : 3;
    if (v->use->dimensions != 0 && v->use->dimensions != dimensions) {
        return REFUSE("it gives '%s' %" PRIu32 " dimensions, and an earlier one gave %" PRIu32,
                      v->type->name, dimensions, v->use->dimensions);
    }
    v->use->dimensions = dimensions;
    return has_operand(v, 0, type) && has_operand(v, 1, type) &&
           (dimensions == 2 || has_operand(v, 2, type));
}

static bool has_constants(verifier *v)
{
    uint32_t type = v->now->type;
    uint64_t highest = type == RTK_BOOL                         ? 1
                       : rtk_scalar_size((rtk_scalar)type) == 4 ? UINT32_MAX
                                                                : UINT64_MAX;
    for (uint32_t i = 0; i < v->now->immediate_count; i += 2) {
        uint64_t bits = (uint64_t)v->now->immediates[i + 1] << 32 | v->now->immediates[i];
        if (bits > highest) {
            return REFUSE("the bits 0x%" PRIx64 " do not fit %s", bits, type_name(type));
        }
    }
    return true;
}

static bool verify_operation(verifier *v)
{
    if (!has_counts(v, 1, v->now->operand_count) || !has_string(v, 0)) {
        return false;
    }
    const char *name = v->plan->strings[v->now->immediates[0]];
    v->now->link = rtk_operation_find(name);
    if (v->now->link == RTK_OPERATION_COUNT) {
        return REFUSE("there is no operation '%s'", name);
    }
    const rtk_signature *signature = &rtk_signatures[v->now->link];
    bool good = has_form(v, signature->result, 1, signature->operand_count);
    for (uint32_t i = 0; good && i < signature->operand_count; i++) {
        good = has_operand(v, i, signature->operands[i]);
    }
    return good;
}

static bool verify_context(verifier *v)
{
    static const uint8_t types[] = {RTK_ENTITY, RTK_I64, RTK_U64, RTK_U32,
                                    RTK_I32,    RTK_I32, RTK_I32};
    if (!has_counts(v, 1, 0)) {
        return false;
    }
    uint32_t which = v->now->immediates[0];
    if (which > RTK_CONTEXT_SITE_Z) {
        return REFUSE("there is no context %" PRIu32, which);
    }
    if (which >= RTK_CONTEXT_SITE_X && v->plan->domain != RTK_DOMAIN_SITES) {
        return REFUSE("only a plan per site has coordinates");
    }
    return has_type(v, types[which]);
}

static bool verify_set(verifier *v)
{
    const rtk_instruction *variable = has_form(v, RTK_VOID, 0, 2) ? source_of(v, 0) : NULL;
    return variable != NULL &&
           (variable->opcode == RTK_CODE_VARIABLE || REFUSE("operand 0 is not a variable")) &&
           has_operand(v, 1, variable->type);
}

static bool verify_array(verifier *v)
{
    if (!has_form(v, ANY_SCALAR, 1, 1) || !has_operand(v, 0, v->now->type)) {
        return false;
    }
    if (v->now->immediates[0] == 0) {
        return REFUSE("it has no elements");
    }
    v->elements += v->now->immediates[0];
    return v->elements <= RTK_PLAN_MAX_ELEMENTS ||
           REFUSE("local arrays have %" PRIu64 " elements in all, and the limit is %u", v->elements,
                  RTK_PLAN_MAX_ELEMENTS);
}

static bool verify_table(verifier *v)
{
    uint32_t count = v->now->immediate_count;
    if (count == 0) {
        return REFUSE("it has no elements");
    }
    return has_form(v, ANY_SCALAR, count + count % 2, 0) && has_constants(v);
}

static bool verify_element(verifier *v, bool puts)
{
    const rtk_instruction *array = has_counts(v, 0, puts ? 3 : 2) ? source_of(v, 0) : NULL;
    if (array == NULL) {
        return false;
    }
    if (array->opcode != RTK_CODE_ARRAY && (puts || array->opcode != RTK_CODE_TABLE)) {
        return REFUSE("operand 0 is not %s", puts ? "a local array" : "an array");
    }
    return has_type(v, puts ? RTK_VOID : array->type) && has_operand(v, 1, RTK_I32) &&
           (!puts || has_operand(v, 2, array->type));
}

static bool verify_access(verifier *v, bool writes)
{
    const uint32_t rowless = KIND(OWN) | KIND(RESOURCE) | KIND(INPUT);
    const uint32_t writable = KIND(OWN) | KIND(RESOURCE) | KIND(LOOKUP) | KIND(GRID);
    const uint32_t readable = writable | KIND(INPUT) | KIND(SPACE) | KIND(EVENTS) | KIND(INPUTS);
    if (!has_counts(v, 3, writes ? 3 : 2)) {
        return false;
    }
    uint32_t type = take_column(v, writes ? writable : readable);
    if (type == RTK_VOID) {
        return false;
    }
    if (writes && v->use->kind != RTK_USE_OWN && v->plan->order == RTK_ORDER_PARALLEL) {
        return REFUSE("only a sequential plan may write to '%s' through a %s use", v->type->name,
                      rtk_use_kind_name(v->use->kind));
    }
    v->use->touches[v->now->immediates[1]] |= writes ? RTK_TOUCH_WRITE : RTK_TOUCH_READ;
    bool good = (rowless >> v->use->kind & 1) != 0
                    ? is_absent(v, 0) || REFUSE("its use has one row, so it takes none")
                    : has_row(v, 0);
    return good && has_index(v, 1) && has_type(v, writes ? RTK_VOID : type) &&
           (!writes || has_operand(v, 2, type));
}

static bool verify_extent(verifier *v)
{
    uint32_t own = v->plan->domain == RTK_DOMAIN_SITES ? KIND(OWN) : 0;
    return has_counts(v, 2, 0) && take_use(v, 0, own | KIND(GRID) | KIND(SPACE)) &&
           (v->now->immediates[1] < 3 ||
            REFUSE("there is no axis %" PRIu32, v->now->immediates[1])) &&
           has_type(v, v->use->kind == RTK_USE_SPACE ? v->loader->schema->real : RTK_I32);
}

static bool verify_each(verifier *v)
{
    if (!has_form(v, RTK_ROW, 2, v->now->operand_count)) {
        return false;
    }
    uint32_t mode = v->now->immediates[1], real = v->loader->schema->real;
    if (mode > RTK_EACH_NEAREST) {
        return REFUSE("there is no mode %" PRIu32, mode);
    }
    if (mode == RTK_EACH_ALL) {
        return has_counts(v, 2, 0) && take_use(v, 0, KIND(EVENTS) | KIND(INPUTS));
    }
    return has_counts(v, 2, mode == RTK_EACH_WITHIN ? 4 : 5) && take_use(v, 0, KIND(SPACE)) &&
           has_point(v, real) && has_operand(v, 3, real) &&
           (mode == RTK_EACH_WITHIN || has_operand(v, 4, RTK_I32));
}

static bool open_scope(verifier *v)
{
    uint32_t at = v->loader->instruction;
    if (v->depth == RTK_PLAN_MAX_DEPTH) {
        return REFUSE("scopes are more than %u deep", RTK_PLAN_MAX_DEPTH);
    }
    v->stack[v->depth].opener = v->stack[v->depth].branch = at;
    v->depth++;
    v->scopes[at] = (scoping){at, true};
    return true;
}

static bool close_scope(verifier *v)
{
    uint32_t at = v->loader->instruction;
    if (v->depth == 0) {
        return REFUSE("no scope is open");
    }
    uint32_t branch = v->stack[v->depth - 1].branch;
    v->scopes[branch].open = false;
    v->plan->instructions[branch].link = at;
    if (v->now->opcode == RTK_CODE_END) {
        v->now->link = v->stack[--v->depth].opener;
        return true;
    }
    v->stack[v->depth - 1].branch = at;
    v->scopes[at].open = true;
    return v->plan->instructions[branch].opcode == RTK_CODE_IF ||
           REFUSE("the open scope is not the first branch of an IF");
}

static bool verify_leave(verifier *v)
{
    if (!has_form(v, RTK_VOID, 1, 1)) {
        return false;
    }
    uint32_t target = v->now->immediates[0];
    if (target >= v->loader->instruction || !v->scopes[target].open ||
        v->plan->instructions[target].opcode > RTK_CODE_EACH) {
        return REFUSE("instruction %" PRIu32 " is not an open BLOCK, LOOP or EACH", target);
    }
    return is_absent(v, 0) || has_operand(v, 0, RTK_BOOL);
}

static bool verify_total(verifier *v)
{
    uint32_t type = has_form(v, RTK_VOID, 4, 2) ? take_column(v, KIND(TOTAL)) : RTK_VOID;
    if (!is_summable(v, type)) {
        return false;
    }
    uint32_t column = v->now->immediates[1], mode = v->now->immediates[3];
    if (mode > RTK_TOTAL_MAX) {
        return REFUSE("there is no mode %" PRIu32, mode);
    }
    uint8_t touch = (uint8_t)(RTK_TOUCH_TOTAL << mode);
    if ((v->use->touches[column] | touch) != touch) {
        return REFUSE("column %" PRIu32 " of '%s' is totalled in two modes", column, v->type->name);
    }
    v->use->touches[column] = touch;
    return has_index(v, 0) && has_operand(v, 1, type);
}

static bool verify_deposit(verifier *v)
{
    uint32_t type = has_form(v, RTK_VOID, 3, 3) ? take_column(v, KIND(GRID)) : RTK_VOID;
    return is_summable(v, type) && has_row(v, 0) && has_index(v, 1) && has_operand(v, 2, type);
}

static bool take_mention(verifier *v, uint32_t immediate, rtk_kind kind)
{
    return take_use(v, immediate, KIND(MENTION)) &&
           (v->type->kind == kind || REFUSE("'%s' is not %s", v->type->name,
                                            kind == RTK_EVENT ? "an event" : "a component"));
}

// Checks the values of the latest use's type from operand `*at` on, and moves past them.
static bool has_values(verifier *v, uint32_t *at)
{
    for (uint32_t column = 0; column < v->type->column_count; column++) {
        const rtk_column_info *info = &v->type->columns[column];
        if (info->length > v->now->operand_count - *at) {
            return REFUSE("it has too few operands for the values of '%s'", v->type->name);
        }
        for (uint32_t element = 0; element < info->length; element++) {
            if (!has_operand(v, (*at)++, info->scalar)) {
                return false;
            }
        }
    }
    return true;
}

static bool verify_spawn(verifier *v)
{
    bool seen[RTK_PLAN_MAX_USES] = {false};
    uint32_t at = 0;
    for (uint32_t i = 0; i < v->now->immediate_count; i++) {
        if (!take_mention(v, i, RTK_COMPONENT)) {
            return false;
        }
        if (seen[v->now->immediates[i]]) {
            return REFUSE("it has '%s' twice", v->type->name);
        }
        seen[v->now->immediates[i]] = true;
        if (!has_values(v, &at)) {
            return false;
        }
    }
    return has_form(v, RTK_VOID, v->now->immediate_count, at);
}

// ADD, EMIT_TO and EMIT_ALL: one type's values, after the entity that gets them, if any.
static bool verify_delivery(verifier *v, rtk_kind kind, bool addressed)
{
    uint32_t at = addressed ? 1 : 0, count = v->now->operand_count;
    return has_form(v, RTK_VOID, 1, count < at ? at : count) && take_mention(v, 0, kind) &&
           (!addressed || has_operand(v, 0, RTK_ENTITY)) && has_values(v, &at) &&
           has_counts(v, 1, at);
}

static bool verify_trace(verifier *v)
{
    uint32_t count = v->now->operand_count;
    if (count > RTK_PLAN_MAX_TRACED) {
        return REFUSE("it has %" PRIu32 " operands, and the limit is %u", count,
                      RTK_PLAN_MAX_TRACED);
    }
    bool good = has_form(v, RTK_VOID, count + 1, count) && has_string(v, 0);
    for (uint32_t i = 0; good && i < count; i++) {
        good = has_string(v, i + 1) && has_operand(v, i, ANY_SCALAR);
    }
    return good;
}

static bool verify_instruction(verifier *v)
{
    uint32_t type = v->now->type;
    switch (v->now->opcode) {
    case RTK_CODE_CONST:
        return has_form(v, ANY_SCALAR, 2, 0) && has_constants(v);
    case RTK_CODE_OP:
        return verify_operation(v);
    case RTK_CODE_SELECT:
        return has_form(v, ANY_SCALAR, 0, 3) && has_operand(v, 0, RTK_BOOL) &&
               has_operand(v, 1, type) && has_operand(v, 2, type);
    case RTK_CODE_CONTEXT:
        return verify_context(v);
    case RTK_CODE_VARIABLE:
        return has_form(v, ANY_SCALAR, 0, 1) && has_operand(v, 0, type);
    case RTK_CODE_SET:
        return verify_set(v);
    case RTK_CODE_ARRAY:
        return verify_array(v);
    case RTK_CODE_TABLE:
        return verify_table(v);
    case RTK_CODE_GET:
    case RTK_CODE_PUT:
        return verify_element(v, v->now->opcode == RTK_CODE_PUT);
    case RTK_CODE_READ:
    case RTK_CODE_WRITE:
        return verify_access(v, v->now->opcode == RTK_CODE_WRITE);
    case RTK_CODE_HAS:
    case RTK_CODE_FIND:
        return has_form(v, v->now->opcode == RTK_CODE_HAS ? RTK_BOOL : RTK_ROW, 1, 1) &&
               take_use(v, 0, KIND(LOOKUP)) && has_operand(v, 0, RTK_ENTITY);
    case RTK_CODE_SITE:
        return has_form(v, RTK_ROW, 1, 3) && take_use(v, 0, KIND(GRID)) && has_point(v, RTK_I32);
    case RTK_CODE_EXTENT:
        return verify_extent(v);
    case RTK_CODE_KEY:
        return has_counts(v, 1, 1) && take_use(v, 0, KIND(SPACE) | KIND(EVENTS) | KIND(INPUTS)) &&
               has_type(v, v->use->kind == RTK_USE_INPUTS ? RTK_I32 : RTK_ENTITY) && has_row(v, 0);
    case RTK_CODE_BLOCK:
    case RTK_CODE_LOOP:
        return has_form(v, RTK_VOID, 0, 0) && open_scope(v);
    case RTK_CODE_EACH:
        return verify_each(v) && open_scope(v);
    case RTK_CODE_IF:
        return has_form(v, RTK_VOID, 0, 1) && has_operand(v, 0, RTK_BOOL) && open_scope(v);
    case RTK_CODE_ELSE:
    case RTK_CODE_END:
        return has_form(v, RTK_VOID, 0, 0) && close_scope(v);
    case RTK_CODE_LEAVE:
        return verify_leave(v);
    case RTK_CODE_CHECK:
        return has_form(v, RTK_VOID, 1, 1) && has_string(v, 0) && has_operand(v, 0, RTK_BOOL);
    case RTK_CODE_TOTAL:
        return verify_total(v);
    case RTK_CODE_SPAWN:
        return verify_spawn(v);
    case RTK_CODE_DESPAWN:
        return has_form(v, RTK_VOID, 0, 1) && has_operand(v, 0, RTK_ENTITY);
    case RTK_CODE_ADD:
        return verify_delivery(v, RTK_COMPONENT, true);
    case RTK_CODE_REMOVE:
        return has_form(v, RTK_VOID, 1, 1) && take_mention(v, 0, RTK_COMPONENT) &&
               has_operand(v, 0, RTK_ENTITY);
    case RTK_CODE_STOP:
        return has_form(v, RTK_VOID, 0, 0);
    case RTK_CODE_EMIT_TO:
    case RTK_CODE_EMIT_ALL:
        return verify_delivery(v, RTK_EVENT, v->now->opcode == RTK_CODE_EMIT_TO);
    case RTK_CODE_DEPOSIT:
        return verify_deposit(v);
    default:
        return verify_trace(v);
    }
}

bool rtk_verify_instructions(rtk_loader *loader)
{
    verifier v = {.loader = loader, .plan = loader->plan};
    v.scopes = rtk_loader_allocate(loader, v.plan->instruction_count, sizeof *v.scopes);
    bool good = v.scopes != NULL;
    for (uint32_t i = 0; good && i < v.plan->instruction_count; i++) {
        loader->instruction = i;
        v.now = &v.plan->instructions[i];
        v.scopes[i].holder = v.depth == 0 ? RTK_NONE : v.stack[v.depth - 1].branch;
        good = verify_instruction(&v);
    }
    if (good && v.depth > 0) {
        loader->instruction = v.stack[v.depth - 1].opener;
        good = rtk_loader_refuse(loader, "its scope has no END");
    }
    rtk_release(loader->heap, v.scopes);
    return good;
}
