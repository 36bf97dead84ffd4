/// What Retick's own packages, players and emitted C use beside <retick/retick.h>. Any release may
/// change or remove it, so code that includes it is built again for each.
#ifndef RETICK_UNSTABLE_H
#define RETICK_UNSTABLE_H

#include "retick/retick.h"
#include "retick/unstable/binding.h"
#include "retick/unstable/chemistry.h"
#include "retick/unstable/compute.h"
#include "retick/unstable/device.h"
#include "retick/unstable/emitted.h"
#include "retick/unstable/formula.h"
#include "retick/unstable/module.h"
#include "retick/unstable/probe.h"

#endif
