/* Writes JSON into memory. Each value takes its key, which is NULL in an array and at the top. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* The characters that a string may write with a backslash, and the letter for each. */
#define JSON_ESCAPED "\"\\/\b\f\n\r\t"
#define JSON_ESCAPES "\"\\/bfnrt"

typedef struct Json Json;

Json *json_new(bool indented);
/* The text so far, owned by the writer. A complete value ends in a newline. */
const char *json_text(Json *json);
void json_free(Json *json);

void json_begin_object(Json *json, const char *key);
void json_end_object(Json *json);
void json_begin_array(Json *json, const char *key);
void json_end_array(Json *json);
void json_string(Json *json, const char *key, const char *value); /* NULL gives null */
void json_integer(Json *json, const char *key, int64_t value);
/* The shortest text that reads back the same; null where the value is not finite. */
void json_number(Json *json, const char *key, double value);
void json_bool(Json *json, const char *key, bool value);
void json_null(Json *json, const char *key);

#endif
