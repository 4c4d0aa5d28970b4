/* Reads small JSON texts whole. The accessors accept any value, and NULL, and give a neutral result
 * where the type is wrong. Free a tree with tree_free. */
#ifndef BASE_JSON_TREE_H
#define BASE_JSON_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct json_object *JsonValue;

/* NULL unless the `size` bytes, which a NUL follows, are one object of modest depth. */
JsonValue tree_parse_object(const char *text, int64_t size);
void tree_free(JsonValue tree);
/* The same value, with one more owner who frees it. */
JsonValue tree_share(JsonValue tree);

bool tree_is_null(JsonValue value);
bool tree_is_true(JsonValue value);
bool tree_is_false(JsonValue value);
bool tree_is_integer(JsonValue value);
bool tree_is_number(JsonValue value);
bool tree_is_string(JsonValue value);
bool tree_is_array(JsonValue value);
bool tree_is_object(JsonValue value);

JsonValue tree_member(JsonValue object, const char *key);
double tree_number(JsonValue value);
int64_t tree_integer(JsonValue value);
/* A string, or a number as it was written. */
const char *tree_text(JsonValue value);
/* NULL for anything but a string. */
const char *tree_string(JsonValue value);
/* Of an object. */
const char *tree_key(JsonValue object, size_t index);
/* Of an object or an array. */
size_t tree_child_count(JsonValue value);
JsonValue tree_child(JsonValue value, size_t index);

#endif
