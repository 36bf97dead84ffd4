// The rules for a plan's uses.
#include <inttypes.h>

#include "plan/verify.h"

static bool fits(rtk_domain domain, rtk_use_kind use, rtk_kind type)
{
    switch (use) {
    case RTK_USE_OWN:
        return type == (domain == RTK_DOMAIN_SITES ? RTK_GRID : RTK_COMPONENT);
    case RTK_USE_RESOURCE:
    case RTK_USE_TOTAL:
        return type == RTK_RESOURCE;
    case RTK_USE_INPUT:
    case RTK_USE_INPUTS:
        return type == RTK_INPUT;
    case RTK_USE_GRID:
        return type == RTK_GRID;
    case RTK_USE_EVENTS:
        return type == RTK_EVENT;
    case RTK_USE_MENTION:
        return type == RTK_COMPONENT || type == RTK_EVENT;
    default:
        return type == RTK_COMPONENT;
    }
}

static bool verify_domain(rtk_loader *loader, uint32_t own, uint32_t with, uint32_t without)
{
    switch (loader->plan->domain) {
    case RTK_DOMAIN_ENTITIES:
        return own + with > 0 ||
               rtk_loader_refuse(loader, "a plan per entity needs an own or a with use");
    case RTK_DOMAIN_SITES:
        return (own == 1 && with + without == 0) ||
               rtk_loader_refuse(loader, "a plan per site needs exactly one own use and no filter");
    default:
        return own + with + without == 0 ||
               rtk_loader_refuse(loader, "a plan that runs once has no own use and no filter");
    }
}

bool rtk_verify_uses(rtk_loader *loader)
{
    static const char *const kind_names[] = {"",         "a component", "a resource",
                                             "an input", "an event",    "a grid"};
    const rtk_plan *plan = loader->plan;
    uint32_t counts[RTK_USE_MENTION + 1] = {0};
    for (uint32_t i = 0; i < plan->use_count; i++) {
        const rtk_use *use = &plan->uses[i];
        const rtk_type_info *type = &loader->schema->types[use->type];
        if (!fits(plan->domain, use->kind, type->kind)) {
            return rtk_loader_refuse(loader, "use %" PRIu32 " (%s) cannot be of '%s', which is %s",
                                     i, rtk_use_kind_name(use->kind), type->name,
                                     kind_names[type->kind]);
        }
        for (uint32_t other = 0; other < i; other++) {
            if (plan->uses[other].kind == use->kind && plan->uses[other].type == use->type) {
                return rtk_loader_refuse(loader,
                                         "use %" PRIu32 " (%s of '%s') repeats use %" PRIu32, i,
                                         rtk_use_kind_name(use->kind), type->name, other);
            }
        }
        counts[use->kind]++;
    }
    return verify_domain(loader, counts[RTK_USE_OWN], counts[RTK_USE_WITH],
                         counts[RTK_USE_WITHOUT]);
}
