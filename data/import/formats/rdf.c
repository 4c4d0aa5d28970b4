/* A knowledge graph in N-Triples, beside tables of labelled entities, as AIFB, MUTAG, BGS and AM.
 * Every distinct subject or object is a node, literals too, and every predicate a relation. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_types.h"
#include "data/fingerprint.h"
#include "data/import/formats/ntriples.h"
#include "data/import/formats/source_files.h"
#include "data/import/rows/columns.h"
#include "data/import/steps/labels.h"

static const SourceLayout LAYOUT = {.name = "N-Triples", .files = {{".nt", .telling = true}}};

/* Ids are stored at the width of the longest, so a longer term keeps its start and gets a hash of
 * the whole. That is longer than any term that stays whole, and so equals none. */
enum { WHOLE_TERM_BYTES = 200 };

typedef struct {
    char text[WHOLE_TERM_BYTES + sizeof "..." + sizeof(Fingerprint)];
} ShortTerm;

typedef struct {
    const char *path;
    IdTable nodes, relations, classes;
    EdgeList edges;
    int64_t shortened;
    Dataset *dataset;
} Graph;

/* The result borrows `term` or `room`. */
static Id term_id(const char *term, ShortTerm *room) {
    size_t length = strlen(term), kept = WHOLE_TERM_BYTES;
    if (length <= kept)
        return (Id){.text = term};
    while ((term[kept] & 0xc0) == 0x80)
        kept--;
    FingerprintState *hash = fingerprint_begin();
    fingerprint_add(hash, term, (int64_t)length);
    stpcpy(stpcpy(mempcpy(room->text, term, kept), "..."), fingerprint_end(hash).text);
    return (Id){.text = room->text};
}

static Node add_node(Graph *graph, const char *term) {
    ShortTerm room;
    Id id = term_id(term, &room);
    int64_t known = graph->nodes.count;
    Node node = id_table_add(&graph->nodes, id);
    graph->shortened += node == known && id.text != term;
    return node;
}

static Status add_triple(void *context, const Triple *triple) {
    Graph *graph = context;
    Node source = add_node(graph, triple->subject), target = add_node(graph, triple->object);
    ShortTerm room;
    triple->predicate[strlen(triple->predicate) - 1] = '\0';
    int32_t relation = id_table_add(&graph->relations, term_id(triple->predicate + 1, &room));
    if (source == ID_ABSENT || target == ID_ABSENT || relation >= MAX_TYPES)
        return FAIL_INPUT("%s, line %" PRId64 " passes the limit of %s nodes or %s predicates; "
                          "leave out some triples",
                          graph->path, triple->line, text_count(MAX_NODES).text,
                          text_count(MAX_TYPES).text);
    return edge_list_add_typed(&graph->edges, source, target, 1, (uint16_t)relation);
}

/* Labels */

typedef struct {
    int32_t entity, label;
} LabelColumns;

/* The order differs from file to file, and the entities' header from dataset to dataset. */
static Status find_columns(const Table *table, LabelColumns *columns) {
    *columns = (LabelColumns){NO_COLUMN, NO_COLUMN};
    int32_t labels = 0;
    for (int32_t column = table->columns - 1; column >= 0; column--) {
        const char *name = columns_name(table, column);
        if (strncasecmp(name, "label", strlen("label")) == 0) {
            columns->label = column;
            labels++;
        } else if (*name && (strcasecmp(name, "id") != 0 || table->columns == 2)) {
            columns->entity = column;
        }
    }
    if (columns->entity == NO_COLUMN || columns->label == NO_COLUMN)
        return FAIL_INPUT("%s needs a header, with a column of entities and one whose name starts "
                          "with 'label'",
                          table->path);
    if (labels > 1)
        return FAIL_INPUT("%s has %d columns of labels, first '%s'; import a copy of the tables in "
                          "which only the wanted one has a name that starts with 'label'",
                          table->path, labels,
                          table_excerpt(columns_name(table, columns->label)).text);
    return STATUS_OK;
}

/* The tables write an IRI without its brackets. */
static Node find_entity(const Graph *graph, const char *cell) {
    ShortTerm room;
    char *term = text_format("<%s>", cell);
    Node node = id_table_find(&graph->nodes, term_id(term, &room));
    free(term);
    return node != ID_ABSENT ? node : id_table_find(&graph->nodes, term_id(cell, &room));
}

static Status read_row(Graph *graph, const Table *table, LabelColumns columns, Split split) {
    int32_t *labels = graph->dataset->labels;
    uint8_t *splits = graph->dataset->split;
    Node node = find_entity(graph, table->cells[columns.entity]);
    if (node == ID_ABSENT)
        return FAIL_CELL(table, columns.entity,
                         "is in no triple of %s; use the tables that came with that file",
                         graph->path);
    Id name;
    const char *cell = table->cells[columns.label];
    if (!*cell || !cell_id(cell, &name) || graph->classes.count == DATASET_MAX_CLASSES)
        return FAIL_CELL(table, columns.label,
                         "is no class; give each entity one, or remove its row");
    int32_t label = id_table_add(&graph->classes, name);
    if (labels[node] != LABEL_UNKNOWN &&
        (labels[node] != label || (splits && splits[node] != split)))
        return FAIL_CELL(table, columns.entity,
                         "is listed before, with another label or in another split; keep one row");
    labels[node] = label;
    if (splits)
        splits[node] = (uint8_t)split;
    return STATUS_OK;
}

static Status read_labels(Graph *graph, const char *path, Split split) {
    Table *table = NULL;
    TRY(table_open(path, NULL, &table));
    LabelColumns columns;
    Status status = find_columns(table, &columns);
    table->has_header = true;
    table_rewind(table);
    while (status == STATUS_OK && table_next(table))
        status = read_row(graph, table, columns, split);
    if (status == STATUS_OK)
        status = table->status;
    table_close(table);
    return status;
}

/* Sets *path, which the caller frees, to the one table whose name starts so, if there is any. BGS
 * has a suffix: trainingSet(lith).tsv. */
static Status find_table(const char *folder, const char *start, char **path) {
    StringList names = {0};
    Status status = folder_list(folder, &names);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++) {
        const char *name = strings_at(&names, i);
        if (!text_starts_with(name, start) || !text_ends_with(name, ".tsv"))
            continue;
        if (*path)
            status =
                FAIL_INPUT("%s lies beside %s; keep the tables of one task there", *path, name);
        else
            *path = path_join(folder, name);
    }
    strings_free(&names);
    return status;
}

/* tables[SPLIT_NONE] lists all entities, and serves only where there is no split. */
static Status read_tables(Graph *graph, char *const *tables) {
    Dataset *dataset = graph->dataset;
    int32_t *labels = dataset->labels = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = LABEL_UNKNOWN;
    if (tables[SPLIT_TRAIN])
        dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    for (Split split = tables[SPLIT_TRAIN] ? SPLIT_TRAIN : SPLIT_NONE; split < SPLIT_COUNT; split++)
        if (tables[split])
            TRY(read_labels(graph, tables[split], split));
    labels_number_classes(&graph->classes, dataset);
    return STATUS_OK;
}

/* The graph */

static Status read_triples(Graph *graph, Import *import) {
    EdgeList *edges = &graph->edges;
    TRY(ntriples_read(graph->path, add_triple, graph));
    if (edges->count == 0)
        return FAIL_INPUT("%s has no triples; download the file again", graph->path);
    if (graph->shortened > 0)
        log_notice(
            "%s terms are longer than %d bytes, so their ids end in a hash of the whole text",
            text_count(graph->shortened).text, WHOLE_TERM_BYTES);
    int32_t *new_node = id_table_sort(&graph->nodes);
    for (int64_t edge = 0; edge < edges->count; edge++) {
        edges->sources[edge] = new_node[edges->sources[edge]];
        edges->targets[edge] = new_node[edges->targets[edge]];
    }
    free(new_node);
    graph->dataset->nodes = graph->nodes.count;
    id_table_to_strings(&graph->nodes, &graph->dataset->ids.strings);
    dataset_name_relations(graph->dataset, &graph->relations, edges);
    EdgeStream stream = edge_list_stream(edges, graph->path);
    return edges_build(&stream, graph->dataset, &import->merged_edges);
}

static Status read_graph(Graph *graph, const char *folder, char **tables, Import *import) {
    TRY(find_table(folder, "trainingSet", &tables[SPLIT_TRAIN]));
    TRY(find_table(folder, "testSet", &tables[SPLIT_TEST]));
    if (!tables[SPLIT_TRAIN] != !tables[SPLIT_TEST])
        return FAIL_INPUT("%s lacks %s.tsv; copy or download that file too", folder,
                          tables[SPLIT_TRAIN] ? "testSet" : "trainingSet");
    if (!tables[SPLIT_TRAIN])
        TRY(find_table(folder, "completeDataset", &tables[SPLIT_NONE]));
    TRY(read_triples(graph, import));
    if (tables[SPLIT_TRAIN] || tables[SPLIT_NONE])
        return read_tables(graph, tables);
    log_notice("%s has no trainingSet.tsv and testSet.tsv, so the dataset has no labels", folder);
    return STATUS_OK;
}

static Status read_files(const SourcePaths *paths, Import *import) {
    Graph graph = {.path = paths->of[0], .edges.typed = true, .dataset = import->dataset};
    char *folder = path_parent(graph.path), *tables[SPLIT_COUNT] = {0};
    Status status = read_graph(&graph, folder, tables, import);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        free(tables[split]);
    free(folder);
    id_table_free(&graph.nodes);
    id_table_free(&graph.relations);
    id_table_free(&graph.classes);
    edge_list_free(&graph.edges);
    return status;
}

const ImportFormat RDF_FORMAT = {.layout = &LAYOUT, .read_files = read_files};
