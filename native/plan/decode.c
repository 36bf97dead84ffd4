// Turns a plan's bytes into an rtk_plan, leaving its meaning to the verifier.
#include <inttypes.h>
#include <string.h>

#include "plan/verify.h"

#define MAGIC 0x504B5452u // "RTKP"

typedef struct reader {
    rtk_loader *loader;
    const uint8_t *bytes;
    size_t at, size;  ///< in words
    const char *part; ///< what is being read, for messages
    size_t text_size; ///< how much of the plan's text is taken
} reader;

static bool read_word(reader *in, uint32_t *word)
{
    if (in->at == in->size) {
        *word = 0;
        return rtk_loader_refuse(in->loader, "it ends inside its %s", in->part);
    }
    *word = in->loader->plan->words[in->at++];
    return true;
}

// Reads the length of a list whose items take at least `item_words` each.
static bool read_count(reader *in, size_t item_words, uint32_t limit, uint32_t *count)
{
    if (!read_word(in, count)) {
        return false;
    }
    if (*count > limit) {
        return rtk_loader_refuse(in->loader, "it has %" PRIu32 " %s, and the limit is %" PRIu32,
                                 *count, in->part, limit);
    }
    if (*count > (in->size - in->at) / item_words) {
        return rtk_loader_refuse(in->loader,
                                 "it ends inside its %s, where a list of %" PRIu32 " begins",
                                 in->part, *count);
    }
    return true;
}

static bool read_list(reader *in, const uint32_t **items, uint32_t *count)
{
    if (!read_count(in, 1, UINT32_MAX, count)) {
        return false;
    }
    *items = in->loader->plan->words + in->at;
    in->at += *count;
    return true;
}

// The bytes in the character at `text`; 0 for a NUL and for anything that is not UTF-8.
static size_t character_size(const uint8_t *text, size_t available)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) {
        return text[0] != 0;
    }
    size_t size = text[0] >= 0xF0 ? 4 : text[0] >= 0xE0 ? 3 : 2;
    if (text[0] < 0xC0 || text[0] >= 0xF8 || size > available) {
        return 0;
    }
    uint32_t code = text[0] & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3Fu);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < lowest[size] || code > 0x10FFFF || surrogate ? 0 : size;
}

static bool read_string(reader *in, uint32_t number, const char **string)
{
    uint32_t length;
    if (!read_word(in, &length)) {
        return false;
    }
    if (length > (in->size - in->at) * 4) {
        return rtk_loader_refuse(in->loader, "it ends inside its %s", in->part);
    }
    const uint8_t *text = in->bytes + in->at * 4;
    for (size_t i = 0, size; i < length; i += size) {
        size = character_size(text + i, length - i);
        if (size == 0) {
            return rtk_loader_refuse(in->loader,
                                     "number %" PRIu32 " of its %s is not UTF-8 without a NUL",
                                     number, in->part);
        }
    }
    for (size_t i = length; i % 4 != 0; i++) {
        if (text[i] != 0) {
            return rtk_loader_refuse(in->loader,
                                     "number %" PRIu32 " of its %s is not padded with zeros",
                                     number, in->part);
        }
    }
    // The word that held the length leaves room for the terminator.
    *string = memcpy(in->loader->plan->text + in->text_size, text, length);
    in->text_size += (size_t)length + 1;
    in->at += ((size_t)length + 3) / 4;
    return true;
}

static bool read_strings(reader *in, const char *part, const char ***strings, uint32_t *count)
{
    in->part = part;
    if (!read_count(in, 1, UINT32_MAX, count)) {
        return false;
    }
    *strings = rtk_loader_allocate(in->loader, *count, sizeof **strings);
    bool good = *strings != NULL;
    for (uint32_t i = 0; good && i < *count; i++) {
        good = read_string(in, i, &(*strings)[i]);
    }
    return good;
}

static bool read_header(reader *in)
{
    uint32_t magic, version, domain, order;
    in->part = "header";
    if (!read_word(in, &magic) || !read_word(in, &version) || !read_word(in, &domain) ||
        !read_word(in, &order)) {
        return false;
    }
    if (magic != MAGIC) {
        return rtk_loader_refuse(in->loader, "it does not begin with RTKP");
    }
    if (version != RTK_PLAN_VERSION) {
        return rtk_loader_refuse(in->loader,
                                 "it has version %" PRIu32 ", and this engine reads version %d; "
                                 "compile the script again",
                                 version, RTK_PLAN_VERSION);
    }
    if (domain > RTK_DOMAIN_SITES) {
        return rtk_loader_refuse(in->loader, "there is no domain %" PRIu32, domain);
    }
    if (order > RTK_ORDER_RANDOM) {
        return rtk_loader_refuse(in->loader, "there is no order %" PRIu32, order);
    }
    if (domain == RTK_DOMAIN_ONCE && order != RTK_ORDER_ROWS) {
        return rtk_loader_refuse(in->loader, "it runs once a tick, so its order must be by rows");
    }
    in->loader->plan->domain = (rtk_domain)domain;
    in->loader->plan->order = (rtk_order)order;
    return true;
}

static bool read_use(reader *in, uint32_t number)
{
    rtk_plan *plan = in->loader->plan;
    const rtk_schema *schema = in->loader->schema;
    uint32_t kind, name;
    if (!read_word(in, &kind) || !read_word(in, &name)) {
        return false;
    }
    if (kind > RTK_USE_MENTION) {
        return rtk_loader_refuse(in->loader, "use %" PRIu32 " has the unknown kind %" PRIu32,
                                 number, kind);
    }
    if (name >= plan->string_count) {
        return rtk_loader_refuse(in->loader, "use %" PRIu32 " names the missing string %" PRIu32,
                                 number, name);
    }
    rtk_type type = 0;
    while (type < schema->count && strcmp(schema->types[type].name, plan->strings[name]) != 0) {
        type++;
    }
    if (type == schema->count) {
        return rtk_loader_refuse(in->loader,
                                 "use %" PRIu32 " names the unknown type '%s'; register it first",
                                 number, plan->strings[name]);
    }
    uint8_t *touches = rtk_loader_allocate(in->loader, schema->types[type].column_count, 1);
    plan->uses[plan->use_count++] = (rtk_use){(rtk_use_kind)kind, type, touches, 0};
    return touches != NULL;
}

static bool read_uses(reader *in)
{
    rtk_plan *plan = in->loader->plan;
    uint32_t count;
    in->part = "uses";
    if (!read_count(in, 2, RTK_PLAN_MAX_USES, &count)) {
        return false;
    }
    plan->uses = rtk_loader_allocate(in->loader, count, sizeof *plan->uses);
    bool good = plan->uses != NULL;
    for (uint32_t i = 0; good && i < count; i++) {
        good = read_use(in, i);
    }
    return good;
}

static bool read_instruction(reader *in, uint32_t number)
{
    rtk_instruction *instruction = &in->loader->plan->instructions[number];
    uint32_t opcode;
    if (!read_word(in, &opcode) || !read_word(in, &instruction->type)) {
        return false;
    }
    if (opcode > RTK_CODE_TRACE) {
        return rtk_loader_refuse(
            in->loader, "instruction %" PRIu32 " has the unknown opcode %" PRIu32, number, opcode);
    }
    if (instruction->type > RTK_ROW) {
        return rtk_loader_refuse(in->loader,
                                 "instruction %" PRIu32 " has the unknown type %" PRIu32, number,
                                 instruction->type);
    }
    instruction->opcode = (rtk_opcode)opcode;
    return read_list(in, &instruction->immediates, &instruction->immediate_count) &&
           read_list(in, &instruction->operands, &instruction->operand_count);
}

static bool read_instructions(reader *in)
{
    rtk_plan *plan = in->loader->plan;
    in->part = "instructions";
    if (!read_count(in, 4, RTK_PLAN_MAX_INSTRUCTIONS, &plan->instruction_count)) {
        return false;
    }
    plan->instructions =
        rtk_loader_allocate(in->loader, plan->instruction_count, sizeof *plan->instructions);
    bool good = plan->instructions != NULL;
    for (uint32_t i = 0; good && i < plan->instruction_count; i++) {
        good = read_instruction(in, i);
    }
    plan->code_size = in->at * 4;
    return good;
}

static bool read_locations(reader *in)
{
    rtk_plan *plan = in->loader->plan;
    const char **files = NULL;
    uint32_t file_count;
    bool good = read_strings(in, "files", &files, &file_count);
    in->part = "locations";
    for (uint32_t i = 0; good && i < plan->instruction_count; i++) {
        uint32_t file;
        good = read_word(in, &file) && read_word(in, &plan->instructions[i].line);
        if (good && file >= file_count) {
            good = rtk_loader_refuse(
                in->loader, "instruction %" PRIu32 " is in the missing file %" PRIu32, i, file);
        } else if (good) {
            plan->instructions[i].file = files[file];
        }
    }
    rtk_release(in->loader->heap, (void *)files);
    return good;
}

static bool decode(rtk_loader *loader, const uint8_t *bytes, size_t size)
{
    if (size > RTK_PLAN_MAX_BYTES) {
        return rtk_loader_refuse(loader, "it has %zu bytes, and the limit is %u", size,
                                 RTK_PLAN_MAX_BYTES);
    }
    if (size % 4 != 0) {
        return rtk_loader_refuse(loader, "its %zu bytes are not a whole number of words", size);
    }
    rtk_plan *plan = loader->plan = rtk_loader_allocate(loader, 1, sizeof *plan);
    if (plan == NULL) {
        return false;
    }
    plan->words = rtk_loader_allocate(loader, size, 1);
    plan->text = rtk_loader_allocate(loader, size, 1);
    if (plan->words == NULL || plan->text == NULL) {
        return false;
    }
    for (size_t i = 0; i < size; i++) {
        plan->words[i / 4] |= (uint32_t)bytes[i] << (i % 4 * 8);
    }

    reader in = {.loader = loader, .bytes = bytes, .size = size / 4};
    if (!read_header(&in) || !read_strings(&in, "strings", &plan->strings, &plan->string_count) ||
        !read_uses(&in) || !read_instructions(&in) || !read_locations(&in)) {
        return false;
    }
    return in.at == in.size ||
           rtk_loader_refuse(loader, "%zu bytes follow its end", (in.size - in.at) * 4);
}

rtk_status rtk_plan_create(rtk_heap *heap, const rtk_schema *schema, const void *bytes, size_t size,
                           rtk_plan **plan, char *message, size_t message_size)
{
    rtk_loader loader = {heap, schema, NULL, RTK_NONE, RTK_OK, message, message_size};
    *plan = NULL;
    if (decode(&loader, bytes, size) && rtk_verify_uses(&loader) &&
        rtk_verify_instructions(&loader)) {
        *plan = loader.plan;
    } else {
        rtk_plan_destroy(heap, loader.plan);
    }
    return loader.status;
}

void rtk_plan_destroy(const rtk_heap *heap, rtk_plan *plan)
{
    if (plan == NULL) {
        return;
    }
    for (uint32_t i = 0; i < plan->use_count; i++) {
        rtk_release(heap, plan->uses[i].touches);
    }
    rtk_release(heap, plan->uses);
    rtk_release(heap, plan->instructions);
    rtk_release(heap, (void *)plan->strings);
    rtk_release(heap, plan->text);
    rtk_release(heap, plan->words);
    rtk_release(heap, plan);
}
