// Reporting each event of a rollback session once, however often its tick is run.
//
// Two events are the same one if their tick, type, target and values are; equal events of one
// run of a tick are told apart by counting. A frame keeps those of all its runs until it is
// confirmed, so an event that goes away and comes back is not reported again.
#include <string.h>

#include "core/history.h"
#include "core/xxh3.h"
#include "record/rollback.h"

// A kept event is these words, then its packed values.
enum {
    FLAGS,
    NEXT,
    SIZE,
    TYPE,
    TARGET,
    VALUES
};
enum {
    CURRENT = 1,
    REPORTED = 2
};

static size_t bucket_of(const uint64_t *event, size_t bucket_count)
{
    return rtk_xxh3(RTK_ISA_BASELINE, event + TYPE, (event[SIZE] - TYPE) * sizeof *event) %
           bucket_count;
}

// Chains the kept events by content. Links are offsets plus one.
static size_t *index_events(rtk_rollback *session, rtk_frame *frame, size_t bucket_count)
{
    if (!rtk_buffer_reserve(&session->engine->heap, &session->matches, bucket_count,
                            sizeof(size_t))) {
        return NULL;
    }
    size_t *buckets = memset(session->matches.data, 0, bucket_count * sizeof *buckets);
    uint64_t *words = frame->events.data;
    for (size_t at = 0; at < frame->event_words; at += (size_t)words[at + SIZE]) {
        size_t *head = &buckets[bucket_of(words + at, bucket_count)];
        words[at + FLAGS] &= ~(uint64_t)CURRENT;
        words[at + NEXT] = *head;
        *head = at + 1;
    }
    return buckets;
}

// Finds a kept event that equals the one after the last, preferring one that was reported, and
// takes it out of its chain.
static uint64_t *claim_twin(rtk_frame *frame, size_t *head)
{
    uint64_t *words = frame->events.data, *fresh = words + frame->event_words;
    uint64_t *twin = NULL, *before_twin = NULL;
    for (uint64_t link = *head, *before = NULL; link != 0; link = before[NEXT]) {
        uint64_t *kept = words + link - 1;
        if (kept[SIZE] == fresh[SIZE] &&
            memcmp(kept + TYPE, fresh + TYPE, (size_t)(kept[SIZE] - TYPE) * sizeof *kept) == 0) {
            twin = kept;
            before_twin = before;
            if (kept[FLAGS] & REPORTED) {
                break;
            }
        }
        before = kept;
    }
    if (twin != NULL && before_twin != NULL) {
        before_twin[NEXT] = twin[NEXT];
    } else if (twin != NULL) {
        *head = (size_t)twin[NEXT];
    }
    return twin;
}

bool rtk_rollback_note_events(rtk_rollback *session, rtk_frame *frame)
{
    rtk_engine *engine = session->engine;
    size_t bucket_count = frame->event_words / VALUES + 1;
    size_t *buckets = index_events(session, frame, bucket_count);
    for (uint32_t rank = 0; rank < engine->schema.count && buckets != NULL; rank++) {
        rtk_type type = engine->schema.by_name[rank];
        const rtk_type_info *info = &engine->schema.types[type];
        if (info->kind != RTK_EVENT) {
            continue;
        }
        size_t size = VALUES;
        for (uint32_t i = 0; i < info->column_count; i++) {
            size += info->columns[i].length;
        }
        rtk_table *history = engine->world.stores[type].history;
        for (uint32_t row = 0; row < history->rows; row++) {
            if (!rtk_buffer_reserve(&engine->heap, &frame->events, frame->event_words + size,
                                    sizeof(uint64_t))) {
                return false;
            }
            uint64_t *event = (uint64_t *)frame->events.data + frame->event_words;
            event[FLAGS] = 0;
            event[SIZE] = size;
            event[TYPE] = type;
            event[TARGET] = rtk_table_keys(history, 0)[row];
            rtk_table_get_packed(history, type, row, event + VALUES);
            uint64_t *twin = claim_twin(frame, &buckets[bucket_of(event, bucket_count)]);
            (twin != NULL ? twin : event)[FLAGS] |= CURRENT;
            frame->event_words += twin != NULL ? 0 : size;
        }
    }
    return buckets != NULL;
}

// A queued report is a copy of its event, with the mark in FLAGS and the tick in NEXT.
static bool queue_report(rtk_rollback *session, uint64_t tick, uint64_t *event, rtk_event_mark mark)
{
    size_t size = (size_t)event[SIZE];
    if (!rtk_buffer_reserve(&session->engine->heap, &session->reports, session->report_words + size,
                            sizeof *event)) {
        return false;
    }
    uint64_t *report = (uint64_t *)session->reports.data + session->report_words;
    memcpy(report, event, size * sizeof *event);
    report[FLAGS] = (uint64_t)mark | (event[FLAGS] & REPORTED ? 0 : RTK_EVENT_NEW);
    report[NEXT] = tick;
    session->report_words += size;
    event[FLAGS] = mark == RTK_EVENT_PREDICTED ? event[FLAGS] | REPORTED : 0;
    return true;
}

static bool queue_reports(rtk_rollback *session, uint64_t tick, bool final)
{
    rtk_frame *frame = rtk_rollback_frame(session, tick);
    uint64_t *words = frame->events.data;
    for (size_t at = 0; at < frame->event_words; at += (size_t)words[at + SIZE]) {
        bool current = words[at + FLAGS] & CURRENT && tick < session->tick;
        bool reported = words[at + FLAGS] & REPORTED;
        rtk_event_mark mark = !final    ? RTK_EVENT_PREDICTED
                              : current ? RTK_EVENT_CONFIRMED
                                        : RTK_EVENT_CANCELLED;
        bool due = final ? current || reported : current && !reported;
        if (due && !queue_report(session, tick, words + at, mark)) {
            return false;
        }
    }
    return true;
}

bool rtk_rollback_settle_events(rtk_rollback *session)
{
    for (; session->reported < session->info.confirmed_tick; session->reported++) {
        if (!queue_reports(session, session->reported, true)) {
            return false;
        }
    }
    return true;
}

static bool publish(rtk_rollback *session, const uint64_t *report)
{
    rtk_engine *engine = session->engine;
    rtk_type type = (rtk_type)report[TYPE];
    const rtk_table *history = engine->world.stores[type].history;
    size_t row = history->rows;
    if (!rtk_buffer_reserve(&engine->heap, &session->marks[type], row + 1, 1) ||
        !rtk_history_add_event(engine, type, report[NEXT], report[TARGET], report + VALUES)) {
        return false;
    }
    ((uint8_t *)session->marks[type].data)[row] = (uint8_t)report[FLAGS];
    session->mark_counts[type] = history->rows;
    return true;
}

bool rtk_rollback_report_events(rtk_rollback *session)
{
    rtk_history_forget_events(session->engine);
    memset(session->mark_counts, 0, sizeof session->mark_counts);
    // Ticks that ran on guesses, beyond what turns out to be the end, never happen.
    bool ended = session->engine->world.stopped && session->info.confirmed_tick == session->tick;
    for (uint64_t tick = session->reported; tick < session->reached; tick++) {
        if (!queue_reports(session, tick, ended)) {
            return false;
        }
    }
    const uint64_t *words = session->reports.data;
    for (size_t at = 0; at < session->report_words; at += (size_t)words[at + SIZE]) {
        if (!publish(session, words + at)) {
            return false;
        }
    }
    session->report_words = 0;
    return true;
}

const uint8_t *rtk_rollback_marks(const rtk_rollback *session, rtk_type type, size_t *count)
{
    bool known = session != NULL && type < RTK_MAX_TYPES;
    if (count != NULL) {
        *count = known ? session->mark_counts[type] : 0;
    }
    return known ? session->marks[type].data : NULL;
}
