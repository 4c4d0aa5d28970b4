#include "base/json_tree.h"

#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

yajl_val tree_member(yajl_val object, const char *key) {
    const char *path[] = {key, NULL};
    return YAJL_IS_OBJECT(object) ? yajl_tree_get(object, path, yajl_t_any) : NULL;
}

double tree_number(yajl_val value) {
    return YAJL_IS_DOUBLE(value) ? YAJL_GET_DOUBLE(value) : NAN;
}

int64_t tree_integer(yajl_val value) {
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}

const char *tree_text(yajl_val value) {
    if (YAJL_IS_STRING(value))
        return value->u.string;
    return YAJL_IS_NUMBER(value) ? YAJL_GET_NUMBER(value) : "unknown";
}

size_t tree_child_count(yajl_val value) {
    if (YAJL_IS_OBJECT(value))
        return value->u.object.len;
    return YAJL_IS_ARRAY(value) ? value->u.array.len : 0;
}

yajl_val tree_child(yajl_val value, size_t index) {
    return YAJL_IS_OBJECT(value) ? value->u.object.values[index] : value->u.array.values[index];
}

static bool is_shallow(yajl_val value, int depth) {
    for (size_t i = 0; i < tree_child_count(value); i++)
        if (depth == 0 || !is_shallow(tree_child(value, i), depth - 1))
            return false;
    return true;
}

yajl_val tree_parse_object(const char *text, int64_t size) {
    yajl_val tree = (int64_t)strlen(text) == size ? yajl_tree_parse(text, NULL, 0) : NULL;
    if (YAJL_IS_OBJECT(tree) && is_shallow(tree, MAX_DEPTH))
        return tree;
    yajl_tree_free(tree);
    return NULL;
}
