#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "plan/verify.h"

static const char *const opcode_names[] = {
    "CONST",   "OP",   "SELECT", "CONTEXT", "VARIABLE", "SET",      "ARRAY",   "TABLE", "GET",
    "PUT",     "READ", "WRITE",  "HAS",     "FIND",     "SITE",     "EXTENT",  "KEY",   "BLOCK",
    "LOOP",    "EACH", "IF",     "ELSE",    "END",      "LEAVE",    "CHECK",   "TOTAL", "SPAWN",
    "DESPAWN", "ADD",  "REMOVE", "STOP",    "EMIT_TO",  "EMIT_ALL", "DEPOSIT", "TRACE"};

const char *rtk_use_kind_name(rtk_use_kind kind)
{
    static const char *const names[] = {"own",   "with", "without", "resource", "input", "lookup",
                                        "space", "grid", "events",  "inputs",   "total", "mention"};
    return names[kind];
}

bool rtk_loader_refuse(rtk_loader *loader, const char *format, ...)
{
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    loader->status = RTK_ERR_MALFORMED_INPUT;
    if (loader->instruction == RTK_NONE) {
        (void)snprintf(loader->message, loader->message_size, "the plan is malformed: %s", cause);
        return false;
    }
    const rtk_instruction *instruction = &loader->plan->instructions[loader->instruction];
    (void)snprintf(loader->message, loader->message_size,
                   "the plan is malformed at instruction %" PRIu32 " (%s): %s (from %s:%" PRIu32
                   ")",
                   loader->instruction, opcode_names[instruction->opcode], cause, instruction->file,
                   instruction->line);
    return false;
}

void *rtk_loader_allocate(rtk_loader *loader, size_t count, size_t item_size)
{
    void *memory = rtk_allocate_zeroed(loader->heap, count, item_size);
    if (memory == NULL) {
        loader->status = RTK_ERR_OUT_OF_MEMORY;
        (void)snprintf(loader->message, loader->message_size,
                       "no memory for %zu bytes of a plan; free some and try again",
                       count * item_size);
    }
    return memory;
}
