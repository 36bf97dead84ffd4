// Preloaded, it counts the moments just before and after each change to the files under one folder,
// and at a chosen one sends a signal or fills the disk. Processes share the file in FAULT_PLAN.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

static struct {
    _Atomic int64_t moments;
    int64_t chosen;
    int64_t signal; ///< 0 fills the disk
    int64_t target; ///< as kill() takes it
    char folder[PATH_MAX];
} *plan;

__attribute__((constructor)) static void find_plan(void)
{
    int file = open(getenv("FAULT_PLAN"), O_RDWR);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

static bool is_watched(const char *path)
{
    char here[PATH_MAX];
    path = path[0] == '/' ? path : getcwd(here, sizeof here);
    return plan != NULL && path != NULL && strncmp(path, plan->folder, strlen(plan->folder)) == 0;
}

static bool is_watched_file(int file)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && path[0] == '/' && is_watched(path);
}

// Returns whether the disk is full.
static bool pass_moment(void)
{
    int64_t moment = plan->moments++;
    if (moment == plan->chosen && plan->signal != 0) {
        int cause = errno;
        kill((pid_t)plan->target, (int)plan->signal);
        errno = cause;
    }
    return moment >= plan->chosen && plan->signal == 0;
}

#define WATCH(watched, needs_room, call)                                                           \
    if (!(watched)) {                                                                              \
        return call;                                                                               \
    }                                                                                              \
    if (pass_moment() && (needs_room)) {                                                           \
        return errno = ENOSPC, -1;                                                                 \
    }                                                                                              \
    __typeof__(call) result = call;                                                                \
    pass_moment();                                                                                 \
    return result

ssize_t write(int file, const void *bytes, size_t size)
{
    // The write that the chosen moment follows is cut short.
    bool watched = is_watched_file(file), cut = watched && plan->moments + 1 == plan->chosen;
    WATCH(watched, true, REAL(write)(file, bytes, cut ? (size + 1) / 2 : size));
}

// A network's file system may tell only here that there was no room.
int fsync(int file)
{
    WATCH(is_watched_file(file), true, 0);
}

int mkdir(const char *path, mode_t mode)
{
    WATCH(is_watched(path), access(path, F_OK) != 0, REAL(mkdir)(path, mode));
}

int rename(const char *from, const char *to)
{
    WATCH(is_watched(to), false, REAL(rename)(from, to));
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    WATCH(is_watched(to), false, REAL(renameat)(from_folder, from, to_folder, to));
}

int unlink(const char *path)
{
    WATCH(is_watched(path), false, REAL(unlink)(path));
}
