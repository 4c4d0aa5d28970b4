#include "base/installation.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

Status installation_find(const char *folder, const char *name, char **path) {
    *path = NULL;
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return FAIL_INPUT("cannot find the program's own folder: /proc/self/exe: %s",
                          strerror(errno));
    char *own = path_parent(program), *prefix = path_parent(own);
    char *installed = path_join(prefix, folder);
    Status status = STATUS_OK;
    if (folder_holds(own, name))
        *path = path_join(own, name);
    else if (folder_holds(installed, name))
        *path = path_join(installed, name);
    else
        status = FAIL_INPUT("%s is neither in %s nor in %s", name, own, installed);
    free(installed);
    free(prefix);
    free(own);
    return status;
}
