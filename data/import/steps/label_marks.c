/* Tells the values that mark an unknown label from the classes. */
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/rows/columns.h"
#include "data/import/steps/labels.h"

/* Programs write these for a missing value, and nobody calls a class so. */
static const char *const SURE_MARKS[] = {"#n/a", "<na>", "\\N", NULL};
/* Among numbers these are marks. Among names they may be classes, as NA is a continent. */
static const char *const MARK_WORDS[] = {"na",         "n/a",       "null",    "unknown", "?",
                                         "unlabelled", "unlabeled", "missing", NULL};
/* By their letters alone, so that punctuation such as - has none. */
static const char *const DOUBTFUL_WORDS[] = {"",
                                             "na",
                                             "nv",
                                             "none",
                                             "null",
                                             "nil",
                                             "unk",
                                             "unknown",
                                             "notknown",
                                             "missing",
                                             "unlabelled",
                                             "unlabeled",
                                             "notlabelled",
                                             "notlabeled",
                                             "nolabel",
                                             "undefined",
                                             "unassigned",
                                             "unclassified",
                                             "notavailable",
                                             "notapplicable",
                                             "tbd",
                                             "blank",
                                             NULL};

/* A number from HIGH_MARK on may be a mark, where it is FAR times any other. */
enum { HIGH_MARK = 99, FAR = 2, MOST_MARKS = 4, LISTED_MARKS = 8 };

typedef enum { VALUE_CLASS, VALUE_MARK, VALUE_DOUBTFUL } Meaning;

/* The distinct values that a reader found. Each array is [count]. */
typedef struct {
    int32_t count;
    bool were_numbered; /* they had no names, so class k is to stay k where it can */
    StringList names;
    int64_t *sizes;
    Meaning *meanings;
} Values;

StringList labels_stated_marks(const ImportOptions *options) {
    bool has_some = options->unlabelled && strcmp(options->unlabelled, "none") != 0;
    return has_some ? columns_split_choice(options->unlabelled) : (StringList){0};
}

static bool has_value(const StringList *values, const char *value) {
    for (int64_t i = 0; i < values->count; i++)
        if (cell_is_same(strings_at(values, i), value))
            return true;
    return false;
}

bool labels_is_stated_mark(const ImportOptions *options, const char *value) {
    StringList marks = labels_stated_marks(options);
    bool is_stated = has_value(&marks, value);
    strings_free(&marks);
    return is_stated;
}

bool labels_is_word_for_unknown(const ImportOptions *options, const char *text) {
    return cell_kind(text) == CELL_MISSING || cell_is_one_of(text, MARK_WORDS) ||
           labels_is_stated_mark(options, text);
}

/* The values */

/* Numbers the negative values that label_from_negative stored, after the classes. */
static Status name_negatives(const Import *import, Values *values) {
    Dataset *dataset = import->dataset;
    int32_t *labels = dataset->labels;
    IdTable negatives = {0};
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (labels[node] < LABEL_UNKNOWN)
            labels[node] = dataset->schema.classes +
                           id_table_add(&negatives, (Id){.number = labels[node] + 1});
    id_table_to_strings(&negatives, &values->names);
    id_table_free(&negatives);
    if (values->names.count > DATASET_MAX_CLASSES)
        return FAIL_INPUT("%s has more than the limit of 2^20 classes; check that these are the "
                          "labels",
                          labels_origin(import));
    dataset->schema.classes = (int32_t)values->names.count;
    return STATUS_OK;
}

static Status find_values(const Import *import, Values *values) {
    const Schema *schema = &import->dataset->schema;
    values->were_numbered = schema->class_names.count == 0;
    values->names = schema_class_labels(schema);
    if (schema_label_format(schema)->exclusive)
        TRY(name_negatives(import, values));
    values->count = schema->classes;
    values->sizes = labels_count(import->dataset);
    values->meanings = NEW_ZEROED(Meaning, values->count);
    return STATUS_OK;
}

/* True and False count as 1 and 0. A typed table may have the text +1 beside -1. */
static bool as_number(const char *name, int64_t *number) {
    Id id;
    bool is_whole = cell_id(name + (strcmp(name, "+1") == 0), &id) && !id.text;
    *number = is_whole ? id.number : strcasecmp(name, "true") == 0;
    return is_whole || *number == 1 || strcasecmp(name, "false") == 0;
}

static bool is_open(const Values *values, int32_t i) {
    return values->sizes[i] > 0 && values->meanings[i] == VALUE_CLASS;
}

/* Of the values that occur and have not been set aside. */
typedef struct {
    int32_t words, negatives, others; /* the others are the numbers from 0 on */
    int32_t word;                     /* one of the words */
    int64_t lowest_negative, lowest, highest, second_highest;
} Spread;

static Spread find_spread(const Values *values) {
    Spread spread = {.lowest = INT64_MAX, .highest = -1, .second_highest = -1};
    for (int32_t i = 0; i < values->count; i++) {
        int64_t number = 0;
        if (!is_open(values, i))
            continue;
        if (!as_number(strings_at(&values->names, i), &number)) {
            spread.words++;
            spread.word = i;
        } else if (number < 0) {
            spread.negatives++;
            spread.lowest_negative = min_i64(spread.lowest_negative, number);
        } else {
            spread.others++;
            spread.lowest = min_i64(spread.lowest, number);
            spread.second_highest = max_i64(spread.second_highest, min_i64(spread.highest, number));
            spread.highest = max_i64(spread.highest, number);
        }
    }
    return spread;
}

/* Meanings */

/* Also a spreadsheet's error, such as #REF!. */
static bool may_be_mark(const char *name) {
    char *letters = text_copy(name), *end = letters;
    for (const char *at = name; *at != '\0'; at++)
        if (!strchr(" _-./?#<>()[]", *at))
            *end++ = *at;
    *end = '\0';
    bool may_be =
        cell_is_one_of(letters, DOUBTFUL_WORDS) || (*name == '#' && text_ends_with(name, "!"));
    free(letters);
    return may_be;
}

static void judge_words(Values *values, const ImportOptions *options) {
    int32_t words = 0, numbers = 0;
    for (int32_t i = 0; i < values->count; i++) {
        const char *name = strings_at(&values->names, i);
        if (!is_open(values, i))
            continue;
        if (as_number(name, &(int64_t){0}))
            numbers++;
        else if (cell_is_one_of(name, SURE_MARKS))
            values->meanings[i] = VALUE_MARK;
        else if (may_be_mark(name))
            values->meanings[i] = VALUE_DOUBTFUL;
        else
            words++;
    }
    for (int32_t i = 0; i < values->count && words == 0; i++) {
        const char *name = strings_at(&values->names, i);
        /* Where the option is given, only what a table has for a missing number is a mark. */
        bool is_mark = options->unlabelled ? numbers > 0 && cell_kind(name) == CELL_MISSING
                                           : cell_is_one_of(name, MARK_WORDS);
        if (values->meanings[i] == VALUE_DOUBTFUL && is_mark)
            values->meanings[i] = VALUE_MARK;
    }
    Spread spread = find_spread(values);
    if (spread.words == 1 && spread.others > 1)
        values->meanings[spread.word] = VALUE_DOUBTFUL;
}

static Meaning judge_negatives(const Spread *spread) {
    if (spread->negatives > MOST_MARKS)
        return VALUE_CLASS;
    if (spread->words > 0)
        return spread->negatives == 1 && spread->others == 0 ? VALUE_MARK : VALUE_DOUBTFUL;
    /* A scale about zero, as -1 and 1, or -2 to 2. */
    if (spread->highest == -spread->lowest_negative &&
        spread->negatives == spread->others - (spread->lowest == 0) &&
        (spread->lowest > 0 || spread->negatives > 1))
        return VALUE_CLASS;
    bool is_far_below = spread->lowest_negative < -FAR * spread->highest;
    bool is_below_classes =
        spread->lowest == 0 && (spread->others >= 3 || (spread->others == 2 && is_far_below));
    return spread->negatives == 1 && (spread->others == 0 || is_below_classes) ? VALUE_MARK
                                                                               : VALUE_DOUBTFUL;
}

/* The others count from 0 or 1, with few gaps. */
static bool has_high_mark(const Spread *spread) {
    return spread->others > 2 && spread->lowest <= 1 &&
           spread->second_highest < 2 * (int64_t)spread->others && spread->highest >= HIGH_MARK &&
           spread->highest > FAR * spread->second_highest;
}

static void judge_numbers(Values *values) {
    Spread spread = find_spread(values);
    Meaning negative = judge_negatives(&spread);
    for (int32_t i = 0; i < values->count; i++) {
        int64_t number = 0;
        if (!is_open(values, i) || !as_number(strings_at(&values->names, i), &number))
            continue;
        if (number < 0)
            values->meanings[i] = negative;
        else if (number == spread.highest && has_high_mark(&spread))
            values->meanings[i] = VALUE_DOUBTFUL;
    }
}

/* All splits count, since any of them may be trained on. */
static bool split_leaves_out(const Dataset *dataset, int32_t value) {
    bool has_split = false;
    for (int32_t index = 0; index < dataset_held_splits(dataset); index++) {
        const uint8_t *split = dataset_split_at(dataset, index);
        for (int64_t node = 0; node < dataset->nodes; node++) {
            if (split[node] != SPLIT_NONE && dataset_has_class(dataset, node, value) == 1)
                return false;
            has_split |= split[node] != SPLIT_NONE;
        }
    }
    return has_split;
}

static Status ask(const Import *import, const Values *values) {
    StringList marks = {0};
    int64_t nodes = 0;
    for (int32_t i = 0; i < values->count && marks.count < LISTED_MARKS; i++) {
        if (values->meanings[i] == VALUE_CLASS || values->sizes[i] == 0)
            continue;
        ShortText name = table_excerpt(strings_at(&values->names, i));
        strings_append(&marks, name.text, strlen(name.text));
        nodes += values->sizes[i];
    }
    char *list = strings_join(&marks, ",");
    int64_t count = marks.count;
    strings_free(&marks);
    /* Alone, that word would be the other answer. */
    error_record("%s: %s of the labels are '%s', which could be %s or mean unknown; give "
                 "--unlabelled none if every value is a class, or --unlabelled='%s%s' if %s",
                 labels_origin(import), text_count(nodes).text, list,
                 count == 1 ? "a class" : "classes", list, strcmp(list, "none") == 0 ? "," : "",
                 count == 1 ? "it is not" : "these are not");
    free(list);
    return STATUS_BAD_INPUT;
}

/* The first value of --unlabelled that no node has, or NULL. */
static const char *find_absent(const StringList *stated, const Values *values) {
    for (int64_t i = 0; i < stated->count; i++)
        if (cell_kind(strings_at(stated, i)) != CELL_MISSING &&
            !has_value(&values->names, strings_at(stated, i)))
            return strings_at(stated, i);
    return NULL;
}

/* In a prediction, a doubtful value is a class where the model has it as one. */
static void judge_as_trained(const Schema *trained, Values *values) {
    for (int32_t i = 0; i < values->count; i++) {
        const char *name = strings_at(&values->names, i);
        int64_t number = 0;
        bool is_negative = as_number(name, &number) && number < 0;
        bool is_doubtful = values->meanings[i] != VALUE_CLASS || is_negative;
        bool is_known = trained->class_names.count > 0
                            ? is_doubtful && has_value(&trained->class_names, name)
                            : number > 0 && number < trained->classes;
        values->meanings[i] = is_doubtful && !is_known ? VALUE_MARK : VALUE_CLASS;
    }
}

static Status judge(const Import *import, const StringList *stated, Values *values) {
    const ImportOptions *options = import->options;
    for (int32_t i = 0; i < values->count; i++)
        if (has_value(stated, strings_at(&values->names, i)))
            values->meanings[i] = VALUE_MARK;
    judge_words(values, options);
    /* A misspelt value is no answer. */
    const char *absent = find_absent(stated, values);
    bool is_answered = options->unlabelled && !absent, has_doubts = false;
    if (!is_answered)
        judge_numbers(values);
    if (options->trained) {
        judge_as_trained(options->trained, values);
        return STATUS_OK;
    }
    for (int32_t i = 0; i < values->count; i++) {
        if (values->meanings[i] == VALUE_DOUBTFUL && is_answered)
            values->meanings[i] = VALUE_CLASS;
        if (values->meanings[i] == VALUE_DOUBTFUL && !has_doubts &&
            split_leaves_out(import->dataset, i))
            values->meanings[i] = VALUE_MARK;
        has_doubts |= values->meanings[i] == VALUE_DOUBTFUL;
    }
    if (has_doubts)
        return ask(import, values);
    if (absent)
        log_notice("--unlabelled: no label is '%s'", table_excerpt(absent).text);
    for (int32_t i = 0; i < values->count && !options->unlabelled; i++)
        if (values->meanings[i] == VALUE_MARK)
            log_notice("%s: '%s' marks an unknown label, which %s nodes have",
                       labels_origin(import), table_excerpt(strings_at(&values->names, i)).text,
                       text_count(values->sizes[i]).text);
    return STATUS_OK;
}

/* Renumbering */

/* Numbers the classes in `classes`. Returns the new number of each value, or LABEL_UNKNOWN. */
static int32_t *number_classes(const Values *values, bool merges_truths, IdTable *classes) {
    Spread spread = find_spread(values);
    bool are_truths = merges_truths && spread.words + spread.negatives == 0 && spread.highest <= 1;
    bool keeps_gaps = values->were_numbered && spread.negatives == 0;
    int32_t *new_number = memory_unset_indices(values->count);
    for (int32_t i = 0; i < values->count; i++) {
        Id id = {.text = strings_at(&values->names, i)};
        bool is_unused = values->were_numbered && values->sizes[i] == 0;
        if (values->meanings[i] == VALUE_MARK || (is_unused && !(keeps_gaps && i < spread.highest)))
            continue;
        if (are_truths && as_number(id.text, &id.number))
            id.text = NULL;
        else if (!cell_id(id.text, &id))
            id = (Id){.text = strings_at(&values->names, i)};
        new_number[i] = id_table_add(classes, id);
    }
    if (!are_truths && spread.negatives == 0)
        return new_number;
    int32_t *sorted = id_table_sort(classes);
    for (int32_t i = 0; i < values->count; i++)
        new_number[i] = new_number[i] < 0 ? LABEL_UNKNOWN : sorted[new_number[i]];
    free(sorted);
    return new_number;
}

static bool needs_renumbering(const Values *values, const Schema *schema) {
    for (int32_t i = 0; i < values->count; i++)
        if (values->meanings[i] == VALUE_MARK)
            return true;
    Spread spread = find_spread(values);
    return spread.negatives > 0 ||
           (schema_label_format(schema)->exclusive && !values->were_numbered && spread.words == 0 &&
            spread.highest <= 1);
}

/* A node that has only marks is unknown. */
static void renumber(Dataset *dataset, const Values *values) {
    Schema *schema = &dataset->schema;
    IdTable classes = {0};
    int32_t *new_number = number_classes(values, schema_label_format(schema)->exclusive, &classes);
    const Schema old = *schema;
    schema->classes = (int32_t)classes.count;
    size_t bytes = (size_t)schema_label_bytes(schema);
    char *labels = memory_zeroed(dataset->nodes * (int64_t)bytes, 1), *row = labels;
    for (int64_t node = 0; node < dataset->nodes; node++, row += bytes)
        if (schema_known_labels(&old, dataset->labels, node) == 0 ||
            !schema_label_format(schema)->renumber(
                row, schema_label_row(&old, dataset->labels, node), old.classes, new_number))
            memset(row, LABEL_UNKNOWN, bytes);
    free(dataset->labels);
    dataset->labels = labels;
    strings_free(&schema->class_names);
    if (!id_table_is_range(&classes))
        id_table_to_strings(&classes, &schema->class_names);
    id_table_free(&classes);
    free(new_number);
}

/* Beside 0 and 1, a flag of -1 is unknown. Beside 1 alone, it says no. */
static Status settle_flags(const Import *import) {
    const ImportOptions *options = import->options;
    int8_t *flags = import->dataset->labels;
    size_t size = (size_t)(import->dataset->nodes * import->dataset->schema.classes);
    if (!memchr(flags, FLAG_MINUS_ONE, size))
        return STATUS_OK;
    bool has_zero = memchr(flags, 0, size), is_stated = labels_is_stated_mark(options, "-1");
    if (has_zero && options->unlabelled && strcmp(options->unlabelled, "none") == 0)
        return FAIL_INPUT("%s has columns of -1, 0 and 1, but a label is there or not; leave out "
                          "--unlabelled none if -1 means unknown, or else write 0 for it",
                          labels_origin(import));
    int8_t meaning = has_zero || is_stated || !memchr(flags, 1, size) ? LABEL_UNKNOWN : 0;
    for (size_t i = 0; i < size; i++)
        if (flags[i] == FLAG_MINUS_ONE)
            flags[i] = meaning;
    return STATUS_OK;
}

Status labels_settle_marks(const Import *import) {
    Dataset *dataset = import->dataset;
    if (labels_are_columns(import))
        return settle_flags(import);
    Values values = {0};
    StringList stated = labels_stated_marks(import->options);
    Status status = find_values(import, &values);
    if (status == STATUS_OK)
        status = judge(import, &stated, &values);
    if (status == STATUS_OK && needs_renumbering(&values, &dataset->schema))
        renumber(dataset, &values);
    strings_free(&stated);
    strings_free(&values.names);
    free(values.sizes);
    free(values.meanings);
    return status;
}
