#include "data/import/formats/json_nodes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/progress.h"
#include "data/import/rows/table.h"
#include "data/import/steps/label_values.h"
#include "data/import/steps/labels.h"

/* Tokens */

void json_file_record(const JsonFile *file, const char *format, ...) {
    char complaint[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
    error_record("%s, line %" PRId64 ": '%s' %s", file->path, file->token.line,
                 table_excerpt(file->token.text).text, complaint);
}

Status json_file_next(JsonFile *file) {
    enum { TOKENS_PER_UPDATE = 1 << 14 }; /* the offset costs a system call */
    TRY(json_reader_next(file->reader, &file->token));
    if (++file->tokens % TOKENS_PER_UPDATE == 0)
        progress_update(json_reader_file_offset(file->reader), NULL);
    return STATUS_OK;
}

bool json_file_is_key(const JsonFile *file, const char *key) {
    return strcmp(file->token.text, key) == 0;
}

Status json_file_skip(JsonFile *file) {
    TRY(json_file_next(file));
    return json_reader_skip(file->reader, file->token);
}

Status json_file_expect(JsonFile *file, TokenKind kind, const char *what) {
    TRY(json_file_next(file));
    return file->token.kind == kind ? STATUS_OK : FAIL_TOKEN(file, "should be %s", what);
}

Status json_file_objects(JsonFile *file, Status (*read_object)(JsonFile *file, void *state),
                         void *state) {
    TRY(json_file_expect(file, TOKEN_ARRAY, "a list"));
    for (;;) {
        TRY(json_file_next(file));
        if (file->token.kind == TOKEN_ARRAY_END)
            return STATUS_OK;
        if (file->token.kind != TOKEN_OBJECT)
            return FAIL_TOKEN(file, "should be an object, as each node and link is");
        TRY(read_object(file, state));
    }
}

Id json_file_id(const JsonFile *file) {
    const char *text = file->token.text;
    const char *digits = text + (text[0] == '-');
    size_t length = strspn(digits, "0123456789");
    const char *rest = digits + length;
    bool plain = length > 0 && (digits[0] != '0' || (length == 1 && digits == text)) &&
                 (*rest == '\0' || (file->token.kind == TOKEN_NUMBER && strcmp(rest, ".0") == 0));
    errno = 0;
    int64_t number = plain ? strtoll(text, NULL, 10) : 0;
    return plain && errno == 0 ? (Id){.number = number} : (Id){.text = text};
}

Status json_file_index(const JsonFile *file, int64_t count, const char *what, int64_t *index) {
    Id id = json_file_id(file);
    if (file->token.kind == TOKEN_STRING || id.text || id.number < 0 || id.number >= count)
        return FAIL_TOKEN(file, "should be %s, a number from 0 to %" PRId64, what, count - 1);
    *index = id.number;
    return STATUS_OK;
}

Status json_file_node(const JsonFile *file, const NodeKeys *keys, Node *node) {
    int64_t index = 0;
    if (!keys->ids)
        TRY(json_file_index(file, keys->nodes, "a node", &index));
    else if ((index = id_table_find(keys->ids, json_file_id(file))) == ID_ABSENT)
        return FAIL_TOKEN(file, "is no node of the graph; the files must be of one dataset");
    *node = keys->ids ? keys->node_of[index] : (Node)index;
    return STATUS_OK;
}

static Status read_entries(JsonFile *file, const char *content,
                           Status (*read_entry)(JsonFile *file, void *state), void *state) {
    TRY(json_file_next(file));
    if (file->token.kind != TOKEN_OBJECT)
        return FAIL_INPUT("%s should be a JSON object with %s", file->path, content);
    for (;;) {
        TRY(json_file_next(file));
        if (file->token.kind != TOKEN_KEY)
            return json_file_expect(file, TOKEN_END, "the end of the file");
        TRY(read_entry(file, state));
    }
}

Status json_file_read(const char *path, const char *content,
                      Status (*read_entry)(JsonFile *file, void *state), void *state) {
    JsonFile file = {.path = path};
    TRY(json_reader_open(path, NULL, JSON_ONE_VALUE, &file.reader));
    progress_begin("Reading JSON", json_reader_file_bytes(file.reader));
    Status status = read_entries(&file, content, read_entry, state);
    progress_end();
    json_reader_close(file.reader);
    return status;
}

/* Class maps */

typedef struct {
    const NodeKeys *keys;
    Dataset *dataset;
    bool *listed; /* [nodes] */
    IdTable classes;
    int8_t *flags; /* the list being read */
    int64_t flag_capacity;
    bool takes_fractions; /* as names, which labels_make_values reads */
} ClassMap;

/* The first value settles the kind of labels. LABEL_UNKNOWN has all bits set, in any width. */
static void begin_labels(Dataset *dataset, LabelKind kind, int64_t classes) {
    dataset->schema.labels = kind;
    dataset->schema.classes = (int32_t)classes;
    int64_t bytes = schema_label_bytes(&dataset->schema);
    dataset->labels = memory_alloc(dataset->nodes, (size_t)bytes);
    memset(dataset->labels, LABEL_UNKNOWN, (size_t)(dataset->nodes * bytes));
}

static Status read_class(const JsonFile *file, ClassMap *map, Node node) {
    Id id = json_file_id(file);
    bool is_target = map->takes_fractions && file->token.kind == TOKEN_NUMBER;
    if (file->token.kind != TOKEN_STRING && id.text && !is_target)
        return FAIL_TOKEN(file, "should be a class, as a whole number or a name, or a list of 0 "
                                "and 1; any other number needs --task regression");
    if (map->dataset->schema.labels == LABELS_MULTI && !id.text && id.number == -1)
        return STATUS_OK;
    if (map->dataset->schema.labels == LABELS_MULTI)
        return FAIL_TOKEN(file, "should be a list of 0 and 1, as the nodes before it have");
    if (!map->dataset->labels)
        begin_labels(map->dataset, LABELS_SINGLE, 0);
    ((int32_t *)map->dataset->labels)[node] = id_table_add(&map->classes, id);
    if (map->classes.count > DATASET_MAX_CLASSES)
        return FAIL_TOKEN(file, "is a class beyond the limit of 2^20 classes");
    return STATUS_OK;
}

static Status read_flag(const JsonFile *file, int8_t *flag) {
    Id id = file->token.kind == TOKEN_BOOL ? (Id){.number = file->token.text[0] == 't'}
                                           : json_file_id(file);
    if (id.text || id.number < LABEL_UNKNOWN || id.number > 1)
        return FAIL_TOKEN(file, "should be 0 or 1: a node's list has one for each label");
    *flag = (int8_t)(id.number < 0 ? FLAG_MINUS_ONE : id.number);
    return STATUS_OK;
}

static Status read_flags(JsonFile *file, ClassMap *map, Node node, const char *key) {
    Dataset *dataset = map->dataset;
    if (dataset->schema.labels == LABELS_SINGLE)
        return FAIL_TOKEN(file, "begins a list for node '%s', but earlier nodes have a class", key);
    int64_t count = 0;
    TRY(json_file_next(file));
    for (; file->token.kind != TOKEN_ARRAY_END && count <= DATASET_MAX_CLASSES; count++) {
        map->flags = memory_reserve(map->flags, &map->flag_capacity, count + 1, 1);
        TRY(read_flag(file, &map->flags[count]));
        TRY(json_file_next(file));
    }
    if (!dataset->labels && count > 0 && count <= DATASET_MAX_CLASSES)
        begin_labels(dataset, LABELS_MULTI, count);
    if (count == 0 || count != dataset->schema.classes)
        return FAIL_INPUT("%s, line %" PRId64 ": node '%s' has %s labels, but all need the same "
                          "number, %s",
                          file->path, file->token.line, key, text_count(count).text,
                          dataset->labels ? text_count(dataset->schema.classes).text : "1 to 2^20");
    memcpy((int8_t *)dataset->labels + node * count, map->flags, (size_t)count);
    return STATUS_OK;
}

static Status read_labels_of_node(JsonFile *file, void *state) {
    ClassMap *map = state;
    Node node = 0;
    TRY(json_file_node(file, map->keys, &node));
    if (node == DROPPED_NODE)
        return json_file_skip(file);
    if (map->listed[node])
        return FAIL_TOKEN(file, "is listed twice; give each node its labels once");
    map->listed[node] = true;
    ShortText key = table_excerpt(file->token.text);
    TRY(json_file_next(file));
    if (file->token.kind == TOKEN_NULL)
        return STATUS_OK;
    return file->token.kind == TOKEN_ARRAY ? read_flags(file, map, node, key.text)
                                           : read_class(file, map, node);
}

Status class_map_read(const char *path, const NodeKeys *keys, const Import *import) {
    Dataset *dataset = import->dataset;
    ClassMap map = {.keys = keys,
                    .dataset = dataset,
                    .takes_fractions = values_are_wanted(import->options),
                    .listed = NEW_ZEROED(bool, dataset->nodes)};
    Status status = json_file_read(path, "the labels of each node", read_labels_of_node, &map);
    if (status == STATUS_OK && dataset->schema.labels == LABELS_SINGLE)
        labels_number_classes(&map.classes, dataset);
    int64_t unlisted = 0;
    for (int64_t node = 0; node < dataset->nodes; node++)
        unlisted += !map.listed[node];
    if (status == STATUS_OK && unlisted > 0)
        log_notice("%s leaves out %s nodes, which get no label", path, text_count(unlisted).text);
    id_table_free(&map.classes);
    free(map.flags);
    free(map.listed);
    return status;
}
