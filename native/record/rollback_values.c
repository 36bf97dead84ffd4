// Feeding a rollback session by name.
#include "core/names.h"
#include "record/rollback.h"

rtk_status rtk_rollback_feed_value(rtk_rollback *session, uint32_t player, const char *name,
                                   const void *data, size_t size)
{
    RTK_TRY(rtk_rollback_feed(session, NULL, 0));
    rtk_draft draft;
    const rtk_value value = {name, data, size};
    RTK_TRY(rtk_draft_fill(session->engine, &draft, RTK_FEED, 0, &value, 1));
    draft.command.player = player;
    return rtk_rollback_feed(session, &draft.command, 1);
}
