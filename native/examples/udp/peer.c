// Player 0 of an arena game over UDP on 127.0.0.1. peer.py is player 1.
// Each peer loses a fifth of its packets and holds the others back, as a bad network would.
//
//     retick build arena --output arena.rtk
//     cc peer.c $(retick config --cflags --libs) -o peer
//     ./peer arena.rtk                    prints "port N", and waits
//     python peer.py arena.rtk N
#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <retick/retick.h>

#define TICKS 300
#define FRAME_MS 4
#define LOSS_PERCENT 20
#define MOST_DELAY 8      // frames
#define PARTING_FRAMES 60 // for the other peer to hear that we agree
#define PATIENCE_MS 60000
#define MOST_BYTES 8192

typedef struct order {
    int32_t x, y;
} order;

typedef struct network {
    int socket;
    struct {
        char bytes[MOST_BYTES];
        size_t size;
    } due[MOST_DELAY]; // by frame
    unsigned lost;
} network;

// Waits for the other peer's first packet, and from then on talks to that peer alone.
static bool open_network(network *net)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t size = sizeof place;
    net->socket = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(net->socket, address, size) != 0 || getsockname(net->socket, address, &size) != 0) {
        return false;
    }
    printf("port %d\n", ntohs(place.sin_port));
    fflush(stdout);
    char first;
    return poll(&(struct pollfd){.fd = net->socket, .events = POLLIN}, 1, PATIENCE_MS) == 1 &&
           recvfrom(net->socket, &first, 1, MSG_PEEK, address, &size) >= 0 &&
           connect(net->socket, address, size) == 0;
}

static void send_badly(network *net, unsigned frame, const void *bytes, size_t size)
{
    if (rand() % 100 < LOSS_PERCENT || size > MOST_BYTES) {
        net->lost++;
    } else {
        unsigned slot = (frame + 2 + (unsigned)rand() % (MOST_DELAY - 2)) % MOST_DELAY;
        net->lost += net->due[slot].size > 0;
        memcpy(net->due[slot].bytes, bytes, size);
        net->due[slot].size = size;
    }
    unsigned now = frame % MOST_DELAY;
    if (net->due[now].size > 0) {
        send(net->socket, net->due[now].bytes, net->due[now].size, 0);
        net->due[now].size = 0;
    }
}

// Returns whether anything came. A packet that the session refuses changes nothing.
static bool receive(network *net, rtk_rollback *session)
{
    bool heard = false;
    char bytes[MOST_BYTES];
    for (ssize_t size; poll(&(struct pollfd){.fd = net->socket, .events = POLLIN}, 1, 0) == 1 &&
                       (size = recv(net->socket, bytes, sizeof bytes, 0)) >= 0;) {
        heard |= rtk_rollback_receive(session, bytes, (size_t)size) == RTK_OK;
    }
    return heard;
}

static rtk_status play(network *net, rtk_rollback *session, rtk_rollback_info *info)
{
    rtk_status status = RTK_OK;
    uint32_t tick = 0, ran = 1;
    for (unsigned frame = 0, parting = 0, silent = 0;
         status == RTK_OK && parting < PARTING_FRAMES && silent < PATIENCE_MS / FRAME_MS; frame++) {
        silent = receive(net, session) ? 0 : silent + 1;
        if (ran > 0 && tick % 40 == 10) {
            const order march = {.x = 24, .y = tick % 80 == 10 ? 4 : 20};
            status = rtk_rollback_feed_value(session, 0, "Order", &march, sizeof march);
        }
        status = status ? status : rtk_rollback_advance(session, tick < TICKS, &ran);
        tick += ran;

        const void *bytes;
        size_t size;
        if (status == RTK_OK && (status = rtk_rollback_packet(session, &bytes, &size)) == RTK_OK) {
            send_badly(net, frame, bytes, size);
        }
        rtk_rollback_get_info(session, info);
        parting += info->agreed_ticks > TICKS;
        poll(NULL, 0, FRAME_MS);
    }
    return status;
}

int main(int count, char **arguments)
{
    if (count != 2) {
        fprintf(stderr, "usage: peer ARENA.rtk\n");
        return 2;
    }
    rtk_load_def file = rtk_load_def_default();
    file.path = arguments[1];
    rtk_engine *engine;
    char message[RTK_MESSAGE_SIZE];
    if (rtk_checkpoint_load(&file, &engine, NULL, message, sizeof message) != RTK_OK) {
        fprintf(stderr, "peer: %s\n", message);
        return 2;
    }
    rtk_rollback_def def = rtk_rollback_def_default();
    def.players = 2;
    def.local_players = 1 << 0;
    rtk_rollback *session = NULL;
    rtk_rollback_info info = {0};
    static network net;
    rtk_status status = rtk_rollback_create(engine, &def, &session);
    if (status == RTK_OK && open_network(&net)) {
        status = play(&net, session, &info);
        close(net.socket);
    }
    bool agreed = status == RTK_OK && info.agreed_ticks > TICKS;
    if (agreed) {
        printf("tick=%" PRIu64 " hash=%016" PRIx64 " rollbacks=%" PRIu64 " lost=%u\n",
               info.confirmed_tick, info.confirmed_hash, info.rollbacks, net.lost);
    } else {
        fprintf(stderr, "peer: %s\n", status ? rtk_engine_error(engine) : "player 1 is silent");
    }
    rtk_rollback_destroy(session);
    rtk_engine_destroy(engine);
    return !agreed;
}
