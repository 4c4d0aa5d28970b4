/* Reads small JSON texts whole. The accessors accept any value, and NULL, and give a neutral result
 * where the type is wrong. Free a tree with yajl_tree_free. */
#ifndef BASE_JSON_TREE_H
#define BASE_JSON_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <yajl/yajl_tree.h>

/* NULL unless the `size` bytes, which a NUL follows, are one object of modest depth. */
yajl_val tree_parse_object(const char *text, int64_t size);

yajl_val tree_member(yajl_val object, const char *key);
double tree_number(yajl_val value);
int64_t tree_integer(yajl_val value);
/* A string, or a number as it was written. */
const char *tree_text(yajl_val value);
/* Of an object or an array. */
size_t tree_child_count(yajl_val value);
yajl_val tree_child(yajl_val value, size_t index);

#endif
