#include "data/import/formats/ntriples.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/progress.h"
#include "data/import/rows/table.h"
#include "data/import/streams/text_stream.h"

enum { READ_BYTES = 1 << 16, MAX_LINE_BYTES = 64 << 20 };

static const char BLANKS[] = " \t";

/* Each skips a term, and returns NULL where none of its kind starts. */

static char *skip_iri(char *at) {
    if (*at != '<')
        return NULL;
    at += 1 + strcspn(at + 1, "<>");
    return *at == '>' ? at + 1 : NULL;
}

/* A name may hold full stops, but does not end with one. */
static char *skip_blank_node(char *at) {
    if (at[0] != '_' || at[1] != ':')
        return NULL;
    char *end = at + strcspn(at, " \t<\"#");
    while (end[-1] == '.')
        end--;
    return end > at + 2 ? end : NULL;
}

static char *skip_literal(char *at) {
    if (*at != '"')
        return NULL;
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    if (*at++ != '"')
        return NULL;
    if (at[0] == '^' && at[1] == '^')
        return skip_iri(at + 2);
    if (*at != '@')
        return at;
    char *tag = ++at;
    while (isalnum((unsigned char)*at) || *at == '-')
        at++;
    return at > tag ? at : NULL;
}

typedef struct {
    const char *path;
    TripleVisitor *visit;
    void *context;
    int64_t line;
    bool ended_in_cr; /* the line before */
    char *bytes;      /* what was read, but is no whole line yet */
    int64_t used, capacity;
    StringList terms; /* of the current line */
} Parser;

static Status fail_at(const Parser *parser, const char *at, const char *wanted) {
    return FAIL_INPUT("%s, line %" PRId64
                      ": expected %s, but found '%s'; each line of N-Triples is "
                      "a subject, a predicate, an object and a full stop, so convert Turtle or "
                      "RDF/XML first",
                      parser->path, parser->line, wanted, table_excerpt(at).text);
}

static Status parse_line(Parser *parser, char *line, char *line_end) {
    static const char *const WANTED[] = {"<iri> or _:name", "<iri>", "<iri>, _:name or \"text\""};
    enum { SUBJECT, PREDICATE, OBJECT };
    parser->line++;
    *line_end = '\0';
    if (line + strlen(line) != line_end || !text_is_utf8(line, line_end - line))
        return FAIL_INPUT("%s, line %" PRId64 " is not text in UTF-8, as N-Triples are; convert or "
                          "download the file again",
                          parser->path, parser->line);
    char *at = line + strspn(line, BLANKS);
    if (*at == '\0' || *at == '#')
        return STATUS_OK;
    StringList *terms = &parser->terms;
    terms->count = terms->used_bytes = 0;
    for (int place = SUBJECT; place <= OBJECT; place++) {
        char *end = skip_iri(at);
        if (!end && place != PREDICATE)
            end = skip_blank_node(at);
        if (!end && place == OBJECT)
            end = skip_literal(at);
        if (!end)
            return fail_at(parser, at, WANTED[place]);
        strings_append(terms, at, (size_t)(end - at));
        at = end + strspn(end, BLANKS);
    }
    if (*at != '.')
        return fail_at(parser, at, "a full stop");
    at += 1 + strspn(at + 1, BLANKS);
    if (*at != '\0' && *at != '#')
        return fail_at(parser, at, "the end of the line");
    Triple triple = {terms->bytes + terms->starts[SUBJECT], terms->bytes + terms->starts[PREDICATE],
                     terms->bytes + terms->starts[OBJECT], parser->line};
    return parser->visit(parser->context, &triple);
}

/* A line ends in LF, CR LF or CR. The text from `fresh` to `end` is new, and has a NUL after it.
 * Moves *line to the start of the last line, which is not whole yet. */
static Status parse_lines(Parser *parser, char *fresh, char *end, char **line) {
    for (char *stop = fresh; (stop += strcspn(stop, "\r\n")) < end; stop++) {
        if (*stop == '\0')
            continue;
        bool completes_crlf = *stop == '\n' && stop == *line && parser->ended_in_cr;
        parser->ended_in_cr = *stop == '\r';
        if (!completes_crlf)
            TRY(parse_line(parser, *line, stop));
        *line = stop + 1;
    }
    return STATUS_OK;
}

static Status parse_stream(Parser *parser, TextStream *stream) {
    for (int64_t got = READ_BYTES; got == READ_BYTES;) {
        if (parser->used > MAX_LINE_BYTES)
            return FAIL_INPUT("%s, line %" PRId64 " is longer than 64 MiB; put each triple on a "
                              "line of its own, and shorten such a literal",
                              parser->path, parser->line + 1);
        parser->bytes =
            memory_reserve(parser->bytes, &parser->capacity, parser->used + READ_BYTES + 1, 1);
        char *line = parser->bytes, *fresh = line + parser->used;
        TRY(text_stream_read(stream, fresh, READ_BYTES, &got));
        char *end = fresh + got;
        *end = '\0';
        TRY(parse_lines(parser, fresh, end, &line));
        parser->used = end - line;
        if (line > parser->bytes)
            memmove(parser->bytes, line, (size_t)parser->used);
        progress_update(text_stream_file_offset(stream), NULL);
    }
    return parse_line(parser, parser->bytes, parser->bytes + parser->used);
}

Status ntriples_read(const char *path, TripleVisitor *visit, void *context) {
    TextStream *stream = NULL;
    TRY(text_stream_open(path, NULL, &stream));
    Parser parser = {.path = path, .visit = visit, .context = context};
    progress_begin("Reading triples", text_stream_file_bytes(stream));
    Status status = parse_stream(&parser, stream);
    progress_end();
    text_stream_close(stream);
    free(parser.bytes);
    strings_free(&parser.terms);
    return status;
}
