// Plays a colony's log with no Python, and then grows the colony on by itself, washing out the
// cells that leave the channel. It prints each tick's hash.
//
//     retick run examples/two_strains.py --steps 300 --replay duel.rtl
//     cc channel.c $(retick config --cflags --libs) -o channel
//     ./channel duel.rtl
#include <inttypes.h>
#include <stdio.h>

#include <retick/colony.h>
#include <retick/retick.h>

#define OWN_STEPS 40
#define DT 0.025f
#define HALF_LENGTH 20.0f

static rtk_status print_hash(rtk_engine *engine)
{
    uint64_t hash;
    rtk_status status = rtk_engine_hash(engine, &hash);
    if (status == RTK_OK) {
        printf("%016" PRIx64 "\n", hash);
    }
    return status;
}

static rtk_status play(rtk_player *player)
{
    rtk_status status = RTK_OK;
    for (uint64_t ran = 1; ran > 0 && status == RTK_OK;) {
        status = print_hash(rtk_player_engine(player));
        status = status ? status : rtk_player_step(player, 1, NULL, &ran);
    }
    return status;
}

static rtk_status wash_out(rtk_engine *engine)
{
    uint64_t gone[256]; // Any more wait for the next step.
    size_t count = 0;
    rtk_query cells = rtk_query_begin("Cell.id, Cell.position");
    while (rtk_query_next(engine, &cells)) {
        const uint64_t *id = cells.columns[0];
        const float *x = cells.columns[1];
        for (size_t row = 0; row < cells.rows && count < sizeof gone / sizeof *gone; row++) {
            if (x[row] < -HALF_LENGTH || x[row] > HALF_LENGTH) {
                gone[count++] = id[row];
            }
        }
    }
    return cells.status ? cells.status : rtk_colony_remove_cells(engine, gone, count);
}

static rtk_status grow(rtk_engine *engine)
{
    rtk_mechanics mechanics = rtk_mechanics_default();
    mechanics.growth = RTK_GROWTH_YIELDING;
    mechanics.frontier = 1;
    mechanics.passes = 7;
    rtk_status status = RTK_OK;
    for (int step = 0; step < OWN_STEPS && status == RTK_OK; step++) {
        status = rtk_transaction_begin(engine);
        status = status ? status : wash_out(engine);
        status = status ? status : rtk_colony_step_yielding(engine, DT, 1, &mechanics, NULL);
        status = status ? status : rtk_transaction_commit(engine); // one tick
        status = status ? status : print_hash(engine);
    }
    return status;
}

int main(int count, char **arguments)
{
    if (count != 2) {
        fprintf(stderr, "usage: channel LOG.rtl\n");
        return 2;
    }
    rtk_load_def log = rtk_load_def_default();
    log.path = arguments[1];
    rtk_player *player;
    char message[RTK_MESSAGE_SIZE];
    if (rtk_player_create(&log, true, &player, message, sizeof message) != RTK_OK) {
        fprintf(stderr, "channel: %s\n", message);
        return 2;
    }
    rtk_engine *engine = rtk_player_engine(player);
    rtk_status status = play(player);
    status = status ? status : grow(engine);
    if (status != RTK_OK) {
        fprintf(stderr, "channel: %s\n", rtk_engine_error(engine));
    }
    rtk_player_destroy(player);
    return status != RTK_OK;
}
