#include "data/types_report.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"

enum { MOST_LISTED = 16, LONGEST_NAME = 72 };

/* A long name is an IRI, whose end says the most. */
static void print_type(int64_t count, const char *name, const char *remark) {
    size_t length = strlen(name);
    const char *shown = length > LONGEST_NAME ? name + length - LONGEST_NAME : name;
    while ((*shown & 0xc0) == 0x80)
        shown++;
    log_result("%12s %s%s%s", text_count(count).text, shown > name ? "..." : "", shown, remark);
}

static void print_rest(int32_t types) {
    if (types > MOST_LISTED)
        log_result("             and %s more, which 'halograph info --json' lists",
                   text_count(types - MOST_LISTED).text);
}

void types_report(const Schema *schema, const int64_t *type_edges) {
    if (schema->node_types > 0)
        log_result("node types   %s", text_count(schema->node_types).text);
    for (int32_t type = 0; type < schema->node_types && type < MOST_LISTED; type++) {
        int32_t width = schema->type_features[type];
        char *remark = text_format(", with %s features", width ? text_count(width).text : "no");
        print_type(schema->type_nodes[type], strings_at(&schema->node_type_names, type), remark);
        free(remark);
    }
    print_rest(schema->node_types);
    if (schema->edge_types > 0)
        log_result("relations    %s%s", text_count(schema->edge_types).text,
                   schema->reversed ? ", with the reverses that import added" : "");
    StringList names = names_or_numbers(&schema->edge_type_names, schema->edge_types);
    for (int32_t type = 0; type < schema->edge_types && type < MOST_LISTED; type++)
        print_type(type_edges[type], strings_at(&names, type), "");
    strings_free(&names);
    print_rest(schema->edge_types);
}

static void add_node_types(const Schema *schema, Json *json) {
    json_begin_array(json, "node_types");
    for (int32_t type = 0; type < schema->node_types; type++) {
        json_begin_object(json, NULL);
        json_string(json, "name", strings_at(&schema->node_type_names, type));
        json_integer(json, "nodes", schema->type_nodes[type]);
        json_integer(json, "features", schema->type_features[type]);
        json_end_object(json);
    }
    json_end_array(json);
}

void types_report_json(const Schema *schema, const int64_t *type_edges, Json *json) {
    if (schema->node_types > 0)
        add_node_types(schema, json);
    if (schema->edge_types == 0)
        return;
    json_bool(json, "reversed", schema->reversed);
    json_begin_array(json, "edge_types");
    StringList names = names_or_numbers(&schema->edge_type_names, schema->edge_types);
    for (int32_t type = 0; type < schema->edge_types; type++) {
        json_begin_object(json, NULL);
        json_string(json, "name", strings_at(&names, type));
        json_integer(json, "edges", type_edges[type]);
        json_end_object(json);
    }
    strings_free(&names);
    json_end_array(json);
}

void edge_features_report(const Schema *schema) {
    enum { NAMED = 4 };
    StringList shown = {0};
    for (int32_t i = 0; i < schema->edge_features && i <= NAMED; i++)
        strings_adopt(&shown, i < NAMED
                                  ? text_format("'%s'", strings_at(&schema->edge_feature_names, i))
                                  : text_copy("and more"));
    char *names = strings_join(&shown, ", ");
    if (schema->edge_features > 0)
        log_result("edge_attr    %s feature%s: %s", text_count(schema->edge_features).text,
                   schema->edge_features > 1 ? "s" : "", names);
    free(names);
    strings_free(&shown);
}

void edge_features_report_json(const Schema *schema, Json *json) {
    if (schema->edge_features == 0)
        return;
    json_integer(json, "edge_features", schema->edge_features);
    json_begin_array(json, EDGE_FEATURE_NAMES);
    for (int32_t i = 0; i < schema->edge_features; i++)
        json_string(json, NULL, strings_at(&schema->edge_feature_names, i));
    json_end_array(json);
}
