/* YAJL pushes tokens, so each step of the text is parsed into a queue. */
#include "data/import/streams/json_reader.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "data/import/streams/text_stream.h"

enum { STEP_BYTES = 1 << 16 };

typedef struct {
    TokenKind kind;
    int64_t line;
} Queued;

struct JsonReader {
    char *path;
    TextStream *stream;
    yajl_handle parser;
    bool at_end;
    int depth;
    const char *fault; /* why a callback stopped the parser */

    char step[STEP_BYTES];
    int64_t step_bytes, counted_bytes; /* lines are counted up to the second */
    int64_t line;
    int64_t bytes_since_token;

    StringList texts;
    Queued *queue; /* [texts.count] */
    int64_t queue_capacity, next;
};

static void count_lines(JsonReader *reader, int64_t up_to) {
    for (up_to = min_i64(up_to, reader->step_bytes); reader->counted_bytes < up_to;)
        reader->line += reader->step[reader->counted_bytes++] == '\n';
}

static int push(void *state, TokenKind kind, const void *text, size_t length) {
    JsonReader *reader = state;
    count_lines(reader, (int64_t)yajl_get_bytes_consumed(reader->parser));
    reader->depth += json_token_nesting(kind);
    if (reader->depth > JSON_MAX_DEPTH)
        reader->fault = "is nested more than 64 levels deep";
    if ((kind == TOKEN_KEY || kind == TOKEN_STRING) && memchr(text, '\0', length))
        reader->fault = "has a string with the character U+0000";
    reader->queue = memory_reserve(reader->queue, &reader->queue_capacity, reader->texts.count + 1,
                                   sizeof *reader->queue);
    reader->queue[reader->texts.count] = (Queued){kind, reader->line};
    strings_append(&reader->texts, text, length);
    reader->bytes_since_token = 0;
    return !reader->fault;
}

static int on_null(void *state) {
    return push(state, TOKEN_NULL, "null", 4);
}

static int on_bool(void *state, int value) {
    return push(state, TOKEN_BOOL, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *state, const char *text, size_t length) {
    return push(state, TOKEN_NUMBER, text, length);
}

static int on_string(void *state, const unsigned char *text, size_t length) {
    return push(state, TOKEN_STRING, text, length);
}

static int on_key(void *state, const unsigned char *text, size_t length) {
    return push(state, TOKEN_KEY, text, length);
}

static int on_object(void *state) {
    return push(state, TOKEN_OBJECT, "{", 1);
}

static int on_object_end(void *state) {
    return push(state, TOKEN_OBJECT_END, "}", 1);
}

static int on_array(void *state) {
    return push(state, TOKEN_ARRAY, "[", 1);
}

static int on_array_end(void *state) {
    return push(state, TOKEN_ARRAY_END, "]", 1);
}

static Status fail_syntax(JsonReader *reader) {
    count_lines(reader, (int64_t)yajl_get_bytes_consumed(reader->parser));
    if (reader->fault)
        return FAIL_INPUT("%s, line %" PRId64 " %s; check how it was written", reader->path,
                          reader->line, reader->fault);
    unsigned char *reason = yajl_get_error(reader->parser, 0, NULL, 0);
    REQUIRE(reason);
    error_record("%s, line %" PRId64 " is not valid JSON (%.*s); %s", reader->path, reader->line,
                 (int)strcspn((char *)reason, "\n"), (char *)reason,
                 reader->at_end ? "the file may be cut short, so copy it again"
                                : "write whole objects or lists, with null in the place of NaN");
    yajl_free_error(reader->parser, reason);
    return STATUS_BAD_INPUT;
}

static Status parse_step(JsonReader *reader) {
    reader->texts.count = reader->texts.used_bytes = reader->next = 0;
    count_lines(reader, reader->step_bytes);
    reader->counted_bytes = 0;
    TRY(text_stream_read(reader->stream, reader->step, STEP_BYTES, &reader->step_bytes));
    reader->at_end = reader->step_bytes == 0;
    reader->bytes_since_token += reader->step_bytes;
    if (reader->bytes_since_token > JSON_MAX_TOKEN_BYTES)
        return FAIL_INPUT("%s, line %" PRId64 " has a string or number longer than 16 MiB; look "
                          "for a quote that is never closed",
                          reader->path, reader->line);
    yajl_status result = reader->at_end ? yajl_complete_parse(reader->parser)
                                        : yajl_parse(reader->parser, (unsigned char *)reader->step,
                                                     (size_t)reader->step_bytes);
    return result == yajl_status_ok ? STATUS_OK : fail_syntax(reader);
}

Status json_reader_next(JsonReader *reader, JsonToken *token) {
    *token = (JsonToken){TOKEN_END, "", reader->line};
    while (reader->next == reader->texts.count) {
        if (reader->at_end)
            return STATUS_OK;
        TRY(parse_step(reader));
    }
    Queued queued = reader->queue[reader->next];
    *token = (JsonToken){queued.kind, strings_at(&reader->texts, reader->next++), queued.line};
    return STATUS_OK;
}

Status json_reader_skip(JsonReader *reader, JsonToken first) {
    JsonToken token = first;
    for (int depth = 0;;) {
        depth += json_token_nesting(token.kind);
        if (depth <= 0)
            return STATUS_OK;
        TRY(json_reader_next(reader, &token));
    }
}

Status json_reader_open(const char *path, const char *encoding, JsonForm form,
                        JsonReader **reader) {
    static const yajl_callbacks CALLBACKS = {.yajl_null = on_null,
                                             .yajl_boolean = on_bool,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_array_end};
    *reader = NULL;
    TextStream *stream = NULL;
    TRY(text_stream_open(path, encoding, &stream));
    JsonReader *opened = *reader = NEW_ZEROED(JsonReader, 1);
    opened->path = text_copy(path);
    opened->stream = stream;
    opened->line = 1;
    opened->parser = yajl_alloc(&CALLBACKS, NULL, opened);
    REQUIRE(opened->parser);
    REQUIRE(yajl_config(opened->parser, yajl_allow_multiple_values, form == JSON_MANY_VALUES));
    return STATUS_OK;
}

void json_reader_close(JsonReader *reader) {
    if (!reader)
        return;
    yajl_free(reader->parser);
    text_stream_close(reader->stream);
    strings_free(&reader->texts);
    free(reader->queue);
    free(reader->path);
    free(reader);
}

int64_t json_reader_file_bytes(const JsonReader *reader) {
    return text_stream_file_bytes(reader->stream);
}

int64_t json_reader_file_offset(const JsonReader *reader) {
    return text_stream_file_offset(reader->stream);
}
