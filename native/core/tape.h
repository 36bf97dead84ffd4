// What the core tells a recorder, ahead of any observer, and what it asks of a player.
#ifndef RTK_CORE_TAPE_H
#define RTK_CORE_TAPE_H

#include "retick/log.h"

typedef struct rtk_tape_operations {
    /// A status other than RTK_OK, here and below, comes with the engine's message.
    rtk_status (*admit_tick)(rtk_engine *engine);
    void (*command)(rtk_engine *engine, const rtk_command *command);
    void (*replaced)(rtk_engine *engine); ///< the program
    /// Keeps records back until `commit`, and returns what `rewind` takes to drop those made since.
    size_t (*mark)(rtk_engine *engine);
    void (*rewind)(rtk_engine *engine, size_t mark);
    void (*commit)(rtk_engine *engine);
    void (*before_callback)(rtk_engine *engine);
    void (*after_callback)(rtk_engine *engine);
    rtk_status (*tick)(rtk_engine *engine);
    void (*tick_failed)(rtk_engine *engine, rtk_status status);
    void (*pause)(rtk_engine *engine); ///< several ticks have run, and the host takes over
    rtk_status (*admit_restore)(rtk_engine *engine, uint64_t tick);
    void (*restored)(rtk_engine *engine);
    void (*shut_down)(rtk_engine *engine);
} rtk_tape_operations;

typedef struct rtk_tape {
    const rtk_tape_operations *operations; ///< null unless recording
    struct rtk_recorder *recorder;
    rtk_recorder_info info;
    /// Runs in place of each callback that is missing; null outside a player's step.
    rtk_status (*stand_in)(void *player, rtk_engine *engine);
    void *player;
    void (*probe)(void *user, rtk_engine *engine, const char *system);
    void *probe_user;
    bool interrupted; ///< the latest step used up an interrupt, which a player must heed too
} rtk_tape;

#endif
