#include "tools/check/check_graphs.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/timer.h"
#include "data/parts/parts_write.h"
#include "data/synth/synth.h"
#include "train/comm/comm.h"

static const struct {
    SynthShape shape;
    double scale;
} GRAPHS[GRAPH_COUNT] = {
    [GRAPH_PLAIN] = {SYNTH_ARXIV, 0.0007}, [GRAPH_TYPED] = {SYNTH_MAG, 0.00003}};

/* Parts by plain ranges of the shuffled nodes: the same on any host, and with large halos. */
static Status write_parts(Dataset *dataset, const char *folder) {
    int32_t parts = comm_size();
    int64_t *first_node = NEW_ARRAY(int64_t, parts + 1);
    Node *dataset_index = NEW_ARRAY(Node, dataset->nodes);
    for (int32_t part = 0; part <= parts; part++)
        first_node[part] = dataset->nodes * part / parts;
    for (Node node = 0; node < dataset->nodes; node++)
        dataset_index[node] = node;
    Status status = folder_create(folder);
    if (status == STATUS_OK)
        status = parts_write(dataset, &(PartNumbering){parts, first_node, dataset_index},
                             PART_FORMAT_CSR, folder);
    free(dataset_index);
    free(first_node);
    return status;
}

static Status write_graph(const char *parts, int graph) {
    Dataset dataset;
    bool silent = log_is_silent();
    log_set_silent(true); /* that so few nodes cannot hold all edges */
    Status status = synth_dataset(GRAPHS[graph].shape, GRAPHS[graph].scale, 0, &dataset);
    log_set_silent(silent);
    TRY(status);
    char *path = text_format("%s.h5", parts);
    status = dataset_write(&dataset, path);
    if (status == STATUS_OK)
        status = write_parts(&dataset, parts);
    free(path);
    dataset_free(&dataset);
    return status;
}

static bool never_ours(const char *path) {
    (void)path;
    return false;
}

/* As an unfinished output, the folder goes even after a signal or a fatal error. */
static Status claim_folder(CheckGraphs *graphs) {
    const char *base = getenv("TMPDIR");
    base = base != NULL && *base ? base : "/tmp";
    char *path = text_format("%s/halograph-check-%ld-%llx", base, (long)getpid(),
                             (unsigned long long)(timer_now() * 1e9));
    Status status = output_claim(
        &(OutputRequest){.path = path, .is_folder = true, .is_ours = never_ours}, &graphs->claim);
    free(path);
    if (status != STATUS_OK)
        return FAIL_RUN("%s; set TMPDIR to a folder that can be written", error_message());
    (void)snprintf(graphs->folder, sizeof graphs->folder, "%s", output_draft_path(graphs->claim));
    return STATUS_OK;
}

Status check_graphs_make(CheckGraphs *graphs) {
    int ranks = 0, place = comm_host_rank();
    TRY(comm_agree(place == 0 ? claim_folder(graphs) : STATUS_OK));
    char *folders = comm_host_gather(graphs->folder, sizeof graphs->folder, &ranks);
    memcpy(graphs->folder, folders, sizeof graphs->folder);
    free(folders);
    for (int graph = 0; graph < GRAPH_COUNT; graph++) {
        graphs->parts[graph] = path_join(graphs->folder, SYNTH_SHAPE_NAMES[GRAPHS[graph].shape]);
        TRY(comm_agree(place == 0 ? write_graph(graphs->parts[graph], graph) : STATUS_OK));
    }
    return STATUS_OK;
}

void check_graphs_free(CheckGraphs *graphs) {
    output_release(graphs->claim);
    for (int graph = 0; graph < GRAPH_COUNT; graph++)
        free(graphs->parts[graph]);
}
