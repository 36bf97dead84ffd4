// How the engine refuses a call and logs an event.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/compute.h"

#define WINDOW_NS 1000000000u

#define DIGITS(number) #number
#define DOTTED(a, b, c) DIGITS(a) "." DIGITS(b) "." DIGITS(c)

const char *rtk_version(void)
{
    return DOTTED(RTK_VERSION_MAJOR, RTK_VERSION_MINOR, RTK_VERSION_PATCH);
}

const char *rtk_status_name(rtk_status status)
{
    switch (status) {
    case RTK_OK:
        return "ok";
    case RTK_ERR_INVALID_ARGUMENT:
        return "invalid_argument";
    case RTK_ERR_MALFORMED_INPUT:
        return "malformed_input";
    case RTK_ERR_BUDGET_EXHAUSTED:
        return "budget_exhausted";
    case RTK_ERR_IO:
        return "io_error";
    case RTK_ERR_OUT_OF_MEMORY:
        return "out_of_memory";
    case RTK_ERR_SYSTEM_FAILED:
        return "system_failed";
    case RTK_ERR_MISMATCH:
        return "mismatch";
    default:
        return "unknown";
    }
}

const char *rtk_engine_error(const rtk_engine *engine)
{
    return engine == NULL ? "the engine is null; pass one from rtk_engine_create()"
                          : engine->message;
}

rtk_status rtk_fail(rtk_engine *engine, rtk_status status, const char *format, ...)
{
    // An argument may be the previous message.
    char message[RTK_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    snprintf(engine->message, sizeof engine->message, "%s", message);
    return status;
}

rtk_status rtk_no_memory(rtk_engine *engine, const char *what)
{
    return rtk_fail(engine, RTK_ERR_OUT_OF_MEMORY,
                    "no memory for %s; free some, or make the world smaller", what);
}

bool rtk_def_is_known(const void *def, size_t size, size_t reserved)
{
    if (def == NULL || *(const uint32_t *)def != size) {
        return false;
    }
    uint64_t unknown = 0;
    for (size_t at = size - reserved; at < size; at += sizeof unknown) {
        unknown |= *(const uint64_t *)((const char *)def + at);
    }
    return unknown == 0;
}

rtk_status rtk_refuse_def(rtk_engine *engine, const char *type_name)
{
    return rtk_refuse(engine,
                      "the %s is null, has the wrong size or sets members of a later version; "
                      "start from %s_default()",
                      type_name, type_name);
}

rtk_status rtk_admit(rtk_engine *engine, rtk_intent intent, const char *action)
{
    if (engine == NULL) {
        return RTK_ERR_INVALID_ARGUMENT;
    }
    if (engine->shut_down) {
        return rtk_refuse(engine, "cannot %s: the engine is shut down; create a new one", action);
    }
    if (intent != RTK_RECOVERS && engine->device != NULL && engine->device->lost) {
        return rtk_device_check(engine);
    }
    if (intent == RTK_READS) {
        return RTK_OK;
    }
    if (engine->phase == RTK_PHASE_SYSTEM) {
        return rtk_refuse(engine, "cannot %s from inside system '%s'; do it between ticks", action,
                          engine->running->name);
    }
    if (engine->phase != RTK_PHASE_IDLE &&
        (intent != RTK_CHANGES || engine->phase != RTK_PHASE_BETWEEN_TICKS)) {
        return rtk_refuse(engine, "cannot %s from inside an observer; do it once the call returns",
                          action);
    }
    if (engine->transactions.depth > 0 && (intent == RTK_DRIVES || intent == RTK_RECOVERS)) {
        return rtk_refuse(engine, "cannot %s inside a transaction; commit or abort that first",
                          action);
    }
    if (engine->failed && intent != RTK_RECOVERS) {
        return rtk_refuse(engine,
                          "cannot %s: tick %" PRIu64 " failed part of the way through; restore a "
                          "snapshot or create a new engine",
                          action, engine->failure.tick);
    }
    if (engine->sealed && intent == RTK_REGISTERS) {
        return rtk_refuse(engine,
                          "cannot %s: the first tick or snapshot has sealed the program, and its "
                          "schedule would be stale; register everything before that",
                          action);
    }
    return RTK_OK;
}

static void deliver(const rtk_engine *engine, const rtk_log_event *event)
{
    // The sink is host code, which may leave the floating-point mode changed.
    uint64_t floats = rtk_floats_pin();
    engine->def.log.write(engine->def.log.user, event);
    rtk_floats_restore(floats);
}

static void close_window(const rtk_engine *engine, rtk_log_window *window)
{
    if (window->suppressed > 0) {
        const rtk_log_field fields[] = {rtk_text("event", window->name),
                                        rtk_number("suppressed", window->suppressed)};
        deliver(engine, &(rtk_log_event){window->level, window->subsystem, "rate_limited",
                                         "repeats were left out", fields, RTK_COUNT(fields)});
    }
    *window = (rtk_log_window){0};
}

// The event's own window, or else an unused one, or else the oldest.
static rtk_log_window *window_for(rtk_engine *engine, const rtk_log_event *event, bool *is_own)
{
    rtk_log_window *oldest = engine->log_windows;
    for (uint32_t i = 0; i < RTK_LOG_WINDOWS; i++) {
        rtk_log_window *window = &engine->log_windows[i];
        *is_own = window->level == event->level &&
                  strncmp(window->name, event->name, sizeof window->name - 1) == 0 &&
                  strncmp(window->subsystem, event->subsystem, sizeof window->subsystem - 1) == 0;
        if (*is_own || window->level == RTK_LEVEL_INFO) {
            return window;
        }
        oldest = window->opened_ns < oldest->opened_ns ? window : oldest;
    }
    return oldest;
}

static bool is_repeat(rtk_engine *engine, const rtk_log_event *event)
{
    bool is_own;
    rtk_log_window *window = window_for(engine, event, &is_own);
    uint64_t now_ns = rtk_profiler_now_ns(&engine->profiler);
    if (is_own && now_ns - window->opened_ns < WINDOW_NS) {
        window->suppressed++;
        return true;
    }
    close_window(engine, window);
    snprintf(window->subsystem, sizeof window->subsystem, "%s", event->subsystem);
    snprintf(window->name, sizeof window->name, "%s", event->name);
    window->level = event->level;
    window->opened_ns = now_ns;
    return false;
}

void rtk_log(rtk_engine *engine, rtk_level level, const char *subsystem, const char *name,
             const char *message, const rtk_log_field *fields, size_t field_count)
{
    const rtk_log_event event = {level, subsystem, name, message, fields, field_count};
    if (engine->def.log.write != NULL &&
        (level == RTK_LEVEL_INFO || engine->def.log_repeats || !is_repeat(engine, &event))) {
        deliver(engine, &event);
    }
}

void rtk_log_flush(rtk_engine *engine)
{
    for (uint32_t i = 0; i < RTK_LOG_WINDOWS; i++) {
        close_window(engine, &engine->log_windows[i]);
    }
}
