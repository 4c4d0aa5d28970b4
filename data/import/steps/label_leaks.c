/* An edge between a labelled node and an unlabelled one, its end, is a tie. The ties of each
 * relation and direction are judged twice: by the ends' names, and by how well the ends predict. */
#include "data/import/steps/label_leaks.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/id_table.h"
#include "data/import/steps/labels.h"

enum {
    MOST_EXAMINED = 20000,
    MOST_TARGETS = 16,        /* of a regression */
    FEWEST_NODES = 4,         /* on which anything is concluded */
    MOST_ENDS_PER_CLASS = 10, /* more make communities, which are what a graph is for */
    NO_CLASS = -1,
};

/* Rarer than one in a million by chance. */
static const double CONVINCING_BITS = 20;
/* Of what guessing gets wrong, the share that a relation gets right. */
static const double CLEAR_GAIN = 0.98, LIKELY_GAIN = 0.9;
/* The share of an end's nodes that have one class, for it to tell that class. */
static const double PURE = 0.95;

typedef struct {
    int32_t way; /* twice the relation, plus 1 where the edge leads to the node */
    Node end, node;
} Tie;

typedef struct {
    IdTable names;     /* plain */
    int32_t *class_of; /* by name */
} ClassNames;

typedef struct {
    const Dataset *dataset;
    bool *is_examined; /* [nodes] */
    int64_t examined;
    int64_t *class_nodes;   /* [classes] of those */
    ClassNames whole, last; /* the latter by the last parts of their names */
    int64_t *counts;        /* [classes] zeros between uses */
} Survey;

/* Names */

const char *iri_last_part(const char *name) {
    const char *last = name;
    for (const char *at = name; *at; at++)
        if (strchr("/#:", *at) && at[1])
            last = at + 1;
    return last;
}

/* One spelling for <IRI>, "Text"@en, "true"^^<type> and 1.0. The caller frees it. */
static char *plain_name(const char *term, bool is_whole) {
    const char *close = *term == '<'   ? strrchr(term, '>')
                        : *term == '"' ? strrchr(term, '"')
                                       : term;
    char *bare =
        close > term ? text_format("%.*s", (int)(close - term - 1), term + 1) : text_copy(term);
    for (char *letter = bare; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const char *name = is_whole ? bare : iri_last_part(bare);
    char *end = NULL;
    double number = strtod(name, &end);
    bool is_true = strcmp(name, "true") == 0 || strcmp(name, "yes") == 0;
    bool is_false = strcmp(name, "false") == 0 || strcmp(name, "no") == 0;
    char *plain = is_true || is_false   ? text_format("%d", is_true)
                  : end > name && !*end ? text_format("%.17g", number)
                                        : text_copy(name);
    free(bare);
    return plain;
}

static ClassNames name_classes(const Schema *schema, bool is_whole) {
    StringList labels = schema_class_labels(schema);
    ClassNames classes = {.class_of = NEW_ARRAY(int32_t, labels.count)};
    for (int32_t label = 0; label < labels.count; label++) {
        char *name = plain_name(strings_at(&labels, label), is_whole);
        classes.class_of[id_table_add(&classes.names, (Id){.text = name})] = label;
        free(name);
    }
    strings_free(&labels);
    return classes;
}

static void class_names_free(ClassNames *classes) {
    id_table_free(&classes->names);
    free(classes->class_of);
}

static int32_t find_class(const ClassNames *classes, const char *name) {
    int32_t found = id_table_find(&classes->names, (Id){.text = name});
    return found == ID_ABSENT ? NO_CLASS : classes->class_of[found];
}

/* Two IRIs that share only their last part are two things. */
static int32_t class_named_like(const Survey *survey, Node end) {
    ShortText digits;
    const char *term = id_text(node_ids_at(&survey->dataset->ids, end, end), &digits);
    char *whole = plain_name(term, true), *last = plain_name(term, false);
    int32_t label = find_class(&survey->whole, whole);
    label = label != NO_CLASS ? label : find_class(&survey->whole, last);
    label = label != NO_CLASS ? label : find_class(&survey->last, whole);
    free(whole);
    free(last);
    return label;
}

/* Nodes and ties */

static bool may_be_read(const Dataset *dataset, Node node) {
    return (dataset->split[node] == SPLIT_TRAIN || dataset->split[node] == SPLIT_VAL) &&
           dataset_has_label(dataset, node);
}

static uint64_t count_readable(const Dataset *dataset) {
    uint64_t readable = 0;
    for (Node node = 0; node < dataset->nodes; node++)
        readable += may_be_read(dataset, node);
    return readable;
}

static bool is_chosen(const Dataset *dataset, Node node, uint64_t readable) {
    return may_be_read(dataset, node) &&
           random_below(random_at(0, (uint64_t)node), readable) < MOST_EXAMINED;
}

static void choose_nodes(Survey *survey) {
    const Dataset *dataset = survey->dataset;
    uint64_t readable = count_readable(dataset);
    for (Node node = 0; node < dataset->nodes; node++) {
        if (!is_chosen(dataset, node, readable))
            continue;
        survey->is_examined[node] = true;
        survey->examined++;
        dataset_count_classes(dataset, node, survey->class_nodes);
    }
}

static int order_of(int32_t a, int32_t b) {
    return (a > b) - (a < b);
}

static int compare_by_end(const void *left, const void *right) {
    const Tie *a = left, *b = right;
    return 4 * order_of(a->way, b->way) + 2 * order_of(a->end, b->end) + order_of(a->node, b->node);
}

static int compare_by_node(const void *left, const void *right) {
    const Tie *a = left, *b = right;
    return 2 * order_of(a->node, b->node) + order_of(a->end, b->end);
}

static Tie *list_ties(const Survey *survey, int64_t *count) {
    const Dataset *dataset = survey->dataset;
    Tie *ties = NEW_ARRAY(Tie, 1);
    int64_t capacity = 1;
    for (Node target = 0; target < dataset->nodes; target++) {
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++) {
            Node source = dataset->sources[edge];
            bool is_inward = survey->is_examined[target];
            Tie tie = {2 * dataset->edge_types[edge] + is_inward, is_inward ? source : target,
                       is_inward ? target : source};
            if (!survey->is_examined[tie.node] || dataset->split[tie.end] != SPLIT_NONE)
                continue;
            ties = memory_reserve(ties, &capacity, *count + 1, sizeof *ties);
            ties[(*count)++] = tie;
        }
    }
    return ties;
}

static double share_of(const Survey *survey, int32_t label) {
    return (double)survey->class_nodes[label] / (double)survey->examined;
}

/* By name */

typedef struct {
    bool names_a_class, is_right;
    double chance; /* that it is right */
    Node end;      /* one that names a class of the node */
} Statement;

/* A node may also be tied to classes that its one label leaves out. */
static Statement read_statement(const Survey *survey, const Tie *ties, int64_t count) {
    bool is_single = schema_label_format(&survey->dataset->schema)->exclusive;
    Statement statement = {.is_right = !is_single, .chance = is_single ? 0 : 1};
    for (const Tie *tie = ties; tie < ties + count; tie++) {
        int32_t label = class_named_like(survey, tie->end);
        if (label == NO_CLASS)
            continue;
        bool has = dataset_has_class(survey->dataset, tie->node, label) == 1;
        statement.names_a_class = true;
        statement.end = has ? tie->end : statement.end;
        statement.is_right = is_single ? statement.is_right || has : statement.is_right && has;
        statement.chance = is_single ? fmin(1, statement.chance + share_of(survey, label))
                                     : statement.chance * share_of(survey, label);
    }
    return statement;
}

/* `ties` are sorted by node. */
static Leak judge_names(const Survey *survey, const Tie *ties, int64_t count) {
    Leak leak = {.examined = survey->examined};
    int64_t tied = 0, stated = 0;
    double by_chance = 0, bits = 0;
    for (int64_t first = 0, end = 0; first < count; first = end, tied++) {
        while (end < count && ties[end].node == ties[first].node)
            end++;
        Statement statement = read_statement(survey, ties + first, end - first);
        if (!statement.names_a_class)
            continue;
        stated++;
        by_chance += statement.chance;
        if (!statement.is_right)
            continue;
        leak = (Leak){LEAK_NONE, leak.told + 1, leak.examined, ties[first].node, statement.end};
        bits -= log2(statement.chance);
    }
    bool is_common = 2 * leak.told >= survey->examined && bits >= FEWEST_NODES - 1;
    if (leak.told < FEWEST_NODES || (bits < CONVINCING_BITS && !is_common))
        return leak;
    double gain = ((double)leak.told - by_chance) / ((double)stated - by_chance);
    bool does_little_else = (double)stated >= LIKELY_GAIN * (double)tied;
    /* One that has another job, and names the class of only some nodes, is part of the graph. */
    if (!does_little_else && 3 * leak.told < 2 * survey->examined)
        return leak;
    leak.kind = gain >= CLEAR_GAIN && does_little_else ? LEAK_CLEAR
                : gain >= LIKELY_GAIN                  ? LEAK_LIKELY
                                                       : LEAK_NONE;
    return leak;
}

/* By what the ends predict, where each node has one class */

/* The most frequent class of the ties' nodes, and in *most how often it comes. */
static int32_t find_majority(const Survey *survey, const Tie *ties, int64_t count, int64_t *most) {
    int32_t majority = NO_CLASS;
    *most = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t label = dataset_class_of(survey->dataset, ties[i].node);
        if (++survey->counts[label] > *most) {
            *most = survey->counts[label];
            majority = label;
        }
    }
    for (int64_t i = 0; i < count; i++)
        survey->counts[dataset_class_of(survey->dataset, ties[i].node)] = 0;
    return majority;
}

static bool is_pure(int64_t most, int64_t count) {
    return count >= FEWEST_NODES && (double)most >= PURE * (double)count;
}

/* Moves to the front the ties whose end tells their node's class. Returns how many there are, and
 * in *ends how many such ends. `ties` are sorted by end. */
static int64_t keep_telling(const Survey *survey, Tie *ties, int64_t count, int64_t *ends) {
    int64_t kept = 0;
    for (int64_t first = 0, end = 0, most = 0; first < count; first = end) {
        while (end < count && ties[end].end == ties[first].end)
            end++;
        int32_t label = find_majority(survey, ties + first, end - first, &most);
        if (!is_pure(most, end - first))
            continue;
        ++*ends;
        for (int64_t i = first; i < end; i++)
            if (dataset_class_of(survey->dataset, ties[i].node) == label)
                ties[kept++] = ties[i];
    }
    return kept;
}

/* The nodes that have a relation, or all where not having it tells a class too. */
typedef struct {
    int64_t nodes, largest_class;
    int64_t told_by_absence;
} Population;

/* `ties` are sorted by node. */
static Population count_population(const Survey *survey, const Tie *ties, int64_t count) {
    Population tied = {0}, all = {.nodes = survey->examined};
    for (int64_t i = 0; i < count; i++) {
        bool is_new = i == 0 || ties[i].node != ties[i - 1].node;
        tied.nodes += is_new;
        survey->counts[dataset_class_of(survey->dataset, ties[i].node)] += is_new;
    }
    for (int32_t label = 0; label < survey->dataset->schema.classes; label++) {
        int64_t without = survey->class_nodes[label] - survey->counts[label];
        tied.largest_class = max_i64(tied.largest_class, survey->counts[label]);
        all.largest_class = max_i64(all.largest_class, survey->class_nodes[label]);
        all.told_by_absence = max_i64(all.told_by_absence, without);
        survey->counts[label] = 0;
    }
    return is_pure(all.told_by_absence, all.nodes - tied.nodes) ? all : tied;
}

/* `ties` come sorted by node, and are spoilt. */
static Leak judge_ends(const Survey *survey, Tie *ties, int64_t count) {
    Leak leak = {.examined = survey->examined};
    Population population = count_population(survey, ties, count);
    int64_t ends = 0;
    qsort(ties, (size_t)count, sizeof *ties, compare_by_end);
    count = keep_telling(survey, ties, count, &ends);
    qsort(ties, (size_t)count, sizeof *ties, compare_by_node);
    double bits = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i > 0 && ties[i].node == ties[i - 1].node)
            continue;
        leak = (Leak){LEAK_NONE, leak.told + 1, leak.examined, ties[i].node, ties[i].end};
        bits -= log2(share_of(survey, dataset_class_of(survey->dataset, ties[i].node)));
    }
    /* A statement of a class comes about once for each node. */
    bool is_like_a_label = ends <= (int64_t)MOST_ENDS_PER_CLASS * survey->dataset->schema.classes &&
                           2 * count <= 3 * leak.told;
    leak.told += population.told_by_absence;
    int64_t guessed_wrong = population.nodes - population.largest_class;
    if (is_like_a_label && bits >= CONVINCING_BITS && 4 * leak.told >= survey->examined &&
        guessed_wrong >= FEWEST_NODES &&
        (double)(leak.told - population.largest_class) >= LIKELY_GAIN * (double)guessed_wrong)
        leak.kind = LEAK_LIKELY;
    return leak;
}

static Leak judge(const Survey *survey, Tie *ties, int64_t count) {
    qsort(ties, (size_t)count, sizeof *ties, compare_by_node);
    Leak leak = judge_names(survey, ties, count);
    return leak.kind == LEAK_NONE && schema_label_format(&survey->dataset->schema)->exclusive
               ? judge_ends(survey, ties, count)
               : leak;
}

/* Keeps the worst of each relation in leaks[edge_types]. */
static void survey_classes(const Dataset *dataset, Leak *leaks) {
    const Schema *schema = &dataset->schema;
    Survey survey = {.dataset = dataset,
                     .whole = name_classes(schema, true),
                     .last = name_classes(schema, false),
                     .is_examined = NEW_ZEROED(bool, dataset->nodes),
                     .class_nodes = NEW_ZEROED(int64_t, schema->classes),
                     .counts = NEW_ZEROED(int64_t, schema->classes)};
    choose_nodes(&survey);
    int64_t count = 0;
    Tie *ties = list_ties(&survey, &count);
    qsort(ties, (size_t)count, sizeof *ties, compare_by_end);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ties[end].way == ties[first].way)
            end++;
        Leak *worst = &leaks[ties[first].way / 2];
        Leak leak = judge(&survey, ties + first, end - first);
        *worst = leak.kind > worst->kind ? leak : *worst;
    }
    free(ties);
    class_names_free(&survey.whole);
    class_names_free(&survey.last);
    free(survey.counts);
    free(survey.class_nodes);
    free(survey.is_examined);
}

/* Each value of a regression's target counts as a class, which is named by that number. */
static void survey_target(const Dataset *dataset, int32_t target, Leak *leaks) {
    Dataset view = *dataset;
    int32_t *labels = view.labels = memory_unset_indices(dataset->nodes);
    uint64_t readable = count_readable(dataset);
    IdTable values = {0};
    for (Node node = 0; node < dataset->nodes; node++) {
        float value =
            ((const float *)schema_label_row(&dataset->schema, dataset->labels, node))[target];
        if (is_chosen(dataset, node, readable) && !isnan(value))
            labels[node] = id_table_add(&values, (Id){.text = labels_value_text(value).text});
    }
    view.schema.labels = LABELS_SINGLE;
    view.schema.classes = (int32_t)values.count;
    view.schema.class_names = values.texts;
    survey_classes(&view, leaks);
    id_table_free(&values);
    free(labels);
}

Leak *label_leaks_find(const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    Leak *leaks = NEW_ZEROED(Leak, schema->edge_types);
    if (schema_is_regression(schema))
        for (int32_t c = 0; c < min_i64(schema->classes, MOST_TARGETS); c++)
            survey_target(dataset, c, leaks);
    else if (schema->labels != LABELS_NONE)
        survey_classes(dataset, leaks);
    return leaks;
}
