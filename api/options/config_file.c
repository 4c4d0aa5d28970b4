#include "api/options/config_file.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { MAX_FILE_BYTES = 1 << 20 };

static const char BLANKS[] = " \t";
static const char BOM[] = "\xef\xbb\xbf";

/* The file's text */

static Status read_bytes(const char *path, char *bytes, size_t *size) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL_INPUT("cannot read %s: %s", path, strerror(errno));
    *size = fread(bytes, 1, MAX_FILE_BYTES + 1, stream);
    int error = ferror(stream) ? errno : 0;
    (void)fclose(stream); /* only read, so nothing can be lost */
    if (error)
        return FAIL_INPUT("cannot read %s: %s", path, strerror(error));
    if (*size > MAX_FILE_BYTES)
        return FAIL_INPUT("%s is larger than 1 MiB; give a text file with one option a line", path);
    return STATUS_OK;
}

/* Replaces *text by its UTF-8 form. Returns false where it is malformed. */
static bool convert_utf16(char **text, size_t *size) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t in_left = *size, out_left = 2 * *size;
    char *converted = NEW_ZEROED(char, (int64_t)out_left + 1), *in = *text, *out = converted;
    bool whole = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    REQUIRE(iconv_close(converter) == 0);
    free(*text);
    *text = converted;
    *size = (size_t)(out - converted);
    return whole;
}

Status config_file_read(const char *path, ConfigFile *file) {
    *file = (ConfigFile){.text = NEW_ZEROED(char, MAX_FILE_BYTES + 1)};
    size_t size = 0;
    TRY(read_bytes(path, file->text, &size));
    bool is_utf16 =
        text_starts_with(file->text, "\xff\xfe") || text_starts_with(file->text, "\xfe\xff");
    if ((is_utf16 && !convert_utf16(&file->text, &size)) || strlen(file->text) != size)
        return FAIL_INPUT("%s is not text in UTF-8; save it in that encoding, with one option a "
                          "line",
                          path);
    file->rest = file->text;
    return STATUS_OK;
}

/* Lines */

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
