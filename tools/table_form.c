#include "tools/predict_recall.h"

#include <string.h>

#include "base/log.h"
#include "base/numbers.h"
#include "train/run_folder.h"

/* Without these a table may still be read, but as another graph. */
static void notice_forgotten(const char *run, yajl_val then, const OptionValues *now) {
    static const struct {
        const char *name, *key;
    } OPTIONS[] = {{"edge-columns", "edge_columns"},
                   {"type-column", "type_column"},
                   {"id-column", "id_column"},
                   {"first-id", "first_id"},
                   {"header", "header"},
                   {"decimal", "decimal"},
                   {"encoding", "encoding"}};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        yajl_val value = tree_member(then, OPTIONS[i].key);
        if (YAJL_IS_STRING(value) && strcmp(tree_text(value), "auto") != 0 &&
            !options_given(now, OPTIONS[i].name))
            log_notice("%s read its tables with --%s %s; repeat that if these have the same form",
                       run, OPTIONS[i].name, tree_text(value));
    }
}

/* The ":REL:" of SRC:REL:DST=FILE and its length, or 0 for any other value. */
static size_t find_relation(const char *value, const char **relation) {
    const char *mark = strchr(value, '=');
    const char *last = mark != NULL ? memrchr(value, ':', (size_t)(mark - value)) : NULL;
    *relation = strchr(value, ':');
    return last != NULL && last > *relation ? (size_t)(last - *relation) + 1 : 0;
}

/* `then` is one value of --edges, or an array of them. */
static Status check_ends(const char *run, yajl_val then, const char *now) {
    const char *relation = NULL, *other_ends = NULL;
    size_t length = find_relation(now, &relation), ends = strcspn(now, "=") + 1;
    size_t count = YAJL_IS_ARRAY(then) ? tree_child_count(then) : 1;
    for (size_t i = 0; i < count && length > 0; i++) {
        const char *earlier = tree_text(YAJL_IS_ARRAY(then) ? tree_child(then, i) : then);
        const char *name = NULL;
        if (strncmp(earlier, now, ends) == 0)
            return STATUS_OK;
        if (find_relation(earlier, &name) == length && strncmp(name, relation, length) == 0)
            other_ends = earlier;
    }
    if (other_ends == NULL)
        return STATUS_OK;
    return FAIL_INPUT(
        "--edges %s: %s was trained on this relation as %.*s; give it the same source "
        "and target",
        now, run, (int)strcspn(other_ends, "="), other_ends);
}

Status predict_recall_import(const char *run, const ModelSpec *spec, const Input *input) {
    const ImportOptions *now = input->import->values;
    if (now->edges == NULL || !run_folder_is_run(run))
        return STATUS_OK;
    yajl_val marker = NULL;
    Status status = run_folder_read_marker(run, &marker);
    yajl_val then = tree_member(marker, "options");
    if (status == STATUS_OK)
        notice_forgotten(run, then, input->import);
    for (int i = 0; spec->kind == MODEL_RGCN && i < now->all_edges.count && status == STATUS_OK;
         i++)
        status = check_ends(run, tree_member(then, "edges"), now->all_edges.of[i]);
    yajl_tree_free(marker);
    return status;
}
