#include "data/import/streams/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

struct Scratch {
    int descriptor;
    char *folder;
};

static int open_unnamed(const char *folder) {
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        return descriptor;
    /* Network file systems lack O_TMPFILE. */
    char *path = path_join(folder, ".halograph-scratch-XXXXXX");
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        (void)unlink(path); /* a failure only leaves a hidden file */
    free(path);
    return descriptor;
}

Status scratch_open(const char *folder, Scratch **scratch) {
    *scratch = NULL;
    int descriptor = open_unnamed(folder);
    if (descriptor < 0)
        return FAIL_RUN("cannot create a temporary file in %s: %s", folder, strerror(errno));
    *scratch = NEW_ARRAY(Scratch, 1);
    **scratch = (Scratch){descriptor, text_copy(folder)};
    return STATUS_OK;
}

void scratch_close(Scratch *scratch) {
    if (!scratch)
        return;
    (void)close(scratch->descriptor); /* nobody wants the content any more */
    free(scratch->folder);
    free(scratch);
}

Status scratch_write(Scratch *scratch, int64_t offset, const void *bytes, int64_t size) {
    for (int64_t done = 0; done < size;) {
        ssize_t put = pwrite(scratch->descriptor, (const char *)bytes + done, (size_t)(size - done),
                             offset + done);
        if (put < 0 && errno != EINTR)
            return FAIL_RUN("cannot write a temporary file in %s: %s", scratch->folder,
                            strerror(errno));
        done += put < 0 ? 0 : put;
    }
    return STATUS_OK;
}

Status scratch_read(Scratch *scratch, int64_t offset, void *bytes, int64_t size) {
    for (int64_t done = 0; done < size;) {
        ssize_t got =
            pread(scratch->descriptor, (char *)bytes + done, (size_t)(size - done), offset + done);
        if (got < 0 && errno != EINTR)
            return FAIL_RUN("cannot read a temporary file in %s: %s", scratch->folder,
                            strerror(errno));
        if (got == 0) {
            memset((char *)bytes + done, 0, (size_t)(size - done));
            break;
        }
        done += got < 0 ? 0 : got;
    }
    return STATUS_OK;
}
