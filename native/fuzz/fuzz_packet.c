// Plays as one of three peers, from the checkpoint that RTK_FUZZ_PEER names, against the messages
// of an input. They come without checksums, with a gap after each. The first may be an invitation.
#include "core/xxh3.h"
#include "fuzz/fuzz.h"

#define CHECKSUM_SIZE 9

static const uint8_t gap[] = {0xC1, 0xC1, 0xC1, 0xC1}; // msgpack has no such tag

static rtk_engine *engine;
static rtk_snapshot *start;
static rtk_type push;

static void reset_engine(void)
{
    if (engine == NULL) {
        rtk_load_def def = def_for(NULL, 0);
        def.path = getenv("RTK_FUZZ_PEER");
        require(rtk_checkpoint_load(&def, &engine, NULL, NULL, 0) == RTK_OK);
        require(rtk_snapshot_create(engine, &start) == RTK_OK);
        require(rtk_type_find(engine, "Push", &push));
    }
    require(rtk_snapshot_restore(start, engine) == RTK_OK);
}

static uint8_t *with_checksum(const uint8_t *body, size_t size)
{
    uint8_t *message = memcpy(malloc(size + CHECKSUM_SIZE), body, size);
    uint64_t checksum = rtk_xxh3(RTK_ISA_BASELINE, body, size);
    message[size] = 0xCF;
    for (size_t i = 0; i < 8; i++) {
        message[size + 1 + i] = (uint8_t)(checksum >> (56 - 8 * i));
    }
    return message;
}

static rtk_rollback *join_or_start(const uint8_t *invitation, size_t size)
{
    rtk_rollback_def def = rtk_rollback_def_default();
    def.players = 3;
    def.local_players = 1;
    def.input_delay = 1;
    def.max_prediction = 3;
    def.repeated = &push;
    def.repeated_count = 1;
    def.invitation = invitation;
    def.invitation_size = size;
    rtk_rollback *session;
    if (rtk_rollback_create(engine, &def, &session) != RTK_OK) {
        def.invitation = NULL;
        require(rtk_rollback_create(engine, &def, &session) == RTK_OK);
    }
    return session;
}

static uint64_t digest_of_our_packet(rtk_rollback *session)
{
    const void *packet;
    size_t size;
    require(rtk_rollback_packet(session, &packet, &size) == RTK_OK);
    return rtk_xxh3(RTK_ISA_BASELINE, packet, size);
}

static void receive(rtk_rollback *session, const uint8_t *packet, size_t size)
{
    uint64_t before = digest_of_our_packet(session);
    if (rtk_rollback_receive(session, packet, size) != RTK_OK) {
        require(digest_of_our_packet(session) == before);
    }
    rtk_rollback_info earlier, later;
    rtk_rollback_get_info(session, &earlier);
    require(rtk_rollback_advance(session, 2, NULL) != RTK_ERR_OUT_OF_MEMORY);
    rtk_rollback_get_info(session, &later);
    require(later.confirmed_tick >= earlier.confirmed_tick);
    digest_of_our_packet(session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    reset_engine();
    rtk_rollback *session = NULL;
    for (size_t at = 0, count = 0, end = 0; end + sizeof gap <= size && count < 24; end++) {
        if (end >= at && memcmp(data + end, gap, sizeof gap) == 0) {
            uint8_t *message = with_checksum(data + at, end - at);
            size_t message_size = end - at + CHECKSUM_SIZE;
            session = session != NULL ? session : join_or_start(message, message_size);
            receive(session, message, message_size);
            free(message);
            at = end + sizeof gap;
            count++;
        }
    }
    rtk_rollback_destroy(session);
    return 0;
}
