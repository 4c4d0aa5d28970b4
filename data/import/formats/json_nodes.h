/* JSON files that say something of each node: GraphSAGE's and GraphSAINT's. */
#ifndef DATA_IMPORT_FORMATS_JSON_NODES_H
#define DATA_IMPORT_FORMATS_JSON_NODES_H

#include "data/id_table.h"
#include "data/import/format.h"
#include "data/import/streams/json_reader.h"

typedef struct {
    const char *path;
    JsonReader *reader;
    JsonToken token; /* the last that was read */
    int64_t tokens;  /* so far */
} JsonFile;

/* Calls `read_entry` at each key of the file's one object, which then reads that key's value.
 * `content` says what the object should hold, for the message where it is none. */
MUST_CHECK Status json_file_read(const char *path, const char *content,
                                 Status (*read_entry)(JsonFile *file, void *state), void *state);
MUST_CHECK Status json_file_next(JsonFile *file);
bool json_file_is_key(const JsonFile *file, const char *key);
/* Reads the next value and ignores it. */
MUST_CHECK Status json_file_skip(JsonFile *file);
/* Reads the next token, and refuses one of another kind as not being `what`. */
MUST_CHECK Status json_file_expect(JsonFile *file, TokenKind kind, const char *what);
/* Reads a list of nodes or links. `read_object` is called at the start of each, and reads the rest.
 */
MUST_CHECK Status json_file_objects(JsonFile *file,
                                    Status (*read_object)(JsonFile *file, void *state),
                                    void *state);
/* The token as a whole number in [0, count), which is `what`. */
MUST_CHECK Status json_file_index(const JsonFile *file, int64_t count, const char *what,
                                  int64_t *index);
/* The token as an id. Keys are always strings, so "7" is 7; but "007" and "7e0" stay text. */
Id json_file_id(const JsonFile *file);

/* Records "PATH, line N: 'TOKEN' " and then the message. */
void json_file_record(const JsonFile *file, const char *format, ...) PRINTF_LIKE(2, 3);
#define FAIL_TOKEN(...) (json_file_record(__VA_ARGS__), STATUS_BAD_INPUT)

enum { DROPPED_NODE = -1 };

/* How keys name nodes. */
typedef struct {
    int64_t nodes;
    const IdTable *ids;  /* NULL where the keys are 0..nodes-1 */
    const Node *node_of; /* [ids->count] or DROPPED_NODE */
} NodeKeys;

/* The node that the current key names, which may be DROPPED_NODE. */
MUST_CHECK Status json_file_node(const JsonFile *file, const NodeKeys *keys, Node *node);

/* Fills the labels from an object that gives each node a class, or a list of 0 and 1. */
MUST_CHECK Status class_map_read(const char *path, const NodeKeys *keys, const Import *import);

#endif
