// rtk-play: plays a log, checks each tick, and prints the hash lines.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "retick/retick.h"

#define BATCH 256

enum {
    EXIT_PLAYED,
    EXIT_DIVERGED,
    EXIT_REFUSED
};

static const char usage[] =
    "usage: rtk-play [--threads N] [--isa auto|baseline|avx2|avx512] [--memory-limit BYTES]\n"
    "                [--no-verify] LOG\n"
    "Prints '<tick> <hash>' for the first state and after each tick. Exits with 0 if all are the\n"
    "recorded ones, 1 after a mismatch or a failed tick, and 2 for bad options or a bad file.\n";

static bool parse_number(const char *text, uint64_t most, uint64_t *number)
{
    size_t length = strlen(text);
    *number = strtoull(text, NULL, 10);
    return length > 0 && length < 20 && strspn(text, "0123456789") == length && *number <= most;
}

static bool parse_option(const char *name, const char *value, rtk_load_def *def)
{
    static const char *const isa_names[] = {"auto", "baseline", "avx2", "avx512"};
    uint64_t threads;
    if (strcmp(name, "--threads") == 0 && parse_number(value, UINT32_MAX, &threads)) {
        def->engine.threads = (uint32_t)threads;
        return true;
    }
    for (int isa = RTK_ISA_AUTO; isa <= RTK_ISA_AVX512 && strcmp(name, "--isa") == 0; isa++) {
        if (strcmp(value, isa_names[isa]) == 0) {
            def->engine.isa = (rtk_isa)isa;
            return true;
        }
    }
    return strcmp(name, "--memory-limit") == 0 &&
           parse_number(value, UINT64_MAX, &def->memory_limit);
}

static int play(rtk_player *player)
{
    uint64_t tick = rtk_player_describe(player)->tick, hashes[BATCH];
    rtk_engine_hash(rtk_player_engine(player), hashes);
    printf("%" PRIu64 " %016" PRIx64 "\n", tick, hashes[0]);
    rtk_status status = RTK_OK;
    for (uint64_t ran = BATCH; status == RTK_OK && ran == BATCH && !ferror(stdout);) {
        status = rtk_player_step(player, BATCH, hashes, &ran);
        for (uint64_t i = 0; i < ran; i++) {
            printf("%" PRIu64 " %016" PRIx64 "\n", ++tick, hashes[i]);
        }
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("rtk-play: cannot write the hashes");
        return EXIT_REFUSED;
    }
    if (status == RTK_OK) {
        return EXIT_PLAYED;
    }
    fprintf(stderr, "rtk-play: %s\n", rtk_player_error(player));
    rtk_player_info info;
    rtk_player_get_info(player, &info);
    return status == RTK_ERR_MISMATCH || status == RTK_ERR_SYSTEM_FAILED || info.finished
               ? EXIT_DIVERGED
               : EXIT_REFUSED;
}

int main(int count, char **arguments)
{
    rtk_load_def def = rtk_load_def_default();
    bool verify = true;
    for (int i = 1; i < count; i++) {
        const char *argument = arguments[i];
        if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            fputs(usage, stdout);
            return EXIT_PLAYED;
        }
        if (strcmp(argument, "--no-verify") == 0) {
            verify = false;
        } else if (argument[0] != '-' && def.path == NULL) {
            def.path = argument;
        } else if (++i == count || !parse_option(argument, arguments[i], &def)) {
            fprintf(stderr, "rtk-play: '%s' is unknown, or lacks a good value\n%s", argument,
                    usage);
            return EXIT_REFUSED;
        }
    }
    if (def.path == NULL) {
        fputs(usage, stderr);
        return EXIT_REFUSED;
    }
    rtk_player *player;
    char message[RTK_MESSAGE_SIZE];
    if (rtk_player_create(&def, verify, &player, message, sizeof message) != RTK_OK) {
        fprintf(stderr, "rtk-play: %s\n", message);
        return EXIT_REFUSED;
    }
    int code = play(player);
    rtk_player_destroy(player);
    return code;
}
