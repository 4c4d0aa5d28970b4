#include "base/json_tree.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_tree.h>

enum { MAX_DEPTH = 32 };

JsonValue tree_member(JsonValue object, const char *key) {
    const char *path[] = {key, NULL};
    return YAJL_IS_OBJECT(object) ? yajl_tree_get(object, path, yajl_t_any) : NULL;
}

double tree_number(JsonValue value) {
    return YAJL_IS_DOUBLE(value) ? YAJL_GET_DOUBLE(value) : NAN;
}

int64_t tree_integer(JsonValue value) {
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}

const char *tree_text(JsonValue value) {
    if (YAJL_IS_STRING(value))
        return value->u.string;
    return YAJL_IS_NUMBER(value) ? YAJL_GET_NUMBER(value) : "unknown";
}

size_t tree_child_count(JsonValue value) {
    if (YAJL_IS_OBJECT(value))
        return value->u.object.len;
    return YAJL_IS_ARRAY(value) ? value->u.array.len : 0;
}

JsonValue tree_child(JsonValue value, size_t index) {
    return YAJL_IS_OBJECT(value) ? value->u.object.values[index] : value->u.array.values[index];
}

static bool is_shallow(JsonValue value, int depth) {
    for (size_t i = 0; i < tree_child_count(value); i++)
        if (depth == 0 || !is_shallow(tree_child(value, i), depth - 1))
            return false;
    return true;
}

JsonValue tree_parse_object(const char *text, int64_t size) {
    JsonValue tree = (int64_t)strlen(text) == size ? yajl_tree_parse(text, NULL, 0) : NULL;
    if (YAJL_IS_OBJECT(tree) && is_shallow(tree, MAX_DEPTH))
        return tree;
    yajl_tree_free(tree);
    return NULL;
}

void tree_free(JsonValue tree) {
    yajl_tree_free(tree);
}

const char *tree_string(JsonValue value) {
    return YAJL_GET_STRING(value);
}

const char *tree_key(JsonValue object, size_t index) {
    return object->u.object.keys[index];
}

bool tree_is_null(JsonValue value) {
    return YAJL_IS_NULL(value);
}

bool tree_is_true(JsonValue value) {
    return YAJL_IS_TRUE(value);
}

bool tree_is_false(JsonValue value) {
    return YAJL_IS_FALSE(value);
}

bool tree_is_integer(JsonValue value) {
    return YAJL_IS_INTEGER(value);
}

bool tree_is_number(JsonValue value) {
    return YAJL_IS_NUMBER(value);
}

bool tree_is_string(JsonValue value) {
    return YAJL_IS_STRING(value);
}

bool tree_is_array(JsonValue value) {
    return YAJL_IS_ARRAY(value);
}

bool tree_is_object(JsonValue value) {
    return YAJL_IS_OBJECT(value);
}
