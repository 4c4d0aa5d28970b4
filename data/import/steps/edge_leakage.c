/* Finds edge features that state the label of one of their ends. Each train node takes the row of a
 * single edge, which is then judged as its own features are. A mean would not do: that many noisy
 * edges together tell a label is what edge features are for. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "data/dataset/one_hot.h"
#include "data/feature_names.h"
#include "data/import/steps/plausible.h"

enum { ANY_RELATION = -1, MOST_RELATIONS = 16 };

/* A dataset whose nodes have those rows for their features. */
typedef struct {
    const Dataset *whole;
    Dataset dataset;
    int64_t *edge_of; /* [nodes] or -1 */
} View;

/* A gap becomes a value of its own. */
static Status read_rows(void *state, int64_t first, int64_t count, float *rows) {
    const View *view = state;
    int64_t width = view->whole->schema.edge_features;
    for (int64_t i = 0; i < count; i++) {
        int64_t edge = view->edge_of[first + i];
        for (int64_t column = 0; column < width; column++) {
            float value = edge < 0 ? 0 : view->whole->edge_attr[edge * width + column];
            rows[i * width + column] = isnan(value) ? -FLT_MAX : value;
        }
    }
    return STATUS_OK;
}

/* Only the nodes that get an edge stay train nodes. Returns whether there is one. */
static bool choose_edges(View *view, int32_t relation, bool of_sources) {
    const Dataset *whole = view->whole;
    bool found = false;
    for (int64_t node = 0; node < whole->nodes; node++) {
        view->edge_of[node] = -1;
        view->dataset.split[node] = SPLIT_NONE;
    }
    for (int64_t target = 0; target < whole->nodes; target++) {
        for (int64_t edge = whole->offsets[target]; edge < whole->offsets[target + 1]; edge++) {
            int64_t node = of_sources ? whole->sources[edge] : target;
            if (whole->split[node] != SPLIT_TRAIN || view->edge_of[node] >= 0 ||
                (relation != ANY_RELATION && whole->edge_types[edge] != relation) ||
                !dataset_has_label(whole, node))
                continue;
            view->edge_of[node] = edge;
            view->dataset.split[node] = SPLIT_TRAIN;
            found = true;
        }
    }
    return found;
}

/* The categories of a column go together, and so does its indicator. */
static ImportOrigin name_columns(const StringList *names) {
    ImportOrigin origin = {0};
    StringList *headers = &origin.feature_headers;
    for (int32_t i = 0; i < names->count; i++) {
        const char *name = strings_at(names, i);
        size_t stem = one_hot_stem(name, 0);
        size_t ending = text_ends_with(name, MISSING_ENDING) ? strlen(MISSING_ENDING) : 0;
        strings_append(headers, name, stem > 0 ? stem - 1 : strlen(name) - ending);
        bool continues =
            i > 0 && stem > 0 && strcmp(strings_at(headers, i), strings_at(headers, i - 1)) == 0;
        column_list_add(&origin.feature_columns,
                        continues ? origin.feature_columns.columns[i - 1] : i);
    }
    return origin;
}

static Status ask(const Import *import, const StringList *columns, bool of_sources) {
    char *list = strings_join(columns, ",");
    error_record(
        "%s: the edges' column '%s' alone decides the label of an edge's %s among the train "
        "nodes, so it was likely made from the labels; give --keep-columns '%s' if new edges "
        "will have it too, or else choose the features without it, by --edge-feature-columns",
        import->source ? import->source : import->options->edges, strings_at(columns, 0),
        of_sources ? "source" : "target", list);
    free(list);
    return STATUS_BAD_INPUT;
}

/* Each of the first relations is judged by itself too, since only it may have a column. */
static Status judge(const Import *import, View *view, const Import *of_view) {
    int32_t relations = view->whole->schema.edge_types;
    relations = relations < 2 ? 0 : relations < MOST_RELATIONS ? relations : MOST_RELATIONS;
    TRY_ARRAY(view->edge_of, view->whole->nodes);
    TRY_ARRAY(view->dataset.split, view->whole->nodes);
    StringList columns = {0};
    Status status = STATUS_OK;
    for (int of_sources = 0; of_sources < 2 && status == STATUS_OK; of_sources++) {
        for (int32_t relation = ANY_RELATION; relation < relations && status == STATUS_OK;
             relation++)
            if (choose_edges(view, relation, of_sources))
                status = leakage_find(of_view, &columns);
        if (status == STATUS_OK && columns.count > 0)
            status = ask(import, &columns, of_sources);
    }
    strings_free(&columns);
    return status;
}

Status edge_leakage_check(const Import *import) {
    const Dataset *whole = import->dataset;
    if (!whole->labels || !whole->edge_attr)
        return STATUS_OK;
    View view = {whole, *whole, NULL};
    view.dataset.split = NULL;
    view.dataset.features = (FeatureReader){read_rows, .state = &view};
    view.dataset.schema.features = whole->schema.edge_features;
    view.dataset.schema.feature_names = whole->schema.edge_feature_names;
    view.dataset.schema.indicators = NULL;
    ImportOptions options = {.keep_columns = import->options->keep_columns, .id_column = "none"};
    ImportOrigin origin = name_columns(&whole->schema.edge_feature_names);
    Status status = judge(
        import, &view, &(Import){.options = &options, .origin = &origin, .dataset = &view.dataset});
    column_list_free(&origin.feature_columns);
    strings_free(&origin.feature_headers);
    free(view.dataset.split);
    free(view.edge_of);
    return status;
}
