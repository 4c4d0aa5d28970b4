#include "train/run/init_nodes.h"

#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/model/model_file.h"
#include "train/run/folder/run_folder.h"

static const H5Format COPY_FORMAT = {"trained nodes", "a record of train nodes", 1};

Status init_nodes_write(const char *path, const NodeRecord *record) {
    char *draft = file_draft_path(path);
    H5File *file = NULL;
    Status status = h5_create(draft, &COPY_FORMAT, &file);
    if (status == STATUS_OK)
        status = node_record_write(file, record);
    status = file_publish(draft, path, h5_finish(file, status));
    free(draft);
    return status;
}

/* Whether `path` is a sound partition set or dataset with this fingerprint. */
static bool add_data(NodeRecord *record, const char *path, const Fingerprint *fingerprint) {
    PartSet set = {0};
    Dataset dataset = {0};
    bool found = false;
    if (parts_is_set(path)) {
        found = parts_open(path, &set) == STATUS_OK &&
                strcmp(set.data_fingerprint.text, fingerprint->text) == 0 &&
                node_record_add_parts(record, &set) == STATUS_OK;
    } else if (text_ends_with(path, ".h5") && dataset_open(path, &dataset) == STATUS_OK &&
               dataset_match_fingerprint(&dataset, fingerprint) == STATUS_OK &&
               strcmp(dataset.fingerprint.text, fingerprint->text) == 0) {
        node_record_add_dataset(record, &dataset);
        found = true;
    }
    parts_close(&set);
    dataset_free(&dataset);
    return found;
}

/* A seed's data is in the folder above it. */
static bool add_data_of_run(NodeRecord *record, const char *run, JsonValue summary,
                            const PartSet *now) {
    static const char *const PLACES[] = {PARTS_FOLDER_NAME, DATASET_FILE_NAME,
                                         "../" PARTS_FOLDER_NAME, "../" DATASET_FILE_NAME};
    Fingerprint fingerprint;
    (void)snprintf(fingerprint.text, sizeof fingerprint.text, "%s",
                   tree_text(tree_member(summary, "fingerprint")));
    bool found = false;
    for (int i = 0; i < COUNT_OF(PLACES) && !found; i++) {
        char *path = path_join(run, PLACES[i]);
        found = add_data(record, path, &fingerprint);
        free(path);
    }
    return found || add_data(record, now->path, &fingerprint) ||
           add_data(record, tree_text(tree_member(summary, "input")), &fingerprint);
}

/* For a model of version 0.1.0, which has no record. */
static void infer(const char *model, const PartSet *now, NodeRecord *record) {
    char *run = path_parent(model), *own = path_join(run, MODEL_FILE_NAME);
    JsonValue summary = NULL;
    if (path_is_same(model, own) && run_folder_read_summary(run, &summary) == STATUS_OK) {
        bool found = tree_integer(tree_member(summary, "epochs")) == 0 ||
                     add_data_of_run(record, run, summary, now);
        record->is_complete =
            found && !tree_is_string(tree_member(tree_member(summary, "options"), "init"));
    }
    tree_free(summary);
    free(own);
    free(run);
}

static Status read_record(const TrainOptions *options, const PartSet *now, NodeRecord *record) {
    bool has_copy = options->init_nodes_file != NULL;
    H5File *file = NULL;
    TRY(has_copy ? h5_open(options->init_nodes_file, &COPY_FORMAT, &file)
                 : h5_open(options->init_model, &MODEL_FORMAT, &file));
    Status status = STATUS_OK;
    if (has_copy || node_record_is_in(file))
        status = node_record_read(file, record);
    else
        infer(options->init_model, now, record);
    h5_close(file);
    return status;
}

Status init_nodes_find(const TrainOptions *options, const PartSet *now, NodeRecord *record) {
    *record = (NodeRecord){.is_complete = options->init == NULL};
    if (options->init != NULL && !options->predates_node_records)
        TRY(read_record(options, now, record));
    if (!record->is_complete)
        log_notice(
            "%s nodes that %s was trained on are not known, since version 0.1.0 kept no "
            "record of them; if any is a validation or test node here, those scores are too high",
            record->count > 0 ? "some of the" : "the", options->init);
    return STATUS_OK;
}
