// Loading the plugins that rtk-play is given. They stay loaded until it ends.
#ifndef RTK_PLAYER_PLUGINS_H
#define RTK_PLAYER_PLUGINS_H

#include <stdio.h>
#include <string.h>

#include "retick/retick.h"

#if defined(RTK_PLAY_LOADS_PLUGINS) && defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#elif defined(RTK_PLAY_LOADS_PLUGINS)
#include <dlfcn.h>
#endif

/// Returns null after writing the cause to `message`, which holds RTK_MESSAGE_SIZE bytes.
static rtk_plugin *find_plugin(const char *path, char *message)
{
    rtk_plugin *plugin = NULL;
#if !defined(RTK_PLAY_LOADS_PLUGINS)
    const char *cause = "this build loads no libraries";
#elif defined(_WIN32)
    HMODULE library = LoadLibraryA(path);
    const char *cause = library == NULL ? "it is not a library" : "it lacks retick_plugin()";
    if (library != NULL) {
        plugin = (rtk_plugin *)(void (*)(void))GetProcAddress(library, "retick_plugin");
    }
#else
    // A bare name would be looked for among the system's libraries.
    char here[RTK_MESSAGE_SIZE];
    snprintf(here, sizeof here, "./%s", path);
    void *library = dlopen(strchr(path, '/') == NULL ? here : path, RTLD_NOW);
    const char *cause = library == NULL ? dlerror() : "it lacks retick_plugin()";
    if (library != NULL) {
        plugin = (rtk_plugin *)dlsym(library, "retick_plugin");
    }
#endif
    if (plugin == NULL) {
        snprintf(message, RTK_MESSAGE_SIZE, "the plugin '%.300s' cannot be loaded: %.600s", path,
                 cause);
    }
    return plugin;
}

#endif
