// The command line of rtk-play.
#ifndef RTK_PLAYER_OPTIONS_H
#define RTK_PLAYER_OPTIONS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "retick/unstable.h"

#define MAX_PLUGINS 16

typedef enum stress {
    STRESS_NONE,
    STRESS_ROLLBACK,
    STRESS_DROP_CACHES,
    STRESS_REHASH,
    STRESS_HOSTILE_FLOATS
} stress;

typedef struct options {
    rtk_load_def load;
    bool verify;
    uint64_t ticks;
    stress stress;
    const char *save, *follow;
    const char *plugins[MAX_PLUGINS];
    size_t plugin_count;
} options;

static const char usage[] =
    "usage: rtk-play [OPTION]... LOG\n"
    "Prints '<tick> <hash>' for the first state and after each tick. Exits with 0 if all are the\n"
    "recorded ones, 1 after a mismatch or a failed tick, and 2 for bad options or a bad file.\n"
    "  --ticks N               play at most N ticks\n"
    "  --plugin LIB            a library with the log's kernels; may be repeated\n"
    "  --threads N\n"
    "  --isa auto|baseline|avx2|avx512\n"
    "  --memory-limit BYTES\n"
    "  --no-verify             compare no hashes\n"
    "For detcheck, which any release may change:\n"
    "  --separate-memory       work as on a device, and split even the smallest job\n"
    "  --stress rollback|drop-caches|rehash|hostile-floats\n"
    "  --save FILE             write a checkpoint of the first state that differs\n"
    "  --follow FILE           compare within a tick too: FILE holds the count that the tick\n"
    "                          makes, and the hash after each of its commands and systems\n";

static bool parse_number(const char *text, uint64_t most, uint64_t *number)
{
    size_t length = strlen(text);
    *number = strtoull(text, NULL, 10);
    return length > 0 && length < 20 && strspn(text, "0123456789") == length && *number <= most;
}

// `words` ends with null.
static bool parse_word(const char *text, const char *const *words, uint64_t *number)
{
    for (*number = 0; words[*number] != NULL && strcmp(text, words[*number]) != 0;) {
        ++*number;
    }
    return words[*number] != NULL;
}

static bool parse_option(const char *name, const char *value, options *chosen)
{
    static const char *const isas[] = {"auto", "baseline", "avx2", "avx512", NULL};
    static const char *const stresses[] = {"none",   "rollback",       "drop-caches",
                                           "rehash", "hostile-floats", NULL};
    uint64_t number;
    if (strcmp(name, "--threads") == 0 && parse_number(value, UINT32_MAX, &number)) {
        chosen->load.engine.threads = (uint32_t)number;
    } else if (strcmp(name, "--isa") == 0 && parse_word(value, isas, &number)) {
        chosen->load.engine.isa = (rtk_isa)number;
    } else if (strcmp(name, "--stress") == 0 && parse_word(value, stresses, &number)) {
        chosen->stress = (stress)number;
    } else if (strcmp(name, "--memory-limit") == 0 && parse_number(value, UINT64_MAX, &number)) {
        chosen->load.memory_limit = number;
    } else if (strcmp(name, "--ticks") == 0 && parse_number(value, UINT64_MAX, &number)) {
        chosen->ticks = number;
    } else if (strcmp(name, "--plugin") == 0 && chosen->plugin_count < MAX_PLUGINS) {
        chosen->plugins[chosen->plugin_count++] = value;
    } else if (strcmp(name, "--save") == 0) {
        chosen->save = value;
    } else if (strcmp(name, "--follow") == 0) {
        chosen->follow = value;
    } else {
        return false;
    }
    return true;
}

/// Says what is wrong, if anything is.
static bool parse_arguments(int count, char **arguments, options *chosen)
{
    *chosen = (options){.load = rtk_load_def_default(), .verify = true, .ticks = UINT64_MAX};
    for (int i = 1; i < count; i++) {
        const char *argument = arguments[i];
        if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        }
        if (strcmp(argument, "--no-verify") == 0) {
            chosen->verify = false;
        } else if (strcmp(argument, "--separate-memory") == 0) {
            chosen->load.engine.separate_memory = true;
        } else if (argument[0] != '-' && chosen->load.path == NULL) {
            chosen->load.path = argument;
        } else if (++i == count || !parse_option(argument, arguments[i], chosen)) {
            fprintf(stderr, "rtk-play: '%s' is unknown, or lacks a good value\n%s", argument,
                    usage);
            return false;
        }
    }
    if (chosen->load.path == NULL) {
        fputs(usage, stderr);
    }
    return chosen->load.path != NULL;
}

#endif
