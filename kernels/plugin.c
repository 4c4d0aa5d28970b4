#include "kernels/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/version.h"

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
    return STATUS_OK;
}

Status plugin_load(const Plugin **plugin) {
    if (named_path() != NULL)
        return load_from(named_path(), plugin);
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return FAIL_INPUT("cannot find the program's own folder: /proc/self/exe: %s; name the CUDA "
                          "back end in the variable " PLUGIN_SYMBOL,
                          strerror(errno));
    char *folder = path_parent(program), *path = path_join(folder, "libhalograph-cuda.so");
    Status status = load_from(path, plugin);
    free(path);
    free(folder);
    return status;
}
