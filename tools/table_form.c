#include "tools/table_form.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_tree.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/import/import.h"

static const char *const NAMES[] = {"edge-columns", "type-column", "id-column", "first-id",
                                    "header",       "decimal",     "encoding"};

/* An attribute of HDF5 holds less than 64 KiB. */
enum { MOST_RECORD_BYTES = 60000 };

/* The ":REL:" of SRC:REL:DST=FILE and its length, or 0 for any other value. */
static size_t find_relation(const char *value, const char **relation) {
    const char *mark = strchr(value, '=');
    const char *last = mark != NULL ? memrchr(value, ':', (size_t)(mark - value)) : NULL;
    *relation = strchr(value, ':');
    return last != NULL && last > *relation ? (size_t)(last - *relation) + 1 : 0;
}

/* NULL unless the option was given. */
static const char *given_value(const OptionValues *import, const char *name) {
    if (!options_given(import, name))
        return NULL;
    const Option *option = import->group->options;
    while (strcmp(option->name, name) != 0)
        option++;
    const void *field = (const char *)import->values + option->offset;
    return option->kind == OPTION_CHOICE ? option->choices[*(const int *)field]
                                         : *(const char *const *)field;
}

char *table_form_record(const OptionValues *import) {
    const TextValues *edges = &((const ImportOptions *)import->values)->all_edges;
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    int count = 0;
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        const char *value = given_value(import, NAMES[i]);
        if (value != NULL && strcmp(value, "auto") != 0) {
            json_string(json, NAMES[i], value);
            count++;
        }
    }
    json_begin_array(json, "edges");
    for (int i = 0; i < edges->count; i++) {
        const char *relation = NULL, *value = edges->of[i];
        if (import_file_of(import->values, value) == value || find_relation(value, &relation) == 0)
            continue;
        /* Without the file, whose path is not for those who get the model. */
        char *ends = text_format("%.*s=", (int)strcspn(value, "="), value);
        json_string(json, NULL, ends);
        free(ends);
        count++;
    }
    json_end_array(json);
    json_end_object(json);
    bool is_kept = count > 0 && strlen(json_text(json)) <= MOST_RECORD_BYTES;
    char *record = is_kept ? text_copy(json_text(json)) : NULL;
    json_free(json);
    return record;
}

/* `then` is the record's list of edges. */
static Status check_ends(const char *run, yajl_val then, const char *now) {
    const char *relation = NULL, *other_ends = NULL;
    size_t length = find_relation(now, &relation), ends = strcspn(now, "=") + 1;
    for (size_t i = 0; i < tree_child_count(then) && length > 0; i++) {
        const char *earlier = tree_text(tree_child(then, i));
        const char *name = NULL;
        if (strncmp(earlier, now, ends) == 0)
            return STATUS_OK;
        if (find_relation(earlier, &name) == length && strncmp(name, relation, length) == 0)
            other_ends = earlier;
    }
    if (other_ends == NULL)
        return STATUS_OK;
    return FAIL_INPUT(
        "--edges %s: %s was trained on this relation as %.*s; give it the same source "
        "and target",
        now, run, (int)strcspn(other_ends, "="), other_ends);
}

Status table_form_compare(const char *run, const ModelCard *card, const OptionValues *import) {
    const TextValues *edges = &((const ImportOptions *)import->values)->all_edges;
    const char *record = card->schema.table_form;
    if (edges->count == 0 || record == NULL)
        return STATUS_OK;
    yajl_val then = tree_parse_object(record, (int64_t)strlen(record));
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        yajl_val value = tree_member(then, NAMES[i]);
        if (value != NULL && !options_given(import, NAMES[i]))
            log_notice("%s read its tables with --%s %s; repeat that if these have the same form",
                       run, NAMES[i], tree_text(value));
    }
    Status status = STATUS_OK;
    for (int i = 0; card->spec.kind == MODEL_RGCN && i < edges->count && status == STATUS_OK; i++)
        status = check_ends(run, tree_member(then, "edges"), edges->of[i]);
    yajl_tree_free(then);
    return status;
}
