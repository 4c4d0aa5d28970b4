#include "data/import/direction.h"

#include "base/log.h"
#include "data/dataset_mirror.h"
#include "data/dataset_relations.h"
#include "data/import/lookalikes.h"

static bool mirrors_as_trained(const ImportOptions *options) {
    return options->trained && options->trained->mirrored && !options->directed;
}

static void settle_direction(const Import *import) {
    Dataset *dataset = import->dataset;
    int64_t edges = dataset->edges;
    const Schema *trained = import->options->trained;
    bool as_trained = mirrors_as_trained(import->options);
    bool by_default =
        import->stores_edges_once && !import->options->directed && !(trained && trained->directed);
    bool mirror = dataset->schema.mirrored =
        import->options->undirected || as_trained || by_default;
    dataset->schema.directed = import->stores_edges_once && !mirror;
    int64_t one_way = mirror ? edges_mirror(dataset) : edges_count_one_way(dataset);
    dataset->one_way_edges = mirror ? 0 : one_way;
    dataset->one_way_counted = true;
    if (one_way > 0)
        log_notice("%s of %s edges (%.1f%%) are one-way; %s", text_count(one_way).text,
                   text_count(edges).text, 100.0 * (double)one_way / (double)edges,
                   import->options->undirected ? "their reverses were added"
                   : by_default ? "this format stores each edge once, so their reverses were added"
                   : as_trained ? "their reverses were added, as in training"
                   : import->options->directed || trained
                       ? "they stay so"
                       : "they stay so unless you give --undirected");
}

/* Relations without names, those of an .npz, are taken as they are. */
static Status settle_relations(const Import *import) {
    const ImportOptions *options = import->options;
    const Schema *schema = &import->dataset->schema;
    int32_t given = schema->edge_types;
    if (options->type_column)
        lookalikes_notice(&schema->edge_type_names, options->edges, "relations");
    const Schema *trained = options->trained;
    bool reverse = schema->edge_type_names.count > 0 && !options->no_reverse_relations &&
                   !options->directed &&
                   (!trained || trained->reversed || trained->edge_types == 0);
    ReverseRule rule = {options->undirected || mirrors_as_trained(options), reverse,
                        import->crosses};
    TRY(relations_add_reverses(import->dataset, rule, import->source ? import->source : "--edges"));
    if (schema->edge_types > given)
        log_notice("added a reverse relation for %s of the %s relations; --no-reverse-relations "
                   "leaves them out",
                   text_count(schema->edge_types - given).text, text_count(given).text);
    return STATUS_OK;
}

Status direction_settle(const Import *import) {
    if (import->dataset->edge_types)
        return settle_relations(import);
    if (import->options->no_reverse_relations)
        return FAIL_INPUT("--no-reverse-relations is for typed graphs, but these edges have no "
                          "types; leave it out");
    settle_direction(import);
    return STATUS_OK;
}
