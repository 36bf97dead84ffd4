// Pending events and inputs, and the loops over them.
//
// An event is stamped with its tick and its sender's place in the schedule. What a reader has yet
// to see follows from that and from its `every`, so readers keep no state.
#ifndef RTK_CORE_EVENTS_H
#define RTK_CORE_EVENTS_H

#include "core/engine.h"

/// What the running system's events are stamped with.
uint64_t rtk_events_stamp(const rtk_engine *engine);
/// Sends an event from the running system, to all if `target` is 0.
bool rtk_events_send(rtk_engine *engine, rtk_type type, rtk_entity target, const uint64_t *words);
/// Drops the events that every reader has seen, at the start of a tick.
void rtk_events_expire(rtk_engine *engine);
/// Moves the events of the sender at each place in the schedule to `places` of it, which must not
/// descend. -1 is the end of the tick before.
void rtk_events_restamp(rtk_engine *engine, const int32_t places[RTK_MAX_SYSTEMS]);
/// Drops the inputs, at the end of a tick.
void rtk_inputs_expire(rtk_engine *engine);

/// How many of an event's pending rows, which come first, the running system has seen.
uint32_t rtk_events_seen(const rtk_engine *engine, rtk_type type);

/// Each sets a binding's `keys`, `fill` and `source`, for the running system.
bool rtk_events_bind(rtk_engine *engine, rtk_type type, rtk_binding *binding);
void rtk_inputs_bind(rtk_engine *engine, rtk_type type, rtk_binding *binding);

/// The one row that a plain input parameter reads.
rtk_table *rtk_input_current(rtk_engine *engine, rtk_type type);

#endif
