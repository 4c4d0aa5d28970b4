#include "train/comm/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

/* A choice that a user can make on the launcher's command line or through its parameters. Each
 * list ends with NULL. */
typedef struct {
    const char *const *words;      /* options without their dashes, or programs */
    const char *const *parameters; /* MCA parameters, as Open MPI 4 and 5 call them */
} Choice;

static const Choice BINDING = {
    (const char *const[]){"bind-to", "bind-to-core", "bind-to-socket", "cpu-set", "cpu-list",
                          "cpus-per-proc", "cpus-per-rank", "rankfile", "rf", "slot-list",
                          "taskset", "numactl", "hwloc-bind", "likwid-pin", NULL},
    (const char *const[]){"hwloc_base_binding_policy", "hwloc_default_binding_policy",
                          "hwloc_base_cpu_set", "hwloc_base_cpu_list", "hwloc_default_cpu_list",
                          "hwloc_base_slot_list", "rmaps_base_cpus_per_rank", "orte_rankfile",
                          "rmaps_rank_file_path", NULL},
};

/* A mapping binds only where it counts or lists cores. */
static const Choice MAPPING = {
    (const char *const[]){"map-by", NULL},
    (const char *const[]){"rmaps_base_mapping_policy", "rmaps_default_mapping_policy", NULL},
};

static const Choice TRANSPORT = {(const char *const[]){NULL}, (const char *const[]){"btl", NULL}};

static const Choice OUTPUT_FORMAT = {
    (const char *const[]){"output", "output-filename", "tag-output", "timestamp-output", "xml",
                          "merge-stderr-to-stdout", NULL},
    (const char *const[]){"orte_tag_output", "orte_timestamp_output", "orte_output_filename",
                          "orte_xml_output", NULL},
};

int launcher_variable(const char *name, int otherwise) {
    const char *text = getenv(name);
    if (!text)
        return otherwise;
    char *end = NULL;
    long value = strtol(text, &end, 10);
    return end == text || value < 0 || value > INT_MAX ? otherwise : (int)value;
}

typedef struct {
    const char *rank, *size;
} RankVariables;

/* Innermost first, since mpirun may itself run under Slurm. SLURM_NTASKS would not do: a batch
 * script has it too, and is one process. */
static const RankVariables *rank_variables(void) {
    static const RankVariables KNOWN[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                          {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                          {"PMI_RANK", "PMI_SIZE"},
                                          {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (int i = 0; i < COUNT_OF(KNOWN); i++)
        if (launcher_variable(KNOWN[i].size, 0) > 0 && launcher_variable(KNOWN[i].rank, -1) >= 0)
            return &KNOWN[i];
    return NULL;
}

int launcher_rank(void) {
    const RankVariables *variables = rank_variables();
    return launcher_variable(variables ? variables->rank : "PMIX_RANK", 0);
}

int launcher_size(void) {
    const RankVariables *variables = rank_variables();
    return variables ? launcher_variable(variables->size, 1) : 1;
}

bool launcher_started_job(void) {
    /* A plain PMIx launcher does not say how many ranks it started. */
    return launcher_size() > 1 || (!rank_variables() && getenv("PMIX_RANK"));
}

bool launcher_suits_mpi(void) {
    /* An Open MPI that was built for another protocol than PMIx is told so by OMPI_MCA_pmix. */
    return getenv("PMIX_RANK") || (getenv("OMPI_MCA_pmix") && !getenv("OMPI_COMM_WORLD_RANK"));
}

bool launcher_started_program(void) {
    const char *command = getenv("OMPI_COMMAND");
    return command && strcmp(basename(command), program_invocation_short_name) == 0;
}

bool launcher_repeats_command(void) {
    return launcher_size() > 1 && launcher_started_program() &&
           launcher_variable("OMPI_NUM_APP_CTX", 0) == 1;
}

int launcher_host_size(void) {
    if (getenv("OMPI_COMM_WORLD_RANK"))
        return launcher_variable("OMPI_COMM_WORLD_LOCAL_SIZE", 0);
    return launcher_variable("SLURM_STEP_NUM_NODES", 0) == 1 ? launcher_size() : 0;
}

/* The pieces of a file between `separator`s; none where it cannot be read. */
static StringList read_pieces(const char *path, char separator) {
    StringList pieces = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return pieces;
    char *piece = NULL;
    size_t capacity = 0;
    ssize_t length;
    while ((length = getdelim(&piece, &capacity, separator, file)) > 0)
        strings_append(&pieces, piece, (size_t)length - (piece[length - 1] == separator));
    free(piece);
    fclose(file);
    return pieces;
}

static StringList read_process(pid_t process, const char *name, char separator) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", (long)process, name);
    return read_pieces(path, separator);
}

/* What follows `prefix` in the first piece that has it, or NULL. */
static const char *find_after(const StringList *pieces, const char *prefix) {
    for (int64_t i = 0; i < pieces->count; i++)
        if (text_starts_with(strings_at(pieces, i), prefix))
            return strings_at(pieces, i) + strlen(prefix);
    return NULL;
}

static pid_t parent_of(pid_t process) {
    StringList status = read_process(process, "status", '\n');
    const char *number = find_after(&status, "PPid:");
    pid_t parent = number ? (pid_t)strtol(number, NULL, 10) : 0;
    strings_free(&status);
    return parent;
}

/* The nearest ancestor that is not part of this rank, as a wrapping script is; else 0. */
static pid_t find_launcher(void) {
    if (!getenv("OMPI_COMM_WORLD_RANK"))
        return 0;
    for (pid_t process = getppid(); process > 0; process = parent_of(process)) {
        StringList environment = read_process(process, "environ", '\0');
        bool readable = environment.count > 0;
        bool is_rank = find_after(&environment, "OMPI_COMM_WORLD_RANK=") != NULL;
        strings_free(&environment);
        if (!is_rank)
            return readable ? process : 0;
    }
    return 0;
}

bool launcher_cpus(cpu_set_t *cpus) {
    pid_t launcher = find_launcher();
    return launcher > 0 && sched_getaffinity(launcher, sizeof *cpus, cpus) == 0;
}

/* Choices. Each function appends the values that it finds. */

static bool is_listed(const char *const *list, const char *word, size_t length) {
    for (; *list; list++)
        if (strlen(*list) == length && strncmp(*list, word, length) == 0)
            return true;
    return false;
}

static void append_value(StringList *values, const char *value) {
    strings_append(values, value, strlen(value));
}

static void find_on_command_line(const Choice *choice, StringList *values) {
    StringList words = read_process(find_launcher(), "cmdline", '\0');
    for (int64_t i = 1; i < words.count; i++) {
        const char *word = strings_at(&words, i);
        if (strcmp(basename(word), program_invocation_short_name) == 0)
            break; /* the rest is ours */
        const char *name = word[0] == '-' ? word + strspn(word, "-") : basename(word);
        size_t length = strcspn(name, "=");
        if (is_listed(choice->words, name, length) || is_listed(choice->parameters, name, length))
            append_value(values, name[length] || i + 1 == words.count ? name + length
                                                                      : strings_at(&words, i + 1));
    }
    strings_free(&words);
}

static void find_in_environment(const Choice *choice, StringList *values) {
    static const char *const PREFIXES[] = {"OMPI_MCA_", "PRTE_MCA_", NULL};
    for (const char *const *prefix = PREFIXES; *prefix; prefix++) {
        for (const char *const *parameter = choice->parameters; *parameter; parameter++) {
            char *name = text_format("%s%s", *prefix, *parameter);
            const char *value = getenv(name);
            if (value && value[0])
                append_value(values, value);
            free(name);
        }
    }
}

static void find_in_user_files(const Choice *choice, StringList *values) {
    static const char *const FILES[] = {".openmpi/mca-params.conf", ".prte/mca-params.conf", NULL};
    const char *home = getenv("HOME");
    for (const char *const *file = FILES; home && *file; file++) {
        char *path = path_join(home, *file);
        StringList lines = read_pieces(path, '\n');
        for (int64_t i = 0; i < lines.count; i++) {
            const char *line = strings_at(&lines, i) + strspn(strings_at(&lines, i), " \t");
            size_t length = strcspn(line, " \t=");
            if (is_listed(choice->parameters, line, length))
                append_value(values, line + length);
        }
        strings_free(&lines);
        free(path);
    }
}

/* Whether the choice was made, with `needle` in its value. */
static bool was_chosen(const Choice *choice, const char *needle) {
    StringList values = {0};
    find_on_command_line(choice, &values);
    find_in_environment(choice, &values);
    find_in_user_files(choice, &values);
    bool found = false;
    for (int64_t i = 0; i < values.count && !found; i++)
        found = strcasestr(strings_at(&values, i), needle) != NULL;
    strings_free(&values);
    return found;
}

bool launcher_binding_was_chosen(void) {
    return was_chosen(&BINDING, "") || was_chosen(&MAPPING, "pe=") ||
           was_chosen(&MAPPING, "pe-list") || was_chosen(&MAPPING, "rankfile");
}

bool launcher_transport_was_chosen(void) {
    return was_chosen(&TRANSPORT, "");
}

/* The terminal */

/* A script between the launcher and this process may have sent the stream elsewhere. */
static bool leads_to(pid_t launcher, int stream) {
    struct stat ours, theirs;
    if (isatty(stream)) /* Open MPI gives stdout a terminal of its own making */
        return true;
    if (fstat(stream, &ours) != 0 || !S_ISFIFO(ours.st_mode))
        return false;
    char *folder = text_format("/proc/%ld/fd", (long)launcher);
    StringList names;
    bool listed = folder_list(folder, &names) == STATUS_OK, shared = false;
    for (int64_t i = 0; listed && i < names.count && !shared; i++) {
        char *path = path_join(folder, strings_at(&names, i));
        shared = stat(path, &theirs) == 0 && theirs.st_dev == ours.st_dev &&
                 theirs.st_ino == ours.st_ino;
        free(path);
    }
    strings_free(&names);
    free(folder);
    return shared;
}

static bool adopt_stream(pid_t launcher, int stream) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/%d", (long)launcher, stream);
    struct stat entry;
    if (stat(path, &entry) != 0 || !S_ISCHR(entry.st_mode) || !leads_to(launcher, stream))
        return false;
    int terminal = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0)
        return false;
    /* A rank is a background process, which TOSTOP would stop at its first write. The old stream
     * stays open, or the launcher would take this rank for finished. */
    struct termios settings;
    bool adopted = tcgetattr(terminal, &settings) == 0 && !(settings.c_lflag & TOSTOP) &&
                   fcntl(stream, F_DUPFD_CLOEXEC, 0) >= 0 && dup2(terminal, stream) >= 0;
    close(terminal);
    return adopted;
}

void launcher_adopt_terminal(void) {
    pid_t launcher = find_launcher();
    /* Results go the same way as the bar, or the two could overtake each other. */
    if (launcher > 0 && !was_chosen(&OUTPUT_FORMAT, "") && adopt_stream(launcher, STDERR_FILENO))
        adopt_stream(launcher, STDOUT_FILENO);
}
