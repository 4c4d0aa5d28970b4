/* Stamps of released runs hash this text, so its layout and its escapes never change. */
#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct Json {
    bool indented;
    int depth;
    bool needs_comma;
    char *text;
    int64_t length, capacity;
};

static void append_bytes(Json *json, const char *bytes, int64_t count) {
    json->text = memory_reserve(json->text, &json->capacity, json->length + count + 1, 1);
    memcpy(json->text + json->length, bytes, (size_t)count);
    json->length += count;
    json->text[json->length] = '\0';
}

static void append(Json *json, const char *text) {
    append_bytes(json, text, (int64_t)strlen(text));
}

Json *json_new(bool indented) {
    Json *json = NEW_ZEROED(Json, 1);
    json->indented = indented;
    append(json, "");
    return json;
}

const char *json_text(Json *json) {
    return json->text;
}

void json_free(Json *json) {
    if (json)
        free(json->text);
    free(json);
}

/* A path may hold any bytes, but JSON must be UTF-8: the others become U+FFFD. */
static void append_quoted(Json *json, const char *text) {
    append(json, "\"");
    for (int bytes = 0; *text; text += bytes ? bytes : 1) {
        bytes = text_character_bytes(text);
        const char *special = strchr(JSON_ESCAPED, *text);
        char escape[8] = "";
        if (special && *text != '/')
            snprintf(escape, sizeof escape, "\\%c", JSON_ESCAPES[special - JSON_ESCAPED]);
        else if ((unsigned char)*text < ' ')
            snprintf(escape, sizeof escape, "\\u%04X", (unsigned char)*text);
        if (*escape || bytes == 0)
            append(json, *escape ? escape : "\xef\xbf\xbd");
        else
            append_bytes(json, text, bytes);
    }
    append(json, "\"");
}

static void indent(Json *json) {
    for (int level = 0; json->indented && level < json->depth; level++)
        append(json, "  ");
}

static void begin_value(Json *json, const char *key) {
    if (json->needs_comma)
        append(json, json->indented ? ",\n" : ",");
    indent(json);
    if (key) {
        append_quoted(json, key);
        append(json, json->indented ? ": " : ":");
    }
}

static void end_value(Json *json) {
    json->needs_comma = true;
    if (json->depth == 0)
        append(json, "\n");
}

static void write_plain(Json *json, const char *key, const char *text) {
    begin_value(json, key);
    append(json, text);
    end_value(json);
}

static void open_bracket(Json *json, const char *key, const char *bracket) {
    begin_value(json, key);
    append(json, bracket);
    append(json, json->indented ? "\n" : "");
    json->depth++;
    json->needs_comma = false;
}

static void close_bracket(Json *json, const char *bracket) {
    REQUIRE(json->depth > 0);
    json->depth--;
    append(json, json->indented ? "\n" : "");
    indent(json);
    append(json, bracket);
    end_value(json);
}

void json_begin_object(Json *json, const char *key) {
    open_bracket(json, key, "{");
}

void json_end_object(Json *json) {
    close_bracket(json, "}");
}

void json_begin_array(Json *json, const char *key) {
    open_bracket(json, key, "[");
}

void json_end_array(Json *json) {
    close_bracket(json, "]");
}

void json_string(Json *json, const char *key, const char *value) {
    begin_value(json, key);
    if (value)
        append_quoted(json, value);
    else
        append(json, "null");
    end_value(json);
}

void json_integer(Json *json, const char *key, int64_t value) {
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, value);
    write_plain(json, key, text);
}

void json_number(Json *json, const char *key, double value) {
    /* %g drops trailing zeros, so fewer than 15 digits need no try of their own. */
    char text[32] = "null";
    for (int digits = 15; digits <= 17 && isfinite(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    write_plain(json, key, text);
}

void json_bool(Json *json, const char *key, bool value) {
    write_plain(json, key, value ? "true" : "false");
}

void json_null(Json *json, const char *key) {
    json_string(json, key, NULL);
}
