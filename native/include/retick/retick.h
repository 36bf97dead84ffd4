/// Retick, a deterministic simulation engine. Hosts include this header alone.
///
/// An engine is used by one thread at a time; different engines share nothing. A call that returns
/// a status other than RTK_OK has changed nothing, unless its comment says otherwise, and
/// rtk_engine_error() then gives the cause and the fix.
#ifndef RETICK_RETICK_H
#define RETICK_RETICK_H

#include "retick/base.h"
#include "retick/checkpoint.h"
#include "retick/engine.h"
#include "retick/log.h"
#include "retick/loop.h"
#include "retick/probe.h"
#include "retick/profile.h"
#include "retick/program.h"
#include "retick/reflect.h"
#include "retick/reload.h"
#include "retick/rollback.h"
#include "retick/world.h"

#endif
