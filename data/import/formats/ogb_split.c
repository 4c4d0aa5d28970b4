/* The split of an OGB folder, and the lists of numbers that it is made of. */
#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/import/formats/ogb.h"

static const char *const LIST_NAMES[SPLIT_COUNT] = {NULL, "train", "valid", "test"};
static const char TORCH_FILE[] = "split_dict.pt";

char *ogb_find_table(const char *folder, const char *name) {
    char *path = text_format("%s%s%s.csv.gz", folder, text_ends_with(folder, "/") ? "" : "/", name);
    if (path_exists(path))
        return path;
    path[strlen(path) - strlen(".gz")] = '\0';
    if (path_exists(path))
        return path;
    free(path);
    return NULL;
}

Status ogb_require_table(const char *folder, const char *name, char **path) {
    *path = ogb_find_table(folder, name);
    if (!*path)
        return FAIL_INPUT("%s lacks OGB's file %s.csv.gz; unpack the download again", folder, name);
    return STATUS_OK;
}

/* Lists of numbers */

static Status read_numbers(Table *table, int64_t **numbers, int64_t *count) {
    int64_t capacity = 0;
    for (table_rewind(table); table_next(table); (*count)++) {
        Id id;
        if (table->columns > 1 || !cell_id(table->cells[0], &id) || id.text)
            return FAIL_INPUT("%s, line %" PRId64
                              ": '%s' is no whole number alone on its line; this "
                              "file has one on each, and no header",
                              table->path, table->line, table_excerpt(table->cells[0]).text);
        *numbers = memory_reserve(*numbers, &capacity, *count + 1, sizeof **numbers);
        (*numbers)[*count] = id.number;
    }
    return table->status;
}

Status ogb_read_numbers(const char *path, int64_t **numbers, int64_t *count) {
    *numbers = NULL;
    *count = 0;
    Table *table = NULL;
    TRY(table_open(path, NULL, &table));
    Status status = read_numbers(table, numbers, count);
    table_close(table);
    return status;
}

/* The split */

static Status mark_node(const char *path, int64_t row, int64_t node, Split split,
                        const Dataset *dataset, uint8_t *marks) {
    if (node < 0 || node >= dataset->nodes)
        return FAIL_INPUT("%s, row %" PRId64 ": the node %" PRId64 " is out of range for %s nodes; "
                          "ids count from 0",
                          path, row + 1, node, text_count(dataset->nodes).text);
    Split earlier = (Split)marks[node];
    if (earlier != SPLIT_NONE && earlier != split)
        return FAIL_INPUT("%s, row %" PRId64 ": the node %" PRId64 " is in %s too; splits must not "
                          "overlap",
                          path, row + 1, node, LIST_NAMES[earlier]);
    marks[node] = (uint8_t)split;
    return STATUS_OK;
}

static Status read_list(const char *folder, Split split, const Dataset *dataset, uint8_t *marks) {
    char *path = NULL;
    TRY(ogb_require_table(folder, LIST_NAMES[split], &path));
    int64_t *nodes = NULL;
    int64_t count = 0;
    Status status = ogb_read_numbers(path, &nodes, &count);
    for (int64_t row = 0; row < count && status == STATUS_OK; row++)
        status = mark_node(path, row, nodes[row], split, dataset, marks);
    free(nodes);
    free(path);
    return status;
}

static bool has_lists(const char *folder) {
    bool found = false;
    for (Split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        char *path = ogb_find_table(folder, LIST_NAMES[split]);
        found |= path != NULL;
        free(path);
    }
    return found;
}

/* In a typed graph each list is in a dict by type, and its file in a folder of that name. */
static Status refuse_torch_file(const char *folder, const char *type) {
    char *save = type ? text_format("os.makedirs(t, exist_ok=True) or numpy.savetxt(t + '/' + k + "
                                    "'.csv.gz', v, fmt='%%d') for k, d in torch.load('%s', "
                                    "weights_only=False).items() for t, v in d.items()",
                                    TORCH_FILE)
                      : text_format("numpy.savetxt(k + '.csv.gz', v, fmt='%%d') for k, v in "
                                    "torch.load('%s', weights_only=False).items()",
                                    TORCH_FILE);
    Status status = FAIL_INPUT(
        "%s has its split only in %s, which takes PyTorch to read; in that folder, run python -c "
        "\"import %snumpy, torch; [%s]\", or draw a split with --split-fractions",
        folder, TORCH_FILE, type ? "os, " : "", save);
    free(save);
    return status;
}

static Status read_lists(const char *folder, const Import *import, uint8_t *marks) {
    if (!has_lists(folder))
        return refuse_torch_file(folder, import->type_name);
    if (folder_holds(folder, TORCH_FILE))
        log_notice("%s: took the split from the CSV files, while OGB's own loader takes %s", folder,
                   TORCH_FILE);
    for (Split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++)
        TRY(read_list(folder, split, import->dataset, marks));
    return STATUS_OK;
}

static Status read_stored(const StringList *folders, int64_t chosen, Import *import) {
    Dataset *dataset = import->dataset;
    SplitRequest *request = import->split;
    if (!has_lists(strings_at(folders, chosen)) && (request->fractions_given || request->needless))
        return STATUS_OK;
    TRY(split_make_room(request, folders->count, dataset));
    TRY(read_lists(strings_at(folders, chosen), import, dataset->split));
    for (int32_t index = 0; index < dataset->schema.splits.stored; index++)
        if (index != chosen)
            TRY(split_excuse(
                request, dataset, index,
                read_lists(strings_at(folders, index), import, dataset_split_at(dataset, index))));
    return STATUS_OK;
}

/* The folders that hold a split of nodes. Those of link prediction, with train.pt, do not. */
static Status list_splits(const char *root, const char *type, StringList *folders) {
    StringList names = {0};
    TRY(folder_list(root, &names));
    for (int64_t i = 0; i < names.count; i++) {
        char *folder = path_join(root, strings_at(&names, i));
        char *of_type = type ? path_join(folder, type) : NULL;
        if (of_type && has_lists(of_type))
            strings_append(folders, of_type, strlen(of_type));
        else if ((!type && has_lists(folder)) || folder_holds(folder, TORCH_FILE))
            strings_append(folders, folder, strlen(folder));
        free(of_type);
        free(folder);
    }
    strings_free(&names);
    return STATUS_OK;
}

Status ogb_read_split(const char *folder, Import *import) {
    const char *type = import->type_name;
    char *root = path_join(folder, "split");
    StringList folders = {0};
    int64_t chosen = 0;
    Status status = path_is_folder(root) ? list_splits(root, type, &folders) : STATUS_OK;
    if (status == STATUS_OK)
        status = split_choose_stored(import->split, root, folders.count, &chosen);
    if (status == STATUS_OK && folders.count > 1 && !import->split->fractions_given)
        log_notice("split %" PRId64 " is %s", chosen, strings_at(&folders, chosen));
    if (status == STATUS_OK && folders.count > 0)
        status = read_stored(&folders, chosen, import);
    strings_free(&folders);
    free(root);
    return status;
}
