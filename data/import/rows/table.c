#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/csv.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/layouts/exports.h"
#include "data/import/layouts/graph_keys.h"
#include "data/import/rows/cell_list.h"
#include "data/import/rows/columns.h"
#include "data/import/rows/table_private.h"
#include "data/import/streams/memory_inputs.h"

enum { SAMPLE_ROWS = 300, SAMPLE_CELLS = 1 << 20 };

/* Rows */

static bool next_from_source(Table *table) {
    TableScanner *scanner = table->scanner;
    StringList *cells = &scanner->source_cells;
    const RowSource *source = &scanner->source;
    table->status = scanner->must_restart ? source->restart(source->state) : STATUS_OK;
    int skipped = scanner->must_restart && table->has_header;
    scanner->must_restart = false;
    for (; table->status == STATUS_OK && skipped >= 0; skipped--) {
        cells->count = cells->used_bytes = 0;
        table->status = source->next(source->state, cells, &table->line);
    }
    scanner->cell_count = cells->count;
    if (source->part) {
        scanner->part = *source->part;
        table->part = strings_at(&scanner->parts.paths, scanner->part);
    }
    table->cells =
        memory_reserve(table->cells, &scanner->cell_capacity, cells->count, sizeof(char *));
    for (int64_t i = 0; i < cells->count; i++)
        table->cells[i] = cells->bytes + cells->starts[i];
    return table->status == STATUS_OK && cells->count > 0;
}

static bool next_record(Table *table) {
    if (table->kind != TABLE_TEXT)
        return next_from_source(table);
    while (!records_next(table))
        if (table->columns == 0 || !parts_next(table))
            return false;
    return true;
}

void table_rewind(Table *table) {
    table_rewind_columns(table, NULL, 0);
}

void table_rewind_columns(Table *table, const int32_t *columns, int64_t count) {
    TableScanner *scanner = table->scanner;
    table->empty_rows = 0;
    if (table->kind == TABLE_TYPED) {
        typed_rows_rewind(table, columns, count);
    } else if (table->kind == TABLE_TEXT) {
        parts_rewind(table);
        records_seek(table, table->has_header ? scanner->after_first_row : scanner->start);
    } else {
        scanner->must_restart = true;
    }
}

static Status fail_ragged(const Table *table, int64_t count) {
    const TableScanner *scanner = table->scanner;
    int32_t stored = table->columns - (int32_t)scanner->parts.keys.count;
    if (scanner->part > 0)
        return FAIL_INPUT("%s, line %" PRId64 " has %" PRId64
                          " %s, but the rows of %s have %" PRId32
                          "; keep only the parts of one table in a folder",
                          table->part, table->line, count, count == 1 ? "cell" : "cells",
                          strings_at(&scanner->parts.paths, 0), stored);
    const char *remedy = table->kind == TABLE_TEXT
                             ? "remove notes and totals, and quote cells that hold the delimiter"
                             : "key lists of several lengths by their node";
    return FAIL_INPUT("%s, line %" PRId64 " has %" PRId64 " %s, but line %" PRId64 " has %" PRId32
                      "; every row needs the same number, so %s",
                      table->part, table->line, count, count == 1 ? "cell" : "cells",
                      table->first_line, stored, remedy);
}

bool table_next(Table *table) {
    TableScanner *scanner = table->scanner;
    if (table->kind == TABLE_TYPED)
        return typed_rows_next(table);
    while (scanner->rows_left != 0 && next_record(table)) {
        int64_t count = scanner->cell_count, stored = table->columns - scanner->parts.keys.count;
        while (count > stored && table->cells[count - 1][0] == '\0')
            count--;
        bool fits = count == stored;
        if (fits && table->database.is_apoc && !export_take_row(table))
            continue;
        if (fits && (!table->is_empty || table->keep_empty_rows)) {
            if (parts_need_arranging(scanner))
                parts_arrange_cells(table, count);
            scanner->rows_left -= scanner->rows_left > 0;
            for (int64_t i = 0; scanner->has_guards && i < count; i++)
                table->cells[i] += csv_is_guarded(table->cells[i]);
            return true;
        }
        table->empty_rows += fits;
        if (!table->is_empty && !(scanner->marks_comments && layout_is_marked(table->cells[0]))) {
            table->status = fail_ragged(table, count);
            break;
        }
    }
    return false;
}

Status table_go_to_row(Table *table, int64_t row) {
    table->scanner->rows_left = -1;
    table_rewind(table);
    if (table->kind == TABLE_TYPED && row >= 0) {
        TRY(typed_rows_skip(table, row));
        row = 0;
    }
    for (; row >= 0; row--) {
        if (table_next(table))
            continue;
        TRY(table->status);
        return FAIL_INPUT("%s changed while it was being read; try again", table->path);
    }
    return STATUS_OK;
}

int64_t table_progress(const Table *table) {
    const TableScanner *scanner = table->scanner;
    if (table->kind == TABLE_TYPED)
        return min_i64(scanner->typed.batch.rows_before + scanner->typed.at,
                       table_progress_total(table));
    if (scanner->parts.paths.count > 1)
        return scanner->part;
    return scanner->stream ? text_stream_file_offset(scanner->stream)
                           : scanner->source.progress(scanner->source.state);
}

int64_t table_progress_total(const Table *table) {
    const TableScanner *scanner = table->scanner;
    if (table->kind == TABLE_TYPED)
        return arrow_reader_header(scanner->typed.reader)->rows;
    if (scanner->parts.paths.count > 1)
        return scanner->parts.paths.count;
    return scanner->stream ? text_stream_file_bytes(scanner->stream)
                           : scanner->source.progress_total;
}

/* Cells */

static bool is_declared_text(const Table *table, int32_t column) {
    ValueKind kind = table_type(table, column).kind;
    return kind != VALUE_UNTYPED && !value_is_number(kind);
}

CellKind table_cell_kind(const Table *table, int32_t column, const char *text) {
    return *text != '\0' && is_declared_text(table, column) ? CELL_TEXT : cell_kind(text);
}

bool table_cell_id(const Table *table, int32_t column, const char *text, Id *id) {
    if (!is_declared_text(table, column))
        return cell_id(text, id);
    const char *end = text + (text[0] == '-' && text[1] != '0');
    while (*end >= '0' && *end <= '9')
        end++;
    if (*end != '\0' || !cell_id(text, id))
        *id = (Id){.text = text};
    return true;
}

/* Numbers. 1.234 and 1,234 have two readings, so the other numbers of the table decide. */

static bool doubts_points(const TableScanner *scanner) {
    return !scanner->has_points && (scanner->has_commas || scanner->delimiter == ';');
}

bool table_number(const Table *table, const char *text, double *value) {
    const TableScanner *scanner = table->scanner;
    if (table->kind == TABLE_TYPED)
        return cell_number(text, value);
    if (scanner->decimal != DECIMAL_AUTO)
        return cell_local_number(text, scanner->decimal == DECIMAL_COMMA ? ',' : '.', value);
    if (cell_number(text, value))
        return !(doubts_points(scanner) && cell_may_be_thousands(text, '.'));
    return !scanner->has_points && (scanner->has_commas || !cell_may_be_thousands(text, ',')) &&
           strchr(text, ',') && cell_local_number(text, ',', value);
}

DecimalMark table_shown_decimal(const Table *table) {
    const TableScanner *scanner = table->scanner;
    if (scanner->has_commas == scanner->has_points)
        return DECIMAL_AUTO;
    return scanner->has_commas         ? DECIMAL_COMMA
           : scanner->delimiter == ';' ? DECIMAL_POINT
                                       : DECIMAL_AUTO;
}

bool table_has_plain_points(const Table *table) {
    const TableScanner *scanner = table->scanner;
    return scanner->decimal == DECIMAL_POINT ||
           (scanner->decimal == DECIMAL_AUTO && !doubts_points(scanner));
}

bool table_float(const Table *table, const char *text, float *value) {
    if (table_has_plain_points(table) && cell_float(text, value))
        return true;
    double wide = 0;
    bool is_number = table_number(table, text, &wide);
    *value = (float)wide;
    return is_number;
}

const char *table_number_doubt(const Table *table, const char *text) {
    double value = 0;
    bool with_point = cell_local_number(text, '.', &value);
    bool with_comma = cell_local_number(text, ',', &value);
    if (table->kind == TABLE_TYPED || (!with_point && !with_comma))
        return NULL;
    if (table->scanner->decimal != DECIMAL_AUTO)
        return "does not fit --decimal; write all numbers with the same decimal mark";
    if (with_point && with_comma)
        return "may have a thousands separator; name the decimal mark with --decimal point or "
               "--decimal comma";
    return with_point ? "has thousands separators; confirm them with --decimal point"
                      : "has a decimal comma or thousands separators, unlike other numbers of the "
                        "file; write all alike, or give --decimal comma";
}

/* Opening */

static bool is_list(const char *cell, CellList *items) {
    if (cell_is_bracketed(cell))
        return true;
    cell_list_split(items, cell);
    double value = 0;
    for (int64_t i = 0; i < items->count; i++)
        if (!cell_number(items->items[i], &value))
            return false;
    return items->count > 1 && !cell_local_number(cell, '.', &value) &&
           !cell_local_number(cell, ',', &value);
}

static CellKind sample_cell(Table *table, int32_t column, const char *cell, CellList *items) {
    TableScanner *scanner = table->scanner;
    CellKind kind = table_cell_kind(table, column, cell);
    if (table->kind == TABLE_TYPED)
        table->samples[column].lists += table->types[column].is_list;
    else if (kind == CELL_TEXT)
        table->samples[column].lists += is_list(cell, items);
    else if (strchr(cell, ','))
        scanner->has_commas |= !cell_may_be_thousands(cell, ',');
    else if (strchr(cell, '.'))
        scanner->has_points |= !cell_may_be_thousands(cell, '.');
    return kind;
}

static void sample_row(Table *table, CellList *items) {
    for (int32_t column = 0; column < table->columns; column++) {
        const char *cell = table->cells[column];
        ColumnSample *sample = &table->samples[column];
        CellKind kind = sample_cell(table, column, cell, items);
        double flag = 0;
        Split split = SPLIT_NONE;
        sample->kinds[kind]++;
        sample->ones += kind == CELL_FLAG && cell_number(cell, &flag) && flag == 1;
        if (kind == CELL_TEXT && cell_split(cell, &split))
            sample->splits[split]++;
        sample->repeats += strcmp(cell, strings_at(&table->first_row, column)) == 0;
        if (kind == CELL_TEXT || !columns_is_number(cell))
            continue;
        int64_t lead = strtoll(cell, NULL, 10) - table->sampled_rows;
        sample->digits_only++;
        sample->counting += lead >= 0 && lead <= 2;
    }
}

static bool names_predictions(const Table *table) {
    if (columns_find(table, (const char *const[]){"node", NULL}) == NO_COLUMN)
        return false;
    int32_t targets = 0;
    for (int64_t column = 0; column < table->first_row.count; column++)
        targets += text_starts_with(strings_at(&table->first_row, column), "prediction_");
    return targets > 1 ||
           columns_find(table, (const char *const[]){"prediction", NULL}) != NO_COLUMN;
}

static int64_t rows_to_sample(const Table *table) {
    return min_i64(SAMPLE_ROWS, 4 + SAMPLE_CELLS / table->columns);
}

static Status take_typed_sample(Table *table) {
    table->samples = NEW_ZEROED(ColumnSample, table->columns);
    table->is_predictions = names_predictions(table);
    export_read_header(table);
    table->scanner->typed.is_sample = true;
    for (; table->columns > 0 && table->sampled_rows < rows_to_sample(table) && table_next(table);
         table->sampled_rows++)
        sample_row(table, NULL);
    table->scanner->typed.is_sample = false;
    table_rewind(table);
    return table->status;
}

static Status take_sample(Table *table, bool lacks_corner) {
    TableScanner *scanner = table->scanner;
    do {
        if (!next_record(table))
            return table->status;
    } while (table->is_empty);
    if (scanner->cell_count > 2 * (int64_t)DATASET_MAX_FEATURES)
        return FAIL_INPUT("%s has more than 2^25 columns; give a row per node or edge",
                          table->path);
    const StringList *keys = &scanner->parts.keys;
    int32_t stored = (int32_t)scanner->cell_count + lacks_corner;
    table->columns = stored + (int32_t)keys->count;
    table->first_line = table->line;
    scanner->after_first_row = records_place(table);
    table->samples = NEW_ZEROED(ColumnSample, table->columns);
    CellList items = {0};
    int32_t used = 1;
    for (int32_t column = 0; column < table->columns; column++) {
        const char *cell = column < lacks_corner ? ""
                           : column < stored     ? table->cells[column - lacks_corner]
                                                 : strings_at(keys, column - stored);
        strings_append(&table->first_row, cell, strlen(cell));
        sample_cell(table, column, cell, &items);
        used = *cell != '\0' ? column + 1 : used;
    }
    table->is_predictions = scanner->has_guards = names_predictions(table);
    export_read_header(table);

    int64_t rows = rows_to_sample(table);
    for (; table->sampled_rows < rows && table_next(table); table->sampled_rows++) {
        sample_row(table, &items);
        for (int32_t column = used; column < table->columns; column++)
            used = *table->cells[column] != '\0' ? column + 1 : used;
    }
    cell_list_free(&items);
    if (table->kind == TABLE_TEXT && keys->count == 0)
        table->columns = used;
    return table->status;
}

static const GivenTable *find_given(const char *path, const ImportOptions *options) {
    for (const GivenTable *given = options ? options->given_tables : NULL; given && given->name;
         given++)
        if (strcmp(given->name, path) == 0)
            return given;
    return NULL;
}

typedef enum { OPEN_ROWS, OPEN_TRANSPOSED, OPEN_EDGES, OPEN_LINES } Opening;

static Status start_reading(Table *table, FileKind kind, const ImportOptions *options,
                            Opening opening) {
    TableScanner *scanner = table->scanner;
    const char *encoding = options ? options->encoding : NULL;
    bool lacks_corner = false;
    scanner->rows_left = -1;
    table->part = strings_at(&scanner->parts.paths, 0);
    table->is_grouped = scanner->parts.keys.count > 0 && scanner->parts.paths.count > 1;
    if (kind == FILE_TYPED) {
        table->kind = TABLE_TYPED;
        TRY(typed_rows_open(table));
        return take_typed_sample(table);
    }
    const GivenTable *given = find_given(table->path, options);
    if (given) {
        table->kind = TABLE_GIVEN;
        scanner->has_points = true;
        given->open(given->state, &scanner->source);
    } else if (kind == FILE_JSON) {
        table->kind = TABLE_JSON;
        TRY(json_rows_open(&scanner->parts.paths, strcmp(table->part, table->path) != 0, encoding,
                           &scanner->source));
    } else if (kind == FILE_TEXT || kind == FILE_EMPTY) {
        table->stated = table_stated_form(options, table->path);
        table->takes_usual_reading = options && options->trained;
        scanner->decimal = options ? (DecimalMark)options->decimal : DECIMAL_AUTO;
        TRY(text_stream_open(table->part, encoding, &scanner->stream));
        scanner->text_parts = (TextParts){scanner->stream, encoding, .is_sample = true};
        if (opening == OPEN_LINES)
            return layout_begin_lines(table);
        TRY(layout_find(table, &lacks_corner));
        scanner->text_parts.lacks_corner = lacks_corner;
    } else {
        table->kind = TABLE_ARRAY;
        TRY(array_rows_open(table->path, table->is_transposed, &scanner->source));
    }
    TRY(take_sample(table, lacks_corner));
    TRY(parts_find_header(table));
    if (options && !scanner->has_commas && !scanner->has_points) {
        scanner->has_commas = options->usual_decimal == DECIMAL_COMMA && scanner->delimiter != ',';
        scanner->has_points = options->usual_decimal == DECIMAL_POINT;
    }
    table->has_header |= scanner->source.has_header || lacks_corner ||
                         (scanner->has_rules && table->stated.header != HEADER_ABSENT) ||
                         table->database.names.count > 0 || table->stated.header == HEADER_PRESENT;
    table->float_bits = scanner->source.float_bits;
    return STATUS_OK;
}

FileKind table_file_kind(const char *path, const char *encoding) {
    PartFiles parts = {0};
    FileKind kind = FILE_UNREADABLE;
    Status status = parts_find(path, encoding, &parts, &kind);
    part_files_free(&parts);
    return status == STATUS_OK ? kind : FILE_UNREADABLE;
}

static Status open_table(const char *path, const ImportOptions *options, Opening opening,
                         Table **table) {
    *table = NULL;
    Table *opened = NEW_ZEROED(Table, 1);
    opened->path = text_copy(path);
    opened->is_transposed = opening == OPEN_TRANSPOSED;
    opened->holds_edges = opening == OPEN_EDGES;
    opened->scanner = NEW_ZEROED(TableScanner, 1);
    FileKind kind = FILE_UNREADABLE;
    Status status = STATUS_OK;
    if (find_given(path, options))
        strings_adopt(&opened->scanner->parts.paths, text_copy(path));
    else
        status =
            parts_find(path, options ? options->encoding : NULL, &opened->scanner->parts, &kind);
    if (status == STATUS_OK)
        status = start_reading(opened, kind, options, opening);
    if (status == STATUS_OK && options && opened->samples)
        graph_keys_find_column(opened, options->graph_column);
    if (status == STATUS_OK)
        *table = opened;
    else
        table_close(opened);
    return status;
}

Status table_open(const char *path, const ImportOptions *options, Table **table) {
    return open_table(path, options, OPEN_ROWS, table);
}

Status table_open_edges(const char *path, const ImportOptions *options, Table **table) {
    return open_table(path, options, OPEN_EDGES, table);
}

Status table_open_lines(const char *path, const ImportOptions *options, Table **table) {
    return open_table(path, options, OPEN_LINES, table);
}

Status table_open_transposed(const char *path, Table **table) {
    return open_table(path, NULL, OPEN_TRANSPOSED, table);
}

void table_close(Table *table) {
    if (!table)
        return;
    TableScanner *scanner = table->scanner;
    if (scanner->source.close)
        scanner->source.close(scanner->source.state);
    if (scanner->stream)
        parts_rewind(table);
    typed_rows_close(&scanner->typed);
    part_files_free(&scanner->parts);
    strings_free(&scanner->source_cells);
    text_stream_close(scanner->stream);
    free(scanner->buffer);
    free(scanner->text);
    free(scanner);
    strings_free(&table->first_row);
    strings_free(&table->database.names);
    free(table->samples);
    free(table->cells);
    free(table->path);
    free(table);
}

bool table_is_same_file(const Table *table, const Table *other) {
    if (other && (memory_inputs_find_table(table->path) || memory_inputs_find_table(other->path)))
        return strcmp(table->path, other->path) == 0;
    return other && path_is_same(table->path, other->path);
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

ShortText table_id_excerpt(Id id) {
    ShortText digits;
    return table_excerpt(id_text(id, &digits));
}

const char *table_line_word(const Table *table) {
    return table->kind == TABLE_ARRAY || table->kind == TABLE_TYPED ? "row" : "line";
}

void table_record_cell(const Table *table, int32_t column, const char *format, ...) {
    char complaint[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(complaint, sizeof complaint, format, arguments) >= 0);
    va_end(arguments);
    ShortText cell = table_excerpt(table->cells[column]);
    if (table->kind == TABLE_GIVEN) {
        error_record("%s, line %" PRId64 ", attribute %s: '%s' %s", table->path, table->line,
                     table_excerpt(strings_at(&table->first_row, column)).text, cell.text,
                     complaint);
    } else if (table->kind == TABLE_ARRAY && sniff_file(table->path).kind == FILE_MAT) {
        error_record("%s: row %" PRId64 ", column %" PRId64 ": '%s' %s", table->path,
                     1 + (table->is_transposed ? column : table->line),
                     1 + (table->is_transposed ? table->line : column), cell.text, complaint);
    } else if (table->kind == TABLE_ARRAY) {
        error_record("%s[%" PRId64 ", %" PRId64 "]: '%s' %s", table->path,
                     table->is_transposed ? column : table->line,
                     table->is_transposed ? table->line : column, cell.text, complaint);
    } else if (table->kind == TABLE_JSON) {
        error_record("%s, line %" PRId64 ", entry '%s': '%s' %s", table->part, table->line,
                     table_excerpt(table->cells[0]).text, cell.text, complaint);
    } else {
        const char *name = table->has_header ? strings_at(&table->first_row, column) : "";
        error_record("%s, %s %" PRId64 ", column %" PRId32 "%s%s%s: '%s' %s", table->part,
                     table_line_word(table), table->line, column + 1, *name ? " (" : "",
                     table_excerpt(name).text, *name ? ")" : "", cell.text, complaint);
    }
}
