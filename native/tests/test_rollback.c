// Two C peers play through a rollback session while each allocation of one fails in turn.
#include "host.h"

#define TICKS 12

// Repeats a call that ran out of memory, which must then work.
#define RETRY(call)                                                                                \
    do {                                                                                           \
        rtk_status status = (call);                                                                \
        assert(status == RTK_OK || (status == RTK_ERR_OUT_OF_MEMORY && (call) == RTK_OK));         \
    } while (0)

typedef struct peer {
    rtk_engine *engine;
    rtk_type push;
    rtk_rollback *session;
    uint64_t fed;
} peer;

static rtk_status apply_pushes(void *user, rtk_engine *engine)
{
    rtk_view pushes, points;
    OK(rtk_world_view(engine, ((peer *)user)->push, 0, 0, &pushes));
    OK(rtk_world_view(engine, RTK_POSITION_2D, 0, 0, &points));
    for (size_t i = 0; i < pushes.rows; i++) {
        *(uint32_t *)points.data = *(uint32_t *)points.data * 3 + ((uint32_t *)pushes.data)[i];
    }
    return RTK_OK;
}

static void create(peer *self, ledger *book)
{
    rtk_engine_def def = counted_def(book);
    def.threads = 1;
    *self = (peer){0};
    OK(rtk_engine_create(&def, &self->engine, NULL, 0));
    const rtk_field_def amount = {"amount", RTK_U32, 1, 1, NULL};
    const rtk_type_def push = {.size = sizeof push,
                               .name = "Push",
                               .kind = RTK_INPUT,
                               .fields = &amount,
                               .field_count = 1};
    OK(rtk_type_register(self->engine, &push, &self->push));
    rtk_system_def system = rtk_system_def_default();
    system.name = "apply_pushes";
    system.callback = apply_pushes;
    system.user = self;
    system.access = (rtk_access[]){{self->push, false}, {RTK_POSITION_2D, true}};
    system.access_count = 2;
    OK(rtk_system_add(self->engine, &system));
    OK(add_drift(self->engine));
    OK(spawn_points(self->engine, 5, NULL));
}

static uint64_t tick_of(const peer *self)
{
    rtk_engine_info info;
    rtk_engine_get_info(self->engine, &info);
    return info.tick;
}

static rtk_status feed(peer *self, uint32_t player)
{
    uint32_t amount = (uint32_t)self->fed / 2 + player;
    rtk_command command = command_on(RTK_FEED, &self->push, NULL, 1);
    command.values = &(rtk_values){self->push, 0, &amount, 0};
    command.value_count = 1;
    command.player = player;
    return self->session != NULL ? rtk_rollback_feed(self->session, &command, 1)
                                 : rtk_world_submit(self->engine, &command);
}

static rtk_status advance(peer *self)
{
    return rtk_rollback_advance(self->session, tick_of(self) < self->fed, NULL);
}

// Returns how many allocations the first peer's session made.
static size_t play(size_t failing, uint64_t expected)
{
    ledger books[2] = {{0}};
    peer peers[2];
    size_t calls = 0;
    for (uint32_t n = 0; n < 2; n++) {
        create(&peers[n], &books[n]);
        if (n == 0) {
            calls = books[0].calls;
            books[0].failing_call = failing == 0 ? 0 : calls + failing;
        }
        rtk_rollback_def def = rtk_rollback_def_default();
        def.local_players = 1u << n;
        def.input_delay = 0;
        def.repeated = &peers[n].push;
        def.repeated_count = 1;
        RETRY(rtk_rollback_create(peers[n].engine, &def, &peers[n].session));
    }
    for (int frame = 0; frame < 3 * TICKS; frame++) {
        for (uint32_t n = 0; n < 2; n++) {
            if (peers[n].fed == tick_of(&peers[n]) && peers[n].fed < TICKS) {
                RETRY(feed(&peers[n], n));
                peers[n].fed++;
            }
            RETRY(advance(&peers[n]));
            const void *packet;
            size_t size;
            if (frame % 3 == 2) {
                RETRY(rtk_rollback_packet(peers[n].session, &packet, &size));
                RETRY(rtk_rollback_receive(peers[1 - n].session, packet, size));
            }
        }
    }
    for (int n = 0; n < 2; n++) {
        rtk_rollback_info info;
        rtk_rollback_get_info(peers[n].session, &info);
        assert(info.agreed_ticks == TICKS + 1 && info.confirmed_hash == expected);
        assert(info.rollbacks > 0);
        rtk_engine_destroy(peers[n].engine);
        rtk_rollback_destroy(peers[n].session);
        assert(books[n].live_bytes == 0);
    }
    return books[0].calls - calls;
}

int main(void)
{
    ledger book = {0};
    peer alone;
    for (create(&alone, &book); alone.fed < TICKS; alone.fed++) {
        OK(feed(&alone, 0));
        OK(feed(&alone, 1));
        OK(step(alone.engine, 1));
    }
    uint64_t expected = hash_of(alone.engine);
    rtk_engine_destroy(alone.engine);

    size_t calls = play(0, expected);
    assert(calls > 30);
    for (size_t failing = 1; failing <= calls; failing++) {
        play(failing, expected);
    }
    return 0;
}
