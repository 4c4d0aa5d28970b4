/* A library for LD_PRELOAD that fills the disk, or kills the process, at a chosen moment.
 *
 *     FAULT_FOLDER   calls count only where they change something under this real, absolute path
 *     FAULT_AT       the call that meets the fault, from 1, counted by each process
 *     FAULT_KIND     "kill", or "full" for ENOSPC from that call on
 *     FAULT_MARK     a file outside the folder, created when the fault is met
 *     FAULT_LIKE_NFS if set, two paths cannot be exchanged in one call
 *     FAULT_SYNC     if set, and in the place of FAULT_AT: the first fsync of a large file fails
 * with EIO, and writing to that file waits for it. As on Linux, later ones succeed.
 *
 * A write that meets the fault gets half done. Removals count only for a kill, since they need no
 * space. The C library's own writes for a FILE cannot be caught, so they count at fflush and
 * fclose.
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

typedef enum { CALL_PASSES, CALL_MEETS_FAULT, CALL_FOLLOWS_FAULT } Fate;

static const char *folder, *mark;
static long fault_at;
static bool kills, loses_pages;
static atomic_bool has_lost_pages;
static atomic_long calls;

__attribute__((constructor)) static void read_settings(void) {
    const char *at = getenv("FAULT_AT");
    const char *kind = getenv("FAULT_KIND");
    mark = getenv("FAULT_MARK");
    fault_at = at ? strtol(at, NULL, 10) : 0;
    kills = kind && strcmp(kind, "kill") == 0;
    loses_pages = getenv("FAULT_SYNC") != NULL;
    folder = fault_at > 0 || loses_pages ? getenv("FAULT_FOLDER") : NULL;
}

/* `name` is as for openat, or "" for the descriptor itself. */
static bool is_watched(int descriptor, const char *name) {
    if (!folder)
        return false;
    char link[64] = "/proc/self/cwd";
    char base[PATH_MAX] = "";
    char path[2 * PATH_MAX];
    int error = errno;
    if (descriptor != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    bool known = name[0] == '/' || readlink(link, base, sizeof base - 1) > 0;
    errno = error;
    snprintf(path, sizeof path, "%s%s%s", base, name[0] == '/' ? "" : "/", name);
    return known && strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}

static Fate count_call(int descriptor, const char *name) {
    long call = fault_at > 0 && is_watched(descriptor, name) ? ++calls : 0;
    if (call == 0 || call < fault_at)
        return CALL_PASSES;
    if (call == fault_at && mark)
        close((int)syscall(SYS_openat, AT_FDCWD, mark, O_WRONLY | O_CREAT, 0666));
    return call == fault_at ? CALL_MEETS_FAULT : CALL_FOLLOWS_FAULT;
}

static int fail(void) {
    if (kills)
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

/* Calls that fail as a whole */

#define NEEDS_SPACE(type, name, parameters, arguments, descriptor, path)                           \
    type name parameters {                                                                         \
        return count_call(descriptor, path) ? fail() : REAL(name) arguments;                       \
    }

#define REMOVES(name, parameters, arguments, descriptor, path)                                     \
    int name parameters {                                                                          \
        return kills && count_call(descriptor, path) ? fail() : REAL(name) arguments;              \
    }

NEEDS_SPACE(int, fdatasync, (int file), (file), file, "")
NEEDS_SPACE(int, ftruncate, (int file, off_t size), (file, size), file, "")
NEEDS_SPACE(int, ftruncate64, (int file, off64_t size), (file, size), file, "")
NEEDS_SPACE(int, fallocate, (int file, int mode, off_t at, off_t size), (file, mode, at, size),
            file, "")
NEEDS_SPACE(ssize_t, writev, (int file, const struct iovec *parts, int count), (file, parts, count),
            file, "")
NEEDS_SPACE(int, mkdir, (const char *path, mode_t mode), (path, mode), AT_FDCWD, path)
NEEDS_SPACE(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode), at, path)
NEEDS_SPACE(int, mkstemp, (char *path), (path), AT_FDCWD, path)
NEEDS_SPACE(int, mkostemp, (char *path, int flags), (path, flags), AT_FDCWD, path)
NEEDS_SPACE(int, link, (const char *from, const char *to), (from, to), AT_FDCWD, to)
NEEDS_SPACE(int, rename, (const char *from, const char *to), (from, to), AT_FDCWD, to)
NEEDS_SPACE(int, renameat, (int from_at, const char *from, int at, const char *to),
            (from_at, from, at, to), at, to)
REMOVES(unlink, (const char *path), (path), AT_FDCWD, path)
REMOVES(rmdir, (const char *path), (path), AT_FDCWD, path)
REMOVES(unlinkat, (int at, const char *path, int flags), (at, path, flags), at, path)

int renameat2(int from_at, const char *from, int at, const char *to, unsigned flags) {
    if (flags != 0 && getenv("FAULT_LIKE_NFS")) {
        errno = EINVAL;
        return -1;
    }
    return count_call(at, to) ? fail() : REAL(renameat2)(from_at, from, at, to, flags);
}

static bool will_lose_pages(int file) {
    enum { LARGE_BYTES = 8 << 20 };
    struct stat entry;
    return loses_pages && !has_lost_pages && is_watched(file, "") && fstat(file, &entry) == 0 &&
           entry.st_size >= LARGE_BYTES;
}

int fsync(int file) {
    if (!will_lose_pages(file))
        return count_call(file, "") ? fail() : REAL(fsync)(file);
    has_lost_pages = true;
    errno = EIO;
    return -1;
}

/* Writes. `at` is -1 for the file's own position. */

static ssize_t write_at(int file, const void *bytes, size_t size, off64_t at) {
    while (will_lose_pages(file))
        usleep(1000);
    Fate fate = count_call(file, "");
    size_t allowed = fate == CALL_PASSES ? size : size / 2;
    if (fate == CALL_FOLLOWS_FAULT || (fate == CALL_MEETS_FAULT && allowed == 0))
        return fail();
    ssize_t written =
        at < 0 ? REAL(write)(file, bytes, allowed) : REAL(pwrite64)(file, bytes, allowed, at);
    return fate == CALL_MEETS_FAULT && kills ? fail() : written;
}

ssize_t write(int file, const void *bytes, size_t size) {
    return write_at(file, bytes, size, -1);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t at) {
    return write_at(file, bytes, size, at);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t at) {
    return write_at(file, bytes, size, at);
}

int dprintf(int file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = count_call(file, "") ? fail() : vdprintf(file, format, arguments);
    va_end(arguments);
    return written;
}

/* New files */

#define OPENS(name, at, ...)                                                                       \
    int name(__VA_ARGS__, int flags, ...) {                                                        \
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                      \
        va_list arguments;                                                                         \
        va_start(arguments, flags);                                                                \
        mode_t mode = creates ? va_arg(arguments, mode_t) : 0;                                     \
        va_end(arguments);                                                                         \
        return creates && count_call(at, path) ? fail() : REAL(openat)(at, path, flags, mode);     \
    }

OPENS(open, AT_FDCWD, const char *path)
OPENS(open64, AT_FDCWD, const char *path)
OPENS(openat, at, int at, const char *path)

/* The C library's streams */

FILE *fopen(const char *path, const char *mode) {
    if (mode[0] == 'r' || !count_call(AT_FDCWD, path))
        return REAL(fopen)(path, mode);
    fail();
    return NULL;
}

/* With /dev/full in the place of its file, a stream fails just as on a full disk. */
static void count_flush(FILE *stream) {
    if (!stream || __fpending(stream) == 0 || !count_call(fileno(stream), ""))
        return;
    fail();
    int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    if (full < 0 || dup2(full, fileno(stream)) < 0)
        abort();
    close(full);
}

int fflush(FILE *stream) {
    count_flush(stream);
    return REAL(fflush)(stream);
}

int fclose(FILE *stream) {
    count_flush(stream);
    return REAL(fclose)(stream);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
