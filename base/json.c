#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "base/memory.h"
#include "base/text.h"

struct Json {
    yajl_gen generator;
    int depth;
    char *text;
    int64_t length, capacity;
};

static void append(void *context, const char *bytes, size_t count) {
    Json *json = context;
    json->text = memory_reserve(json->text, &json->capacity, json->length + (int64_t)count + 1, 1);
    memcpy(json->text + json->length, bytes, count);
    json->length += (int64_t)count;
    json->text[json->length] = '\0';
}

Json *json_new(bool indented) {
    Json *json = NEW_ZEROED(Json, 1);
    append(json, "", 0);
    json->generator = yajl_gen_alloc(NULL);
    REQUIRE(json->generator);
    REQUIRE(yajl_gen_config(json->generator, yajl_gen_print_callback, append, json));
    REQUIRE(yajl_gen_config(json->generator, yajl_gen_beautify, (int)indented));
    REQUIRE(yajl_gen_config(json->generator, yajl_gen_indent_string, "  "));
    return json;
}

const char *json_text(Json *json) {
    return json->text;
}

void json_free(Json *json) {
    if (!json)
        return;
    yajl_gen_free(json->generator);
    free(json->text);
    free(json);
}

/* A path may hold any bytes, but JSON must be UTF-8: the others become U+FFFD. */
static yajl_gen_status write_string(Json *json, const char *text) {
    static const char REPLACEMENT[] = "\xef\xbf\xbd";
    char *clean = memory_alloc((int64_t)strlen(text), strlen(REPLACEMENT)), *end = clean;
    while (*text) {
        size_t bytes = (size_t)text_character_bytes(text);
        end = bytes ? mempcpy(end, text, bytes) : mempcpy(end, REPLACEMENT, strlen(REPLACEMENT));
        text += bytes ? bytes : 1;
    }
    yajl_gen_status status =
        yajl_gen_string(json->generator, (const unsigned char *)clean, (size_t)(end - clean));
    free(clean);
    return status;
}

static void write_key(Json *json, const char *key) {
    if (key)
        REQUIRE(write_string(json, key) == yajl_gen_status_ok);
}

static void finish_value(Json *json, yajl_gen_status status) {
    REQUIRE(status == yajl_gen_status_ok);
    if (json->depth == 0 && json->text[json->length - 1] != '\n')
        append(json, "\n", 1);
}

void json_begin_object(Json *json, const char *key) {
    write_key(json, key);
    json->depth++;
    REQUIRE(yajl_gen_map_open(json->generator) == yajl_gen_status_ok);
}

void json_end_object(Json *json) {
    json->depth--;
    finish_value(json, yajl_gen_map_close(json->generator));
}

void json_begin_array(Json *json, const char *key) {
    write_key(json, key);
    json->depth++;
    REQUIRE(yajl_gen_array_open(json->generator) == yajl_gen_status_ok);
}

void json_end_array(Json *json) {
    json->depth--;
    finish_value(json, yajl_gen_array_close(json->generator));
}

void json_string(Json *json, const char *key, const char *value) {
    write_key(json, key);
    finish_value(json, value ? write_string(json, value) : yajl_gen_null(json->generator));
}

void json_integer(Json *json, const char *key, int64_t value) {
    write_key(json, key);
    finish_value(json, yajl_gen_integer(json->generator, value));
}

void json_number(Json *json, const char *key, double value) {
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    /* %g drops trailing zeros, so fewer than 15 digits need no try of their own. */
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    write_key(json, key);
    finish_value(json, yajl_gen_number(json->generator, text, strlen(text)));
}

void json_bool(Json *json, const char *key, bool value) {
    write_key(json, key);
    finish_value(json, yajl_gen_bool(json->generator, value));
}

void json_null(Json *json, const char *key) {
    json_string(json, key, NULL);
}
