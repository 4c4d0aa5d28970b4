/* Finds features that hold ids, or that decide the labels alone. It looks at a sample of the train
 * nodes only, and believes a pattern only where chance would hardly give it. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/feature_names.h"
#include "data/import/steps/plausible.h"
#include "data/import/steps/value_leaks.h"

enum { MOST_ROWS = 512, FEWEST_ROWS = 64, SAMPLE_VALUES = 1 << 21 };
/* The features are read twice as far as the sample reaches, so that is kept near. */
enum { NEAR_VALUES = 1 << 22 };
/* Chance gives a pattern that counts once in 2^SURE_BITS datasets. One row in ROWS_PER_ERROR may
 * be against it. */
enum { SURE_BITS = 14, ROWS_PER_ERROR = 50, ROWS_PER_VALUE = 4, POSITIVES_PER_GAP = 5 };
enum { TELLING_IDS = 10, LISTED_FEATURES = 50 };

typedef struct {
    float value;
    int32_t row, label; /* the label is the class, or 0 in multilabel data */
} Cell;

typedef struct {
    const Import *import;
    const Dataset *dataset;
    /* The features of the type that has the labels. */
    const FeatureReader *reader;
    const StringList *names;
    int64_t width, first, end;
    const int32_t *indicators; /* as in Schema */
    int64_t given;             /* the features before those */
    /* [width] for a category, the first one of its column; else -1. The column as a whole is
     * judged as the feature `width` + that, whose values number the categories. */
    int32_t *first_category;
    int64_t columns; /* the features, with the categories of a column counted once */

    int32_t rows;
    Node *nodes;      /* [rows] rising */
    int32_t *slot_of; /* [2 width] or -1 for a feature that is 0 in all these rows */
    float *values;    /* [slots][rows] */
    int64_t slots, capacity;
    Cell *by_class;      /* [rows] without values */
    Cell *cells;         /* [rows] of one feature, by rising value */
    bool are_categories; /* those cells, and so their order means nothing */
    int32_t classes;     /* that the sample has */
} Sample;

/* The sample */

static bool is_labelled_train(const Dataset *dataset, int64_t node) {
    return dataset->split[node] == SPLIT_TRAIN && dataset_has_label(dataset, node);
}

static void find_features(Sample *sample) {
    const Dataset *dataset = sample->dataset;
    const Schema *schema = &dataset->schema;
    sample->reader = &dataset->features;
    sample->names = &schema->feature_names;
    sample->width = schema->features;
    sample->end = dataset->nodes;
    sample->indicators = schema->indicators;
    if (!schema_has_features_by_type(schema))
        return;
    int64_t node = 0;
    while (!dataset_has_label(dataset, node))
        node++;
    int32_t type = dataset->node_types[node];
    for (int32_t before = 0; before < type; before++)
        sample->first += schema->type_nodes[before];
    sample->end = sample->first + schema->type_nodes[type];
    sample->reader = &dataset->features_by_type[type];
    sample->names = schema_feature_names(schema, type);
    sample->width = schema->type_features[type];
    sample->indicators = schema_type_features(schema, type).indicators;
}

static void find_categories(Sample *sample) {
    const ImportOrigin *origin = sample->import->origin;
    const ColumnList *columns = &origin->feature_columns;
    TypeFeatures all = {(int32_t)sample->width, .indicators = sample->indicators};
    sample->given = type_features_given(all).count;
    sample->first_category = memory_unset_indices(sample->width);
    sample->columns = sample->width;
    for (int32_t i = 1, first = 0; i < min_i64(columns->count, sample->names->count); i++) {
        first = columns->columns[i] == columns->columns[first] ? first : i;
        if (first == i || !strchr(strings_at(sample->names, first), '='))
            continue;
        sample->first_category[first] = sample->first_category[i] = first;
        sample->columns--;
    }
}

/* Counts sizes[classes] of the first train nodes, until enough lie outside the largest class, and
 * returns where those nodes end. */
static int64_t count_first_nodes(const Sample *sample, int64_t *sizes) {
    const Dataset *dataset = sample->dataset;
    int64_t node = sample->first, near = sample->first + NEAR_VALUES / sample->columns;
    for (int64_t met = 0, largest = 0; node < sample->end; node++) {
        if (node > near && met - largest >= MOST_ROWS)
            break;
        if (!is_labelled_train(dataset, node))
            continue;
        met++;
        int64_t size = ++sizes[dataset_class_of(dataset, node)];
        largest = schema_label_format(&dataset->schema)->exclusive ? max_i64(largest, size) : 0;
    }
    return node;
}

/* As many of each class, evenly spaced, so that a rare one counts too. */
static void choose_nodes(Sample *sample) {
    const Dataset *dataset = sample->dataset;
    int32_t classes = dataset->schema.classes;
    int64_t *sizes = NEW_ZEROED(int64_t, classes), *met = NEW_ZEROED(int64_t, classes);
    int64_t *taken = NEW_ZEROED(int64_t, classes);
    int64_t end = count_first_nodes(sample, sizes), used = 0;
    for (int32_t label = 0; label < classes; label++)
        used += sizes[label] > 0;
    int64_t most = max_i64(FEWEST_ROWS, min_i64(MOST_ROWS, SAMPLE_VALUES / sample->columns));
    int64_t quota = max_i64(2 * (int64_t)ROWS_PER_VALUE, most / max_i64(used, 1));
    sample->nodes = NEW_ARRAY(Node, most);
    for (int64_t node = sample->first; node < end && sample->rows < most; node++) {
        if (!is_labelled_train(dataset, node))
            continue;
        int32_t label = dataset_class_of(dataset, node);
        bool is_spared =
            taken[label] == 0 && (sample->classes + 1) * quota > most && used * quota > most;
        if (is_spared || met[label]++ * quota < taken[label] * sizes[label])
            continue;
        sample->classes += taken[label]++ == 0;
        sample->nodes[sample->rows++] = (Node)node;
    }
    free(sizes);
    free(met);
    free(taken);
}

static void set_value(Sample *sample, int32_t feature, int64_t row, float value) {
    if (sample->slot_of[feature] < 0) {
        int64_t used = sample->slots * sample->rows;
        sample->values =
            memory_reserve(sample->values, &sample->capacity, used + sample->rows, sizeof(float));
        memset(sample->values + used, 0, (size_t)sample->rows * sizeof(float));
        sample->slot_of[feature] = (int32_t)sample->slots++;
    }
    sample->values[(int64_t)sample->slot_of[feature] * sample->rows + row] = value;
}

/* Reads without gaps, since a compressed source starts anew at each. */
static Status read_values(Sample *sample) {
    SparseRows rows = {0};
    Status status = STATUS_OK;
    for (int64_t first = sample->first, row = 0; row < sample->rows && status == STATUS_OK;
         first += rows.count) {
        status = feature_reader_sparse(sample->reader, sample->width, first - sample->first,
                                       sample->end - first, &rows);
        for (; status == STATUS_OK && row < sample->rows && sample->nodes[row] < first + rows.count;
             row++) {
            const int64_t *offsets = rows.offsets + (sample->nodes[row] - first);
            for (int64_t at = offsets[0]; at < offsets[1]; at++) {
                int32_t feature = rows.columns[at], category = sample->first_category[feature];
                set_value(sample, feature, row, rows.values[at]);
                if (category >= 0)
                    set_value(sample, (int32_t)sample->width + category, row,
                              (float)(1 + feature - category));
            }
        }
    }
    sparse_rows_free(&rows);
    return status;
}

static int compare_cells(const void *one, const void *other) {
    const Cell *a = one, *b = other;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : a->label - b->label;
}

static int64_t count_judged(const Sample *sample) {
    return sample->columns < sample->width ? 2 * sample->width : sample->width;
}

static Status read_sample(Sample *sample) {
    choose_nodes(sample);
    sample->slot_of = memory_unset_indices(count_judged(sample));
    sample->capacity = sample->rows;
    sample->values = NEW_ARRAY(float, sample->capacity);
    sample->cells = NEW_ARRAY(Cell, sample->rows);
    sample->by_class = NEW_ARRAY(Cell, sample->rows);
    for (int32_t row = 0; row < sample->rows; row++)
        sample->by_class[row] =
            (Cell){0, row, dataset_class_of(sample->dataset, sample->nodes[row])};
    qsort(sample->by_class, (size_t)sample->rows, sizeof(Cell), compare_cells);
    return read_values(sample);
}

/* Returns the number of distinct values. Wide features are mostly at their lowest value, and those
 * rows need no sorting. */
static int32_t sort_feature(const Sample *sample, int64_t feature) {
    const float *values = sample->values + (int64_t)sample->slot_of[feature] * sample->rows;
    float lowest = values[0];
    for (int32_t row = 1; row < sample->rows; row++)
        lowest = values[row] < lowest ? values[row] : lowest;
    int32_t low = 0, high = sample->rows;
    for (int32_t i = 0; i < sample->rows; i++) {
        Cell cell = sample->by_class[i];
        cell.value = values[cell.row];
        sample->cells[cell.value == lowest ? low++ : --high] = cell;
    }
    qsort(sample->cells + low, (size_t)(sample->rows - low), sizeof(Cell), compare_cells);
    int32_t distinct = 1;
    for (int32_t i = low; i < sample->rows; i++)
        distinct += sample->cells[i].value != sample->cells[i - 1].value;
    return distinct;
}

/* Labels */

/* The cells of one value. */
typedef struct {
    int32_t start, end;
    int32_t label, errors; /* the commonest class, and the cells of the others */
} Group;

static Group group_at(const Sample *sample, int32_t start) {
    const Cell *cells = sample->cells;
    Group group = {start, start, 0, 0};
    int32_t most = 0;
    for (int32_t run = 0; group.end < sample->rows && cells[group.end].value == cells[start].value;
         group.end++) {
        run =
            group.end > start && cells[group.end].label == cells[group.end - 1].label ? run + 1 : 1;
        group.label = run > most ? cells[group.end].label : group.label;
        most = run > most ? run : most;
    }
    group.errors = group.end - start - most;
    return group;
}

/* The bits that it takes to write down the classes of the cells outside a group. Sets *classes. */
static double count_label_bits(const Sample *sample, Group aside, int32_t *classes) {
    double rows = sample->rows - (aside.end - aside.start), bits = 0;
    int32_t inside = aside.start;
    *classes = 0;
    for (int32_t start = 0, end = 0; start < sample->rows; start = end) {
        int32_t label = sample->by_class[start].label, size = 0;
        for (; end < sample->rows && sample->by_class[end].label == label; end++)
            size++;
        for (; inside < aside.end && sample->cells[inside].label == label; inside++)
            size--;
        *classes += size > 0;
        bits += size > 0 ? size * log2(rows / size) : 0;
    }
    return bits;
}

/* Whether, outside a group, each value belongs to one class, or each class has a range of values to
 * itself. That counts where the rule and its errors are much shorter to write down than the
 * classes. */
static bool decides_outside(const Sample *sample, int32_t distinct, Group aside) {
    int32_t rows = sample->rows - (aside.end - aside.start), errors = 0, ranges = 0, classes = 0;
    for (int32_t start = 0, earlier = LABEL_UNKNOWN; start < sample->rows;) {
        Group group = group_at(sample, start);
        start = group.end;
        if (group.start == aside.start && aside.end > 0)
            continue;
        errors += group.errors;
        ranges += group.label != earlier;
        earlier = group.label;
    }
    if (errors * ROWS_PER_ERROR > rows || rows * 2 < sample->rows)
        return false;
    double label_bits = count_label_bits(sample, aside, &classes);
    double class_bits = log2(classes), row_bits = log2(rows);
    double rule = distinct * ROWS_PER_VALUE <= rows || sample->are_categories
                      ? distinct * class_bits
                  : ranges == classes ? ranges * (class_bits + row_bits)
                                      : INFINITY;
    return rule + errors * (class_bits + row_bits) + log2((double)sample->width) + SURE_BITS <
           label_bits;
}

/* One value may stand for a missing one, and so have any class. */
static bool decides_classes(const Sample *sample, int32_t distinct) {
    Group worst = {0};
    for (int32_t start = 0; start < sample->rows;) {
        Group group = group_at(sample, start);
        worst = group.errors > worst.errors ? group : worst;
        start = group.end;
    }
    return decides_outside(sample, distinct, (Group){0}) ||
           (worst.errors > 0 && distinct > 2 && decides_outside(sample, distinct, worst));
}

static double log_choices(int all, int chosen) {
    return (lgamma(all + 1) - lgamma(chosen + 1) - lgamma(all - chosen + 1)) / M_LN2;
}

/* Whether the higher of the feature's two values says who has the label: nobody else has that
 * value, and nearly all of them do. */
static bool equals_label(const Sample *sample, int32_t label) {
    float high = sample->cells[sample->rows - 1].value;
    int known = 0, positives = 0, marked = 0;
    for (int32_t i = sample->rows - 1; i >= 0; i--) {
        int flag = dataset_has_class(sample->dataset, sample->nodes[sample->cells[i].row], label);
        if (flag == LABEL_UNKNOWN)
            continue;
        if (flag == 0 && sample->cells[i].value == high)
            return false;
        known++;
        positives += flag;
        marked += sample->cells[i].value == high;
    }
    return (positives - marked) * POSITIVES_PER_GAP <= positives &&
           log_choices(known, marked) - log_choices(positives, marked) >
               log2((double)sample->width * sample->dataset->schema.classes) + SURE_BITS;
}

static bool decides_target(const Sample *sample) {
    const Dataset *dataset = sample->dataset;
    int32_t targets = dataset->schema.classes;
    ValuePair *pairs = NEW_ARRAY(ValuePair, sample->rows);
    bool decides = false;
    for (int32_t c = 0; c < targets && !decides; c++) {
        int32_t count = 0;
        for (const Cell *cell = sample->cells; cell < sample->cells + sample->rows; cell++) {
            const float *values =
                schema_label_row(&dataset->schema, dataset->labels, sample->nodes[cell->row]);
            if (!isnan(values[c]))
                pairs[count++] = (ValuePair){cell->value, values[c]};
        }
        decides = value_leak_find(pairs, count, sample->are_categories,
                                  log2((double)sample->width * targets) + SURE_BITS);
    }
    free(pairs);
    return decides;
}

static bool decides_labels(const Sample *sample, int32_t distinct) {
    const Schema *schema = &sample->dataset->schema;
    /* Wide features are mostly at their lowest value, and those tell too little. */
    if (schema_is_regression(schema))
        return distinct > 1 &&
               sample->cells[sample->rows - 1 - sample->rows / 16].value !=
                   sample->cells[0].value &&
               decides_target(sample);
    if (schema_label_format(schema)->exclusive)
        return distinct > 1 &&
               (decides_classes(sample, distinct) ||
                (distinct == 2 && equals_label(sample, sample->cells[sample->rows - 1].label)));
    for (int32_t label = 0; distinct == 2 && label < schema->classes; label++)
        if (equals_label(sample, label))
            return true;
    return false;
}

/* Ids */

/* Whether no two nodes share a value, all of which are whole and at most the number of nodes. */
static Status numbers_nodes(const Sample *sample, int64_t feature, bool *does) {
    int64_t nodes = sample->end - sample->first;
    SparseRows rows = {0};
    bool *is_met = NEW_ZEROED(bool, nodes + 1);
    Status status = STATUS_OK;
    *does = true;
    for (int64_t first = 0; first < nodes && *does && status == STATUS_OK; first += rows.count) {
        status = feature_reader_sparse(sample->reader, sample->width, first, nodes - first, &rows);
        for (int64_t row = 0; row < rows.count && *does && status == STATUS_OK; row++) {
            double value = sparse_rows_at(&rows, row, feature);
            *does = value >= 0 && value <= (double)nodes && value == floor(value) &&
                    !is_met[(int64_t)value];
            is_met[*does ? (int64_t)value : 0] = true;
        }
    }
    sparse_rows_free(&rows);
    free(is_met);
    return status;
}

static Status holds_ids(const Sample *sample, int64_t feature, int32_t distinct, bool *does) {
    const char *id_choice = sample->import->options->id_column;
    const int64_t *own = sample->dataset->ids.numbers;
    bool are_own = own;
    *does = false;
    if (distinct < sample->rows || distinct < TELLING_IDS ||
        (id_choice && strcmp(id_choice, "none") == 0))
        return STATUS_OK;
    for (int32_t i = 0; i < sample->rows; i++) {
        const Cell *cell = &sample->cells[i];
        if (cell->value != floorf(cell->value))
            return STATUS_OK;
        are_own = are_own && cell->value == (float)own[sample->nodes[cell->row]];
    }
    *does = are_own || (sample->names->count > 0 &&
                        columns_sounds_like_ids(strings_at(sample->names, feature)));
    return *does ? STATUS_OK : numbers_nodes(sample, feature, does);
}

/* The question */

/* Sets what an option calls the feature's column. Returns false where --keep-columns has it. */
static bool name_column(const Sample *sample, int64_t feature, ShortText *text) {
    const ImportOrigin *origin = sample->import->origin;
    if (feature >= sample->given) {
        int64_t indicator = feature;
        for (feature = 0; sample->indicators[feature] != indicator;)
            feature++;
    }
    const ColumnList *columns = &origin->feature_columns;
    int64_t column =
        columns->count > 0 ? columns->columns[min_i64(feature, columns->count - 1)] : feature;
    const char *name = origin->feature_headers.count > 0
                           ? strings_at(&origin->feature_headers, column)
                       : sample->names->count > 0 ? strings_at(sample->names, feature)
                                                  : "";
    *text = columns_name_or_number(name, column);
    return !import_names_column(sample->import->options->keep_columns, name, column);
}

static bool is_date(const Sample *sample, int64_t feature) {
    return sample->names->count > 0 &&
           text_ends_with(strings_at(sample->names, feature), DATE_ENDINGS[0]);
}

typedef struct {
    StringList ids, labels; /* the columns that look like those */
} Suspects;

static Status find_suspects(Sample *sample, Suspects *suspects) {
    for (int64_t feature = 0; feature < count_judged(sample); feature++) {
        if (sample->slot_of[feature] < 0)
            continue;
        int32_t distinct = sort_feature(sample, feature);
        bool is_id = false;
        sample->are_categories = feature >= sample->width;
        if (!sample->are_categories && !is_date(sample, feature))
            TRY(holds_ids(sample, feature, distinct, &is_id));
        StringList *list = is_id ? &suspects->ids : &suspects->labels;
        ShortText name;
        if ((is_id || decides_labels(sample, distinct)) && list->count < LISTED_FEATURES &&
            name_column(sample, feature % sample->width, &name) && !strings_hold(list, name.text))
            strings_append(list, name.text, strlen(name.text));
    }
    return STATUS_OK;
}

static Status ask(const Import *import, const Suspects *suspects) {
    const char *origin = import->origin->features ? import->origin->features : import->source;
    bool is_id = suspects->ids.count > 0;
    const StringList *names = is_id ? &suspects->ids : &suspects->labels;
    char *list = strings_join(names, ",");
    if (is_id && import->origin->features_lack_ids)
        error_record(
            "%s: the column '%s' has another whole number for each node; give --id-column '%s' if "
            "it holds the ids, or --id-column none if row i is node i and it is a feature",
            origin, strings_at(names, 0), strings_at(names, 0));
    else if (is_id)
        error_record("%s: the column '%s' has another whole number for each node, as ids do; give "
                     "--keep-columns '%s' if it is a feature, or else --drop-columns '%s'",
                     origin, strings_at(names, 0), list, list);
    else
        error_record("%s: the column '%s' alone decides %s of the train nodes, so it was likely "
                     "made from the labels; give --keep-columns '%s' if new nodes will have it "
                     "too, or else --drop-columns '%s'",
                     origin, strings_at(names, 0),
                     names->count > 1 || schema_label_format(&import->dataset->schema)->multilabel
                         ? "a label"
                         : "the label",
                     list, list);
    free(list);
    return STATUS_BAD_INPUT;
}

static Status examine(const Import *import, Suspects *suspects) {
    Sample sample = {.import = import, .dataset = import->dataset};
    find_features(&sample);
    if (sample.width == 0)
        return STATUS_OK;
    find_categories(&sample);
    Status status = read_sample(&sample);
    if (status == STATUS_OK)
        status = find_suspects(&sample, suspects);
    free(sample.first_category);
    free(sample.nodes);
    free(sample.slot_of);
    free(sample.values);
    free(sample.cells);
    free(sample.by_class);
    return status;
}

Status leakage_find(const Import *import, StringList *columns) {
    Suspects suspects = {.labels = *columns};
    Status status = examine(import, &suspects);
    *columns = suspects.labels;
    strings_free(&suspects.ids);
    return status;
}

Status leakage_check(const Import *import) {
    Suspects suspects = {0};
    Status status = import->dataset->labels ? examine(import, &suspects) : STATUS_OK;
    if (status == STATUS_OK && suspects.ids.count + suspects.labels.count > 0)
        status = ask(import, &suspects);
    strings_free(&suspects.ids);
    strings_free(&suspects.labels);
    return status;
}
