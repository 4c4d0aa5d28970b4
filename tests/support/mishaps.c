/* A library for LD_PRELOAD that brings a mishap on one rank of a job.
 *
 *     MISHAP   RANK CALL COUNT KIND, as in "1 MPI_Isend 200 stop"; RANK may be "all"
 *
 * The COUNTth call of MPI_Isend, MPI_Finalize or fsync meets it. See `suffer` for the kinds.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void suffer(const char *kind) {
    time_t start = time(NULL);
    if (strcmp(kind, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(kind, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(kind, "stop") == 0)
        raise(SIGSTOP);
    if (strcmp(kind, "exhaust") == 0)
        ((void *(*)(int64_t, size_t))dlsym(RTLD_DEFAULT, "memory_alloc"))((int64_t)1 << 60, 1);
    while (strcmp(kind, "block") == 0)
        pause();
    while (strcmp(kind, "spin") == 0)
        time(NULL);
    while (strcmp(kind, "dawdle") == 0 && time(NULL) < start + 3) /* as on a slow disk */
        usleep(200000);
}

static void meet(const char *call) {
    static long calls;
    const char *mishap = getenv("MISHAP"), *own = getenv("PMIX_RANK");
    char rank[16], name[16], count[16], kind[16];
    if (mishap && own && sscanf(mishap, "%15s %15s %15s %15s", rank, name, count, kind) == 4 &&
        (strcmp(rank, own) == 0 || strcmp(rank, "all") == 0) && strcmp(name, call) == 0 &&
        ++calls == strtol(count, NULL, 10))
        suffer(kind);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks,
              MPI_Request *request) {
    meet("MPI_Isend");
    return NEXT(MPI_Isend)(data, count, type, to, tag, ranks, request);
}

int MPI_Finalize(void) {
    meet("MPI_Finalize");
    return NEXT(MPI_Finalize)();
}

int fsync(int descriptor) {
    meet("fsync");
    return NEXT(fsync)(descriptor);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
