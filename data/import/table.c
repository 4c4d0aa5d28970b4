#include "data/import/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/sniff.h"

enum {
    FIRST_READ_BYTES = 1 << 12, /* after a jump; reads then double */
    LAST_READ_BYTES = 1 << 18,
    MAX_ROW_BYTES = 1 << 26,
    DELIMITER_SAMPLE_ROWS = 50,
    COLUMN_SAMPLE_ROWS = 300,
    NO_DELIMITER = '\n', /* a table of one column */
};

struct TableScanner {
    int descriptor;
    char delimiter;
    bool ends_run[256]; /* the bytes that a plain run of a cell stops at */
    TablePlace start;   /* after the BOM */
    TablePlace after_first_row;

    char *buffer; /* [capacity], with a NUL at `end` */
    int64_t capacity, at, end;
    int64_t buffer_offset; /* in the file */
    int64_t read_bytes;
    bool at_file_end;
    int64_t line; /* at `at` */

    char *text; /* [capacity] the cells of the current record */
    int64_t cell_count, cell_capacity;
    int64_t comment_line; /* the last one met */
};

/* Records */

typedef struct {
    const char *at, *end;
    char *out;
    int64_t line_breaks;
    bool has_quotes, beyond_ascii;
    const char *fault;
} Cursor;

static bool is_line_end(const Cursor *cursor) {
    return *cursor->at == '\n' || *cursor->at == '\r' || cursor->at == cursor->end;
}

static bool is_blank(char letter, char delimiter) {
    return letter == ' ' || (letter == '\t' && delimiter != '\t');
}

static void skip_blanks(Cursor *cursor, char delimiter) {
    while (is_blank(*cursor->at, delimiter))
        cursor->at++;
}

/* Copies a byte that is not plain ASCII text. */
static void copy_unusual(Cursor *cursor) {
    unsigned char byte = (unsigned char)*cursor->at++;
    cursor->beyond_ascii |= byte >= 0x80;
    if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')
        cursor->fault = "has a control character, so this is no text table; save it as CSV";
    *cursor->out++ = (char)byte;
}

static void copy_quoted(Cursor *cursor) {
    cursor->has_quotes = true;
    for (cursor->at++; cursor->at < cursor->end; copy_unusual(cursor)) {
        if (*cursor->at == '"' && *++cursor->at != '"')
            return;
        cursor->line_breaks += *cursor->at == '\n';
    }
    cursor->fault = "opens a quote that is never closed";
}

static void copy_plain(Cursor *cursor, const TableScanner *scanner) {
    char delimiter = scanner->delimiter;
    for (;;) {
        const char *at = cursor->at;
        char *out = cursor->out;
        while (!scanner->ends_run[(unsigned char)*at])
            *out++ = *at++;
        cursor->at = at;
        cursor->out = out;
        if (*at == delimiter || is_line_end(cursor) || (delimiter == ' ' && *at == '\t'))
            return;
        copy_unusual(cursor);
    }
}

/* Copies a cell, and tells whether another follows it. */
static bool copy_cell(Cursor *cursor, const TableScanner *scanner) {
    char delimiter = scanner->delimiter;
    const char *cell = cursor->out;
    skip_blanks(cursor, delimiter);
    if (*cursor->at == '"')
        copy_quoted(cursor);
    else
        copy_plain(cursor, scanner);
    while (cursor->out > cell && is_blank(cursor->out[-1], delimiter))
        cursor->out--;
    *cursor->out++ = '\0';

    const char *after_cell = cursor->at;
    skip_blanks(cursor, delimiter);
    if (is_line_end(cursor))
        return false;
    if (delimiter == ' ' && cursor->at > after_cell)
        return true;
    if (*cursor->at == delimiter) {
        cursor->at++;
        return true;
    }
    cursor->fault = "has text after a closing quote; write a quote inside quotes as \"\"";
    return false;
}

static bool is_utf8(const char *text, const char *end) {
    const unsigned char *at = (const unsigned char *)text;
    while (at < (const unsigned char *)end) {
        unsigned lead = *at++;
        if (lead < 0x80)
            continue;
        /* The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF. */
        unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
        unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
        if (lead < 0xc2 || lead > 0xf4 || *at < low || *at > high)
            return false;
        for (int rest = 1 + (lead >= 0xe0) + (lead >= 0xf0); rest > 0; rest--)
            if ((*at++ & 0xc0) != 0x80)
                return false;
    }
    return true;
}

static bool is_comment(const Cursor *cursor) {
    const char *at = cursor->at;
    return at[0] == '#' && (at[1] == ' ' || at[1] == '\n' || at[1] == '\r');
}

/* Splits the record at the scanner's position, as far as the buffer goes. A comment has no cells.
 */
static Cursor split_record(Table *table) {
    TableScanner *scanner = table->scanner;
    Cursor cursor = {.at = scanner->buffer + scanner->at,
                     .end = scanner->buffer + scanner->end,
                     .out = scanner->text};
    scanner->cell_count = 0;
    if (is_comment(&cursor)) {
        scanner->comment_line = scanner->line;
        while (!is_line_end(&cursor))
            cursor.at++;
        return cursor;
    }
    do {
        if (scanner->cell_count == scanner->cell_capacity)
            table->cells = memory_reserve(table->cells, &scanner->cell_capacity,
                                          scanner->cell_count + 1, sizeof(char *));
        table->cells[scanner->cell_count++] = cursor.out;
    } while (copy_cell(&cursor, scanner));
    return cursor;
}

static Status fail_line(const Table *table, const char *fault) {
    return FAIL_INPUT("%s, line %" PRId64 " %s", table->path, table->place.line, fault);
}

/* Keeps what is unread, and at least doubles it. */
static Status refill(Table *table) {
    TableScanner *scanner = table->scanner;
    int64_t kept = scanner->end - scanner->at;
    if (kept >= MAX_ROW_BYTES)
        return fail_line(table, "is longer than 64 MiB; look for a quote that is never closed");
    memmove(scanner->buffer, scanner->buffer + scanner->at, (size_t)kept);
    scanner->buffer_offset += scanner->at;
    scanner->at = 0;
    scanner->end = kept;
    int64_t wanted = max_i64(scanner->read_bytes, kept);
    if (kept + wanted + 1 > scanner->capacity) {
        scanner->capacity = kept + wanted + 1;
        scanner->buffer = memory_resize(scanner->buffer, scanner->capacity, 1);
        scanner->text = memory_resize(scanner->text, scanner->capacity, 1);
    }
    ssize_t got = 0;
    do {
        got = pread(scanner->descriptor, scanner->buffer + kept, (size_t)wanted,
                    scanner->buffer_offset + kept);
    } while (got < 0 && errno == EINTR);
    scanner->end += max_i64(got, 0);
    scanner->buffer[scanner->end] = '\0';
    if (got < 0)
        return FAIL_INPUT("cannot read %s: %s", table->path, strerror(errno));
    scanner->at_file_end = got == 0;
    scanner->read_bytes = min_i64(2 * scanner->read_bytes, LAST_READ_BYTES);
    return STATUS_OK;
}

/* Reads a record of any kind and width. Returns false at the end or on a fault. */
static bool next_record(Table *table) {
    TableScanner *scanner = table->scanner;
    table->place = (TablePlace){scanner->buffer_offset + scanner->at, scanner->line};
    table->status = STATUS_OK;
    Cursor cursor = split_record(table);
    /* The byte after the line's end must be there too, to tell CR from CRLF. */
    while (cursor.at + 1 >= cursor.end && !scanner->at_file_end) {
        table->status = refill(table);
        if (table->status != STATUS_OK)
            return false;
        cursor = split_record(table);
    }
    if (scanner->at == scanner->end)
        return false;
    if (!cursor.fault && cursor.beyond_ascii && !is_utf8(scanner->text, cursor.out))
        cursor.fault = "is not in UTF-8; save the file in that encoding";
    if (cursor.fault) {
        table->status = fail_line(table, cursor.fault);
        return false;
    }
    if (cursor.at < cursor.end)
        cursor.at += cursor.at[0] == '\r' && cursor.at[1] == '\n' ? 2 : 1;
    scanner->at = cursor.at - scanner->buffer;
    scanner->line += cursor.line_breaks + 1;
    table->is_empty = cursor.out - scanner->text == scanner->cell_count;
    table->is_blank_line = table->is_empty && scanner->cell_count <= 1 && !cursor.has_quotes;
    return true;
}

static bool next_filled_record(Table *table) {
    while (next_record(table))
        if (!table->is_empty)
            return true;
    return false;
}

/* Rows */

void table_seek(Table *table, TablePlace place) {
    TableScanner *scanner = table->scanner;
    scanner->line = place.line;
    scanner->at = place.offset - scanner->buffer_offset;
    if (scanner->at >= 0 && scanner->at <= scanner->end)
        return;
    scanner->buffer_offset = place.offset;
    scanner->at = scanner->end = 0;
    scanner->buffer[0] = '\0';
    scanner->at_file_end = false;
    scanner->read_bytes = FIRST_READ_BYTES;
}

void table_rewind(Table *table) {
    table_seek(table, table->has_header ? table->scanner->after_first_row : table->scanner->start);
}

bool table_next(Table *table) {
    while (next_record(table)) {
        int64_t count = table->scanner->cell_count;
        while (count > table->columns && table->cells[count - 1][0] == '\0')
            count--;
        if (table->is_empty && !(table->keep_empty_rows && count == table->columns))
            continue;
        if (count == table->columns)
            return true;
        table->status = FAIL_INPUT(
            "%s, line %" PRId64 " has %" PRId64 " %s, but line %" PRId64 " has %" PRId32 "; every "
            "row needs the same number, so remove titles and notes, and quote cells that hold the "
            "delimiter",
            table->path, table->place.line, count, count == 1 ? "cell" : "cells", table->first_line,
            table->columns);
        break;
    }
    return false;
}

/* Opening */

static void set_delimiter(Table *table, char delimiter) {
    TableScanner *scanner = table->scanner;
    scanner->delimiter = delimiter;
    for (int byte = 0; byte < COUNT_OF(scanner->ends_run); byte++)
        scanner->ends_run[byte] = byte < ' ' || byte >= 0x80 || byte == delimiter;
    table_seek(table, scanner->start);
}

typedef enum { FIT_NONE, FIT_RAGGED, FIT_EVEN } Fit;

/* How well a delimiter divides the first rows. */
static Fit try_delimiter(Table *table, char delimiter) {
    set_delimiter(table, delimiter);
    int64_t first_count = 0;
    int rows = 0;
    int divided = 0;
    bool even = true;
    for (; rows < DELIMITER_SAMPLE_ROWS && next_filled_record(table); rows++) {
        int64_t count = table->scanner->cell_count;
        const char *first = table->cells[0];
        if (count > 1 && is_blank(delimiter, NO_DELIMITER) &&
            (text_ends_with(first, ",") || text_ends_with(first, ";")))
            return FIT_NONE; /* this is only padding after the real delimiter */
        first_count = rows == 0 ? count : first_count;
        even &= count == first_count;
        /* Names have spaces too, so ragged rows of words are one column. */
        divided += count > 1 && (delimiter != ' ' || cell_kind(first) != CELL_TEXT);
    }
    if (even && first_count > 1)
        return FIT_EVEN;
    return 2 * divided > rows || (first_count > 1 && delimiter != ' ') ? FIT_RAGGED : FIT_NONE;
}

/* A ragged fit is chosen too, so that reading names the row at fault. */
static void choose_delimiter(Table *table) {
    char chosen = NO_DELIMITER;
    Fit best = FIT_NONE;
    for (const char *candidate = "\t;, "; *candidate && best != FIT_EVEN; candidate++) {
        Fit fit = try_delimiter(table, *candidate);
        if (fit > best && !(*candidate == ' ' && best == FIT_RAGGED && chosen != '\t')) {
            best = fit;
            chosen = *candidate;
        }
    }
    set_delimiter(table, chosen);
}

/* Skips a BOM, and the line "sep=;" that some programs write for spreadsheets. */
static Status find_start(Table *table) {
    TableScanner *scanner = table->scanner;
    TRY(refill(table));
    const char *at = scanner->buffer;
    at += strncmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (strncmp(at, "sep=", 4) == 0 && strcspn(at, "\r\n") == 5)
        at += 5;
    scanner->start = (TablePlace){at - scanner->buffer, 1};
    return STATUS_OK;
}

static Status take_sample(Table *table) {
    TableScanner *scanner = table->scanner;
    scanner->comment_line = 0;
    if (!next_filled_record(table))
        return table->status;
    if (scanner->comment_line > 0)
        log_notice("%s: line %" PRId64 " is a comment, and was not read as a header", table->path,
                   scanner->comment_line);
    table->columns = (int32_t)scanner->cell_count;
    table->first_line = table->place.line;
    scanner->after_first_row = (TablePlace){scanner->buffer_offset + scanner->at, scanner->line};
    for (int32_t column = 0; column < table->columns; column++)
        strings_append(&table->first_row, table->cells[column], strlen(table->cells[column]));

    table->samples = NEW_ZEROED(ColumnSample, table->columns);
    int32_t used = table->columns;
    while (*strings_at(&table->first_row, used - 1) == '\0')
        used--;
    for (; table->sampled_rows < COLUMN_SAMPLE_ROWS && table_next(table); table->sampled_rows++) {
        for (int32_t column = 0; column < table->columns; column++) {
            table->samples[column].kinds[cell_kind(table->cells[column])]++;
            used = column >= used && table->cells[column][0] != '\0' ? column + 1 : used;
        }
    }
    table->columns = used;
    return table->status;
}

static Status start_reading(Table *table) {
    table->scanner->descriptor = open(table->path, O_RDONLY | O_CLOEXEC);
    if (table->scanner->descriptor >= 0)
        table->file_bytes = lseek(table->scanner->descriptor, 0, SEEK_END);
    if (table->scanner->descriptor < 0 || table->file_bytes < 0)
        return FAIL_INPUT("cannot read %s: %s", table->path, strerror(errno));
    TRY(find_start(table));
    choose_delimiter(table);
    return take_sample(table);
}

Status table_open(const char *path, Table **table) {
    *table = NULL;
    Sniffed file = sniff_file(path);
    if (file.kind != FILE_TEXT && file.kind != FILE_EMPTY)
        return FAIL_INPUT("cannot read %s as a table: it is %s; %s", path, file.description,
                          file.remedy);
    Table *opened = NEW_ZEROED(Table, 1);
    opened->path = text_copy(path);
    opened->scanner = NEW_ZEROED(TableScanner, 1);
    opened->scanner->buffer = NEW_ZEROED(char, 1);
    opened->scanner->read_bytes = FIRST_READ_BYTES;
    Status status = start_reading(opened);
    if (status == STATUS_OK)
        *table = opened;
    else
        table_close(opened);
    return status;
}

void table_close(Table *table) {
    if (!table)
        return;
    if (table->scanner->descriptor >= 0)
        (void)close(table->scanner->descriptor); /* only read, so nothing can be lost */
    free(table->scanner->buffer);
    free(table->scanner->text);
    free(table->scanner);
    strings_free(&table->first_row);
    free(table->samples);
    free(table->cells);
    free(table->path);
    free(table);
}

bool table_is_same_file(const Table *table, const Table *other) {
    struct stat one;
    struct stat two;
    return other && stat(table->path, &one) == 0 && stat(other->path, &two) == 0 &&
           one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

/* Messages */

ShortText table_excerpt(const char *cell) {
    ShortText excerpt = {{0}};
    size_t length = strnlen(cell, sizeof excerpt.text);
    bool cut = length == sizeof excerpt.text;
    if (cut) {
        length -= sizeof "...";
        while (length > 0 && (cell[length] & 0xc0) == 0x80)
            length--;
        memcpy(excerpt.text + length, "...", sizeof "...");
    }
    for (size_t i = 0; i < length; i++)
        excerpt.text[i] = (char)((unsigned char)cell[i] < ' ' ? ' ' : cell[i]);
    return excerpt;
}

void table_record_cell(const Table *table, int32_t column, const char *format, ...) {
    char complaint[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(complaint, sizeof complaint, format, arguments) >= 0);
    va_end(arguments);
    const char *name = table->has_header ? strings_at(&table->first_row, column) : "";
    error_record("%s, line %" PRId64 ", column %" PRId32 "%s%s%s: '%s' %s", table->path,
                 table->place.line, column + 1, *name ? " (" : "", table_excerpt(name).text,
                 *name ? ")" : "", table_excerpt(table->cells[column]).text, complaint);
}
