#include "data/parts/parts_report.h"

#include "base/log.h"
#include "base/numbers.h"
#include "data/types_report.h"

enum { MAX_LISTED_PARTS = 64 };

typedef struct {
    int64_t total, least, most;
} Spread;

static Spread spread_of(const PartSet *set, size_t offset) {
    PartCountField field = {NULL, offset};
    Spread spread = {0, INT64_MAX, 0};
    for (int32_t part = 0; part < set->parts; part++) {
        int64_t value = part_count(&set->counts[part], &field);
        spread.total += value;
        spread.least = min_i64(spread.least, value);
        spread.most = max_i64(spread.most, value);
    }
    return spread;
}

#define SPREAD(set, member) spread_of(set, offsetof(PartCounts, member))

static double share_of_mean(const PartSet *set, int64_t value, int64_t total) {
    return total > 0 ? (double)value * set->parts / (double)total : 1;
}

static void report_balance(const PartSet *set, const char *label, Spread spread) {
    log_result("%-13s%s; a part has %.3f to %.3f times the mean", label,
               text_count(spread.total).text, share_of_mean(set, spread.least, spread.total),
               share_of_mean(set, spread.most, spread.total));
}

static void report_table(const PartSet *set) {
    if (set->parts > MAX_LISTED_PARTS) {
        log_result("'halograph info --json' lists the counts of each part");
        return;
    }
    log_result("%4s %13s %15s %15s %13s %13s", "part", "nodes", "edges", "cut edges", "halo nodes",
               "train nodes");
    for (int32_t part = 0; part < set->parts; part++) {
        const PartCounts *counts = &set->counts[part];
        log_result("%4d %13s %15s %15s %13s %13s", part, text_count(counts->nodes).text,
                   text_count(counts->edges).text, text_count(counts->cut_edges).text,
                   text_count(counts->halo_nodes).text,
                   text_count(counts->split_nodes[SPLIT_TRAIN]).text);
    }
}

void parts_report(const PartSet *set) {
    const Schema *schema = &set->schema;
    int64_t cut = SPREAD(set, cut_edges).total;
    Spread halo = SPREAD(set, halo_nodes);

    log_result("parts        %s, stored as %s%s", text_count(set->parts).text,
               PART_FORMAT_NAMES[set->format], set->weighted ? ", with edge weights" : "");
    report_balance(set, "nodes", SPREAD(set, nodes));
    report_balance(set, "edges", SPREAD(set, edges));
    log_result("cut edges    %s (%.1f%%)", text_count(cut).text,
               100.0 * (double)cut / (double)max_i64(1, set->edges));
    log_result("halo nodes   %s in all; a part has %s to %s", text_count(halo.total).text,
               text_count(halo.least).text, text_count(halo.most).text);
    types_report(schema, set->type_edges);
    log_result("features     %s", schema_has_features_by_type(schema)
                                      ? "by node type"
                                      : text_count(schema->features).text);
    edge_features_report(schema);
    if (schema->labels == LABELS_NONE)
        log_result("labels       none");
    else
        log_result("labels       %s %s", text_count(schema->classes).text,
                   schema_label_format(schema)->classes_word);
    log_result("split        %s train, %s val, %s test",
               text_count(SPREAD(set, split_nodes[SPLIT_TRAIN]).total).text,
               text_count(SPREAD(set, split_nodes[SPLIT_VAL]).total).text,
               text_count(SPREAD(set, split_nodes[SPLIT_TEST]).total).text);
    splits_report(&schema->splits);
    log_result("fingerprint  %s", set->data_fingerprint.text);
    if (set->parts > 1)
        report_table(set);
}

static void add_types(const PartSet *set, Json *json) {
    int64_t types = set->schema.node_types;
    types_report_json(&set->schema, set->type_edges, json);
    if (types == 0)
        return;
    json_begin_array(json, "part_type_nodes");
    for (int32_t part = 0; part < set->parts; part++) {
        json_begin_array(json, NULL);
        for (int64_t type = 0; type < types; type++)
            json_integer(json, NULL, set->part_type_nodes[part * types + type]);
        json_end_array(json);
    }
    json_end_array(json);
}

void parts_report_json(const PartSet *set, Json *json) {
    json_integer(json, "parts", set->parts);
    json_string(json, "format", PART_FORMAT_NAMES[set->format]);
    json_integer(json, "total_nodes", set->nodes);
    json_integer(json, "total_edges", set->edges);
    json_bool(json, "weighted", set->weighted);
    json_bool(json, "mirrored", set->schema.mirrored);
    json_integer(json, "features", set->schema.features);
    edge_features_report_json(&set->schema, json);
    json_string(json, "labels", schema_label_format(&set->schema)->name);
    json_integer(json, "classes", set->schema.classes);
    for (int i = 0; i < PART_COUNT_FIELD_COUNT; i++) {
        json_begin_array(json, PART_COUNT_FIELDS[i].name);
        for (int32_t part = 0; part < set->parts; part++)
            json_integer(json, NULL, part_count(&set->counts[part], &PART_COUNT_FIELDS[i]));
        json_end_array(json);
    }
    add_types(set, json);
    splits_report_json(&set->schema.splits, json);
    json_string(json, "fingerprint", set->data_fingerprint.text);
    json_string(json, "set_fingerprint", set->set_fingerprint.text);
}
