#include "data/import/steps/plausible.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_edges.h"
#include "data/import/steps/labels.h"

/* In fewer rows, the last may be the sum of the others by chance. */
enum { TELLING_ROWS = 6, TELLING_NODES = 10 };

/* Labels without edges */

/* Counts nodes of the labelled type, with the first of each kind. */
typedef struct {
    int64_t linked, isolated, unlabelled; /* the last have edges too */
    int64_t first_isolated, first_unlabelled;
    bool has_edges;
} Links;

static Links count_links(const Dataset *dataset) {
    bool *is_linked = NEW_ZEROED(bool, dataset->nodes);
    Links links = {0};
    int64_t labelled = 0;
    while (!dataset_has_label(dataset, labelled))
        labelled++;
    for (int64_t node = 0; node < dataset->nodes; node++)
        for (int64_t edge = dataset->offsets[node]; edge < dataset->offsets[node + 1]; edge++)
            if (dataset->sources[edge] != node)
                links.has_edges = is_linked[node] = is_linked[dataset->sources[edge]] = true;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        bool has_label = dataset_has_label(dataset, node);
        bool is_same_type =
            !dataset->node_types || dataset->node_types[node] == dataset->node_types[labelled];
        links.linked += has_label && is_linked[node];
        if (has_label && !is_linked[node] && links.isolated++ == 0)
            links.first_isolated = node;
        if (!has_label && is_linked[node] && is_same_type && links.unlabelled++ == 0)
            links.first_unlabelled = node;
    }
    free(is_linked);
    return links;
}

/* Spares most graphs a pass over their edges. */
static bool most_labels_have_in_edges(const Dataset *dataset) {
    int64_t lead = 0;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        int64_t first = dataset->offsets[node], degree = dataset->offsets[node + 1] - first;
        if (dataset_has_label(dataset, node))
            lead += degree > 1 || (degree == 1 && dataset->sources[first] != node) ? 1 : -1;
    }
    return lead > 0;
}

/* Ids of two kinds match in a few nodes by chance, and leave many others without their label. */
static Status check_labels_have_edges(const Import *import) {
    const Dataset *dataset = import->dataset;
    if (!dataset->labels || import_allows(import->options, ALLOW_ISOLATED_LABELS) ||
        most_labels_have_in_edges(dataset))
        return STATUS_OK;
    Links links = count_links(dataset);
    /* A source says in so many words that it has no edges. An empty table may be a failed export.
     */
    if (!links.has_edges)
        return import->source
                   ? STATUS_OK
                   : FAIL_INPUT("%s has no edge between two nodes; check how it was written, or "
                                "give --allow isolated-labels if this is meant",
                                import->options->edges);
    if (links.linked > 0 && (links.isolated < TELLING_NODES || links.isolated <= links.linked ||
                             2 * links.unlabelled < links.isolated))
        return STATUS_OK;
    return FAIL_INPUT("%s: %s an edge. The labels have ids such as '%s', and the "
                      "edges such as '%s', so they likely name the nodes in two ways; spell them "
                      "alike, choose the "
                      "columns with --id-column and --edge-columns, or give --allow "
                      "isolated-labels if this is meant",
                      labels_origin(import),
                      links.linked > 0 ? "fewer than half of the labelled nodes have"
                                       : "no labelled node has",
                      import_name_node(dataset, links.first_isolated).text,
                      import_name_node(dataset, links.first_unlabelled).text);
}

/* A row of totals */

/* Such a row among the edges gives its node one, to a number. */
static bool is_named_total(const Dataset *dataset, Node node) {
    if (dataset->offsets[node + 1] - dataset->offsets[node] > 1 ||
        !cell_is_word_for_total(strings_at(&dataset->ids.strings, node)))
        return false;
    Node other = node;
    int64_t edges = edges_count_at(dataset, node, &other);
    return edges == 0 || (edges == 1 && !(dataset->labels && dataset_has_label(dataset, node)) &&
                          cell_kind(strings_at(&dataset->ids.strings, other)) != CELL_TEXT);
}

/* Whether the last row is the sum of the others in most columns, as far as it was printed. */
static Status ends_in_sums(const Dataset *dataset, bool *is_sum) {
    int64_t width = dataset->schema.features, last = dataset->nodes - 1;
    double *sums = NEW_ZEROED(double, 3 * width), *sizes = sums + width, *largest = sizes + width;
    SparseRows rows = {0};
    Status status = STATUS_OK;
    for (int64_t first = 0; first < last && status == STATUS_OK; first += rows.count) {
        status = feature_reader_sparse(&dataset->features, width, first, last - first, &rows);
        for (int64_t at = 0; status == STATUS_OK && at < sparse_rows_entries(&rows); at++) {
            int32_t column = rows.columns[at];
            double value = rows.values[at];
            sums[column] += value;
            sizes[column] += fabs(value);
            largest[column] = fabs(value) > largest[column] ? fabs(value) : largest[column];
        }
    }
    float *row = NEW_ARRAY(float, width);
    if (status == STATUS_OK)
        status = dataset->features.read(dataset->features.state, last, 1, row);
    int64_t telling = 0, equal = 0;
    for (int64_t column = 0; column < width && status == STATUS_OK; column++) {
        if (fabs(sums[column]) <= 2 * largest[column])
            continue;
        telling++;
        equal += fabs(row[column] - sums[column]) <= 0.005 * sizes[column];
    }
    *is_sum = equal > 0 && 2 * equal >= telling;
    sparse_rows_free(&rows);
    free(row);
    free(sums);
    return status;
}

/* The likeliest one to have given the node, or its type. */
static const char *find_table_of(const Import *import, Node node) {
    const ImportOptions *options = import->options;
    const Dataset *dataset = import->dataset;
    if (dataset->node_types)
        return strings_at(&dataset->schema.node_type_names, dataset->node_types[node]);
    if (options->nodes || options->features)
        return options->nodes ? options->nodes : options->features;
    return import->dataset->labels && dataset_has_label(import->dataset, node) ? options->labels
                                                                               : options->edges;
}

static Status check_no_total_row(const Import *import) {
    const Dataset *dataset = import->dataset;
    const char *remedy = "remove that row, or give --allow total-row if it is a node";
    if (import->source || dataset->edges == 0 || import_allows(import->options, ALLOW_TOTAL_ROW))
        return STATUS_OK;
    for (Node node = 0; node < dataset->ids.strings.count; node++)
        if (is_named_total(dataset, node))
            return FAIL_INPUT("%s: the node '%s' likely comes from a row of totals, since no edge "
                              "joins it to the other nodes; %s",
                              find_table_of(import, node), import_name_node(dataset, node).text,
                              remedy);
    Node last = (Node)(dataset->nodes - 1), other = 0;
    bool is_sum = false;
    if (import->origin->feature_columns.count > 0 && !dataset->node_types && last >= TELLING_ROWS &&
        dataset->offsets[last] == dataset->edges && edges_count_at(dataset, last, &other) == 0)
        TRY(ends_in_sums(dataset, &is_sum));
    if (!is_sum)
        return STATUS_OK;
    return FAIL_INPUT("%s: the last row, node '%s', holds the sums of the others, and is in no "
                      "edge; %s",
                      import->origin->features, import_name_node(dataset, last).text, remedy);
}

Status plausible_check(const Import *import) {
    if (import->options->trained)
        return STATUS_OK;
    TRY(check_no_total_row(import));
    TRY(check_labels_have_edges(import));
    TRY(leakage_check(import));
    return edge_leakage_check(import);
}
