/// Changing the systems of an engine that is running.
#ifndef RETICK_RELOAD_H
#define RETICK_RELOAD_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Gives `engine` the systems of `source` and keeps its state, wherever a command is allowed.
/// `source` is any other engine, such as one loaded from a rebuilt checkpoint; both are sealed, and
/// `source` may then be destroyed. Refused, with the name of what differs, unless both have the
/// same types, defaults, grids, spaces, tick rate, math and entity budget.
///
/// A callback system takes the callback that it has in `source`, or else keeps that of its
/// namesake. An unchanged plan keeps its bound code, and the others are interpreted until bound.
/// Descriptions of the old systems end. A recorder writes the replacement, and a keyframe after the
/// next tick. Restoring one of the engine's own earlier snapshots brings the earlier systems back
/// in the same way, as does a player that goes back. It logs system/program_replaced.
RTK_API rtk_status rtk_program_replace(rtk_engine *engine, rtk_engine *source);

/// How often the systems have been exchanged, by any of those means. A host that binds code or
/// attaches callbacks does so again when this changes.
RTK_API uint64_t rtk_program_edition(const rtk_engine *engine);

#ifdef __cplusplus
}
#endif

#endif
