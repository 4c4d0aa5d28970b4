#include "kernels/plugin.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/activity.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/memory.h"
#include "base/timer.h"

static const char *named_path(void) {
    const char *path = getenv(PLUGIN_SYMBOL);
    return path != NULL && *path != '\0' ? path : NULL;
}

bool plugin_worth_loading(void) {
    /* The driver stays loaded, since the plug-in is about to need it. */
    return named_path() != NULL || dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

static Status load_from(const char *path, const Plugin **plugin) {
    if (!path_exists(path))
        return FAIL_INPUT(
            "this build has no CUDA back end: %s does not exist; run make with nvcc on "
            "the PATH, or use --device cpu",
            path);
    /* Never closed: CUDA's libraries leave threads and exit handlers behind. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *plugin = library != NULL ? dlsym(library, PLUGIN_SYMBOL) : NULL;
    if (*plugin == NULL)
        return FAIL_INPUT("cannot load the CUDA back end: %s; put CUDA's libraries on "
                          "LD_LIBRARY_PATH, or use --device cpu",
                          dlerror());
    if (strcmp((*plugin)->version, HALOGRAPH_VERSION) != 0 ||
        (*plugin)->backend_bytes != PLUGIN_BACKEND_BYTES)
        return FAIL_INPUT("%s belongs to another build of halograph (version %s, and this is %s); "
                          "build both together",
                          path, (*plugin)->version, HALOGRAPH_VERSION);
    *(*plugin)->base = (BaseCalls){
        activity_wait_begin, activity_wait_end, error_fatal,   error_record, error_message,
        memory_alloc,        memory_zeroed,     memory_resize, memory_copy,  memory_reserve,
        text_bytes,          timer_now,         timer_sleep};
    return STATUS_OK;
}

Status plugin_load(const Plugin **plugin) {
    if (named_path() != NULL)
        return load_from(named_path(), plugin);
    char *path = NULL;
    if (installation_find("lib/halograph", "libhalograph-cuda.so", &path) != STATUS_OK)
        return FAIL_INPUT("this build has no CUDA back end: %s; run make with nvcc on the PATH, "
                          "name the back end in the variable " PLUGIN_SYMBOL
                          ", or use --device cpu",
                          error_message());
    Status status = load_from(path, plugin);
    free(path);
    return status;
}
