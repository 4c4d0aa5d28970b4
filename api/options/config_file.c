#include "api/options/config_file.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "data/import/streams/text_stream.h"

enum { MAX_FILE_BYTES = 1 << 20 };

static const char BLANKS[] = " \t";
static const char BOM[] = "\xef\xbb\xbf";

Status config_file_read(const char *path, ConfigFile *file) {
    *file = (ConfigFile){.text = NEW_ZEROED(char, MAX_FILE_BYTES + 2)};
    TextStream *stream = NULL;
    TRY(text_stream_open_once(path, &stream));
    int64_t size = 0;
    Status status = text_stream_read(stream, file->text, MAX_FILE_BYTES + 1, &size);
    text_stream_close(stream);
    if (size > MAX_FILE_BYTES)
        return FAIL_INPUT("%s is larger than 1 MiB; give a text file with one option a line", path);
    if (status != STATUS_OK || (int64_t)strlen(file->text) != size)
        return FAIL_INPUT("%s is not text in UTF-8; save it in that encoding, with one option a "
                          "line",
                          path);
    file->rest = file->text;
    return STATUS_OK;
}

/* Editors and web pages leave no-break spaces, and joined files a BOM on any line. */
static char *cut_line(ConfigFile *file) {
    char *line = file->rest, *end = line + strcspn(line, "\r\n");
    file->rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
    file->line++;
    char *out = line;
    for (const char *in = line + (text_starts_with(line, BOM) ? strlen(BOM) : 0); in < end; in++) {
        bool is_space = text_starts_with(in, "\xc2\xa0");
        in += is_space;
        *out++ = (char)(is_space ? ' ' : *in);
    }
    *out = '\0';
    return line + strspn(line, BLANKS);
}

static bool is_line_end(const char *at) {
    return *at == '\0' || *at == '#';
}

static Status read_quoted(char *at, const char **value) {
    char *close = strchr(at + 1, *at);
    if (!close)
        return FAIL_INPUT("the quote in %s is never closed", at);
    const char *after = close + 1 + strspn(close + 1, BLANKS);
    if (!is_line_end(after))
        return FAIL_INPUT("'%s' follows the closing quote; write one option a line", after);
    *close = '\0';
    *value = at + 1;
    return STATUS_OK;
}

/* As in a shell, a # inside a word starts no comment. */
static Status read_plain(char *at, const char **value) {
    char *end = at;
    for (char *word = at; !is_line_end(word); word = end + strspn(end, BLANKS)) {
        if (text_starts_with(word, "--"))
            return FAIL_INPUT("'%s' is a second option; write one option a line", word);
        end = word + strcspn(word, BLANKS);
    }
    *end = '\0';
    *value = at;
    return STATUS_OK;
}

static Status read_line(ConfigFile *file, char *line) {
    char *name = line + strspn(line, "-"), *end = name;
    while (isalnum((unsigned char)*end) || *end == '-' || *end == '_')
        end++;
    if (!isalpha((unsigned char)*name) || (*end && !strchr(" \t=:#", *end)))
        return FAIL_INPUT("'%.80s' is no option; write 'name = value', or begin a comment with #",
                          line);
    char *at = end + strspn(end, BLANKS);
    bool assigns = *at == '=' || *at == ':';
    at += assigns;
    at += strspn(at, BLANKS);
    file->value = NULL;
    if (*at == '"' || *at == '\'')
        TRY(read_quoted(at, &file->value));
    else if (assigns || !is_line_end(at))
        TRY(read_plain(at, &file->value));

    *end = '\0';
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    file->name = name;
    return STATUS_OK;
}

Status config_file_next(ConfigFile *file) {
    file->name = NULL;
    while (*file->rest) {
        char *line = cut_line(file);
        if (!is_line_end(line))
            return read_line(file, line);
    }
    return STATUS_OK;
}
