#include "partition/kway.h"

#include <errno.h>
#include <fcntl.h>
#include <metis.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

/* METIS doubles some counts and totals in its own index type, without a check. */
static const int64_t MAX_ENTRIES = IDX_MAX / 2;
static const int64_t MAX_TOTAL_LOAD = 1 << 29;
static const int64_t BYTES_PER_ENTRY = 70;

typedef struct {
    idx_t nodes, constraints, parts, seed;
    idx_t *offsets, *neighbors, *weights;
} Problem;

/* Shared with the child process. */
typedef struct {
    int result; /* METIS's; 0 until it returns */
    idx_t part_of[];
} Solution;

static Problem state_problem(const Graph *graph, const int32_t *loads, int32_t parts,
                             int64_t seed) {
    int64_t nodes = graph->nodes, entries = graph->offsets[nodes], total = 0;
    for (int64_t node = 0; node < nodes; node++)
        total += loads[node];
    Problem problem = {.nodes = graph->nodes,
                       .constraints = total > 0 ? 2 : 1,
                       .parts = parts,
                       /* Mixed, as the C library's generator takes 0 and 1 for the same seed. */
                       .seed = (idx_t)(random_at((uint64_t)seed, 0) >> 33),
                       .offsets = NEW_ARRAY(idx_t, nodes + 1),
                       .neighbors = NEW_ARRAY(idx_t, entries),
                       .weights = NEW_ARRAY(idx_t, 2 * nodes)};
    for (int64_t node = 0; node <= nodes; node++)
        problem.offsets[node] = (idx_t)graph->offsets[node];
    for (int64_t edge = 0; edge < entries; edge++)
        problem.neighbors[edge] = graph->neighbors[edge];

    /* Rounding the running sum keeps small loads from vanishing. */
    int64_t divisor = max_i64(1, divide_up(total, MAX_TOTAL_LOAD)), sum = 0;
    for (int64_t node = 0; node < nodes; node++) {
        idx_t *weights = problem.weights + node * problem.constraints;
        weights[0] = 1;
        if (problem.constraints == 2)
            weights[1] = (idx_t)((sum + loads[node]) / divisor - sum / divisor);
        sum += loads[node];
    }
    return problem;
}

/* Starts with all signals blocked, since the handlers are still the parent's. */
static _Noreturn void solve_in_child(Problem *problem, Solution *solution, pid_t parent,
                                     const sigset_t *mask) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            (void)signal(number, SIG_DFL);
    }
    pthread_sigmask(SIG_SETMASK, mask, NULL);
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    if (getppid() != parent)
        _exit(1);
    int null = open("/dev/null", O_WRONLY);
    if (null < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
    }

    idx_t options[METIS_NOPTIONS], cut = 0;
    METIS_SetDefaultOptions(options);
    options[METIS_OPTION_SEED] = problem->seed;
    solution->result =
        METIS_PartGraphKway(&problem->nodes, &problem->constraints, problem->offsets,
                            problem->neighbors, problem->weights, NULL, NULL, &problem->parts, NULL,
                            NULL, options, &cut, solution->part_of);
    _exit(0);
}

/* METIS prints on stdout, replaces signal handlers, reseeds rand() and may exhaust memory. In a
 * process of its own none of that reaches the caller. */
static Status solve(Problem *problem, Solution *solution) {
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        solve_in_child(problem, solution, parent, &mask);
    int fork_error = errno;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (child < 0)
        return FAIL_RUN("cannot start a process for METIS: %s", strerror(fork_error));

    int ending = 0;
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR)
        continue;
    if (solution->result == METIS_OK)
        return STATUS_OK;
    int signal_number = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;
    if (solution->result == METIS_ERROR_MEMORY || signal_number == SIGKILL)
        return FAIL_RUN("METIS %s; it needs up to %s for this graph, so give the job more memory",
                        signal_number ? "was killed, probably for lack of memory"
                                      : "ran out of memory",
                        text_bytes(BYTES_PER_ENTRY * problem->offsets[problem->nodes]).text);
    if (signal_number)
        return FAIL_RUN("METIS was ended by signal %d (%s)", signal_number,
                        strsignal(signal_number));
    return FAIL_RUN("METIS was interrupted or failed, with code %d", solution->result);
}

static Status run_metis(const Graph *graph, const int32_t *loads, int32_t parts, int64_t seed,
                        int32_t *part_of) {
    size_t bytes = sizeof(Solution) + (size_t)graph->nodes * sizeof(idx_t);
    Solution *solution =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (solution == MAP_FAILED)
        return FAIL_RUN("cannot map %s for METIS: %s", text_bytes((int64_t)bytes).text,
                        strerror(errno));
    Problem problem = state_problem(graph, loads, parts, seed);
    Status status = solve(&problem, solution);
    for (Node node = 0; node < graph->nodes && status == STATUS_OK; node++) {
        REQUIRE(solution->part_of[node] >= 0 && solution->part_of[node] < parts);
        part_of[node] = (int32_t)solution->part_of[node];
    }
    free(problem.offsets);
    free(problem.neighbors);
    free(problem.weights);
    munmap(solution, bytes);
    return status;
}

Status kway_partition(const Graph *graph, const int32_t *loads, int32_t parts, int64_t seed,
                      int32_t *part_of) {
    REQUIRE(parts >= 1 && !graph->weights);
    int64_t entries = graph->offsets[graph->nodes];
    /* There is nothing to choose in these cases, and METIS mishandles them. */
    if (parts == 1 || parts >= graph->nodes || entries == 0) {
        int64_t used = min_i64(parts, graph->nodes);
        for (Node node = 0; node < graph->nodes; node++)
            part_of[node] = (int32_t)(node * used / graph->nodes);
        return STATUS_OK;
    }
    if (entries > MAX_ENTRIES || graph->nodes > MAX_ENTRIES)
        return FAIL_INPUT("the graph has %s nodes and %s edges, counting both directions, and this "
                          "METIS takes at most %s of either; use one part, or build halograph "
                          "with a METIS that has 64-bit indices",
                          text_count(graph->nodes).text, text_count(entries).text,
                          text_count(MAX_ENTRIES).text);
    return run_metis(graph, loads, parts, seed, part_of);
}
