#include "data/import/steps/edge_attr.h"

#include <math.h>
#include <string.h>

#include "base/floats.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "data/feature_names.h"
#include "data/import/table_form.h"

const char *edge_feature_choice(const ImportOptions *options) {
    const char *choice = options->edge_feature_columns;
    return choice && strcmp(choice, "none") != 0 ? choice : NULL;
}

bool edge_attr_is_wanted(const ImportOptions *options) {
    return (!options->edge_feature_columns || edge_feature_choice(options)) &&
           (!options->trained || options->trained->edge_features > 0);
}

MissingRule edge_attr_missing_rule(const ImportOptions *options) {
    MissingRule trained =
        options->trained ? table_form_missing_rule(options->trained) : MISSING_ERROR;
    return trained == MISSING_ERROR ? (MissingRule)options->missing : trained;
}

/* Choosing */

/* `kept` rises. */
static void keep_columns(Dataset *dataset, const ColumnList *kept) {
    Schema *schema = &dataset->schema;
    float *to = dataset->edge_attr;
    for (int64_t edge = 0; edge < dataset->edges; edge++)
        for (int64_t i = 0; i < kept->count; i++)
            *to++ = dataset->edge_attr[edge * schema->edge_features + kept->columns[i]];
    dataset->edge_attr =
        memory_resize(dataset->edge_attr, dataset->edges * kept->count, sizeof *to);
    StringList names = {0};
    for (int64_t i = 0; i < kept->count; i++)
        strings_adopt(&names, text_copy(strings_at(&schema->edge_feature_names, kept->columns[i])));
    strings_free(&schema->edge_feature_names);
    schema->edge_feature_names = names;
    schema->edge_features = (int32_t)kept->count;
}

static bool names_some(const char *item, const StringList *names) {
    for (int64_t column = 0; column < names->count; column++)
        if (import_names_column(item, strings_at(names, column), column))
            return true;
    return false;
}

static Status choose_among(const char *source, const char *choice, Dataset *dataset) {
    const StringList *names = &dataset->schema.edge_feature_names;
    StringList items = columns_split_choice(choice);
    Status status = STATUS_OK;
    for (int64_t i = 0; i < items.count && status == STATUS_OK; i++)
        if (!names_some(strings_at(&items, i), names))
            status = FAIL_INPUT(
                "--edge-feature-columns: %s has no edge feature '%s'; give its name, "
                "such as '%s', or its number from 1 to %s",
                source, strings_at(&items, i), strings_at(names, 0), text_count(names->count).text);
    strings_free(&items);
    TRY(status);
    ColumnList kept = {0};
    for (int32_t column = 0; column < names->count; column++)
        if (import_names_column(choice, strings_at(names, column), column))
            column_list_add(&kept, column);
    keep_columns(dataset, &kept);
    column_list_free(&kept);
    return STATUS_OK;
}

/* Gaps */

/* Returns their number. Neighbouring columns with the same gaps, such as those of a date, share the
 * indicator of the first, which `marked` gets. */
static int64_t find_gaps(Dataset *dataset, bool fills_zeros, ColumnList *marked) {
    int64_t width = dataset->schema.edge_features, count = dataset->edges * width, gaps = 0;
    uint64_t *patterns = NEW_ZEROED(uint64_t, width);
    for (int64_t at = 0;; at++, gaps++) {
        at += floats_find_not_finite(dataset->edge_attr + at, count - at);
        if (at == count)
            break;
        patterns[at % width] += random_at(0, (uint64_t)(at / width) + 1) | 1;
        if (fills_zeros)
            dataset->edge_attr[at] = 0;
    }
    for (int32_t column = 0; column < width; column++)
        if (patterns[column] != 0 && (column == 0 || patterns[column] != patterns[column - 1]))
            column_list_add(marked, column);
    free(patterns);
    return gaps;
}

static Status add_indicators(Dataset *dataset, const ColumnList *marked) {
    Schema *schema = &dataset->schema;
    int64_t width = schema->edge_features, wider = width + marked->count;
    if (wider > MAX_EDGE_FEATURES)
        return FAIL_INPUT("with those that mark missing values, there are more than %s edge "
                          "features; give --missing zero or --missing mean",
                          text_count(MAX_EDGE_FEATURES).text);
    TRY_RESIZE(dataset->edge_attr, dataset->edges * wider);
    for (int64_t edge = dataset->edges - 1; edge >= 0; edge--) {
        float *row = memmove(dataset->edge_attr + edge * wider, dataset->edge_attr + edge * width,
                             (size_t)width * sizeof *row);
        for (int64_t i = 0; i < marked->count; i++)
            row[width + i] = isnan(row[marked->columns[i]]) ? 1.0F : 0.0F;
    }
    StringList *names = &schema->edge_feature_names;
    for (int64_t i = 0; i < marked->count; i++)
        strings_adopt(names,
                      text_format("%s" MISSING_ENDING, strings_at(names, marked->columns[i])));
    schema->edge_features = (int32_t)wider;
    return STATUS_OK;
}

static Status settle_gaps(const ImportOptions *options, Dataset *dataset) {
    MissingRule rule = edge_attr_missing_rule(options);
    ColumnList marked = {0};
    int64_t gaps = find_gaps(dataset, rule == MISSING_ZERO, &marked);
    if (marked.count > 0)
        log_notice("the edge features lack %s value%s, first in '%s'; a model takes %s there",
                   text_count(gaps).text, gaps > 1 ? "s" : "",
                   strings_at(&dataset->schema.edge_feature_names, marked.columns[0]),
                   rule == MISSING_ZERO ? "0" : "the column's mean in training");
    /* A model makes its own indicators from the gaps. */
    bool marks = marked.count > 0 && rule == MISSING_AUTO && !options->trained;
    Status status = marks ? add_indicators(dataset, &marked) : STATUS_OK;
    column_list_free(&marked);
    return status;
}

Status edge_attr_settle(const Import *import) {
    const ImportOptions *options = import->options;
    const char *choice = edge_attr_is_wanted(options) ? edge_feature_choice(options) : NULL;
    Dataset *dataset = import->dataset;
    if (choice && edge_feature_choice(import_stated(options)) && !dataset->edge_attr &&
        dataset->edges > 0)
        return FAIL_INPUT(
            "--edge-feature-columns %s: %s has no columns for its edges; give a table "
            "with a row for each edge, or leave the option out",
            choice, import->source ? import->source : options->edges);
    if (!dataset->edge_attr)
        return STATUS_OK;
    if (choice && import->source)
        TRY(choose_among(import->source, choice, dataset));
    return settle_gaps(options, dataset);
}
