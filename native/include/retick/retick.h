/// Retick, a deterministic simulation engine. Hosts include this header alone, and later releases
/// keep all that it declares.
///
/// An engine is used by one thread at a time; different engines share nothing. A call that returns
/// a status other than RTK_OK has changed nothing, unless its comment says otherwise, and
/// rtk_engine_error() then gives the cause and the fix.
///
/// A struct that starts with its `size` comes from a function, such as rtk_engine_def_default().
/// Later versions take their new members out of `reserved`, with zero meaning what happens now, so
/// that no size ever changes. Leave it zero: a library refuses members that it does not know.
#ifndef RETICK_RETICK_H
#define RETICK_RETICK_H

#include "retick/base.h"
#include "retick/batch.h"
#include "retick/checkpoint.h"
#include "retick/colony.h"
#include "retick/engine.h"
#include "retick/kernel.h"
#include "retick/log.h"
#include "retick/loop.h"
#include "retick/profile.h"
#include "retick/program.h"
#include "retick/reflect.h"
#include "retick/reload.h"
#include "retick/rollback.h"
#include "retick/transaction.h"
#include "retick/values.h"
#include "retick/world.h"

#endif
