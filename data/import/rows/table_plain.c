/* Digits are read eight at a time. The scanner's buffer has the padding for that. */
#include "data/import/rows/table_plain.h"

#include <endian.h>
#include <string.h>

#include "data/import/rows/table_private.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

enum { MAX_ID_DIGITS = 18, MAX_FLOAT_DIGITS = 19, MAX_EXPONENT_DIGITS = 3 };

/* Appends the digits at `at` to *value, which is valid for up to 19. Returns their end. */
static inline const char *scan_digits(const char *at, uint64_t *value) {
    static const uint64_t SCALES[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (int count = 8; count == 8; at += count) {
        uint64_t word = 0;
        memcpy(&word, at, sizeof word);
        word = le64toh(word) ^ EACH_BYTE * '0';
        uint64_t others = ((word + EACH_BYTE * (0x80 - 10)) | word) & EACH_BYTE * 0x80;
        count = others ? __builtin_ctzll(others) / 8 : 8;
        if (count == 0)
            break;
        /* Neighbours join to pairs, pairs to fours, and those to the number. */
        word <<= 8 * (8 - count);
        word = (10 * word + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
        word = (100 * word + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
        word = (10000 * word + (word >> 32)) & UINT64_C(0xffffffff);
        *value = *value * SCALES[count] + word;
    }
    return at;
}

/* These return the end of the number, or NULL where it is not plain. */

static inline const char *scan_id(const char *at, int64_t *id) {
    uint64_t digits = 0;
    const char *end = scan_digits(at, &digits);
    *id = (int64_t)digits;
    if (end == at || end - at > MAX_ID_DIGITS || (*at == '0' && end - at > 1))
        return NULL;
    return end[0] == '.' && end[1] == '0' && digits < CELL_EXACT_BELOW ? end + 2 : end;
}

static inline const char *scan_float(const char *at, float *value) {
    bool negative = *at == '-';
    at += negative;
    uint64_t digits = 0;
    const char *end = at;
    for (; *end >= '0' && *end <= '9'; end++)
        digits = 10 * digits + (uint64_t)(*end - '0');
    int64_t count = digits == 0 && end - at == 1 ? 0 : end - at, power = 0;
    if (end == at)
        return NULL;
    if (*end == '.') {
        at = end + 1;
        end = scan_digits(at, &digits);
        power = at - end;
        for (bool leads = count == 0; leads && end - at > MAX_FLOAT_DIGITS && *at == '0';)
            at++;
        count += end - at;
    }
    if (*end == 'e' || *end == 'E') {
        bool down = end[1] == '-';
        uint64_t exponent = 0;
        at = end + 1 + (down || end[1] == '+');
        end = scan_digits(at, &exponent);
        if (end == at || end - at > MAX_EXPONENT_DIGITS)
            return NULL;
        power += down ? -(int64_t)exponent : (int64_t)exponent;
    }
    return count <= MAX_FLOAT_DIGITS && cell_round_float(negative, digits, power, value) ? end
                                                                                         : NULL;
}

/* Only a piece is sure to hold its rows whole. */
static inline const char *row_start(const Table *table) {
    const TableScanner *scanner = table->scanner;
    bool is_piece = table->kind == TABLE_TEXT && !scanner->stream;
    return is_piece && scanner->at < scanner->end ? scanner->buffer + scanner->at : NULL;
}

static inline bool end_row(Table *table, const char *at) {
    if (!at || at[*at == '\r'] != '\n')
        return false;
    table->scanner->at = at + (*at == '\r') + 1 - table->scanner->buffer;
    table->scanner->line++;
    return true;
}

/* Passes a delimiter that stands before a cell. */
static inline const char *next_cell(const Table *table, const char *at) {
    return at && *at == table->scanner->delimiter ? at + 1 : NULL;
}

bool table_next_plain_pair(Table *table, int64_t *ids) {
    const char *at = row_start(table);
    at = at ? next_cell(table, scan_id(at, &ids[0])) : NULL;
    at = at ? scan_id(at, &ids[1]) : NULL;
    for (int32_t column = 2; at && column < table->columns; column++) {
        const char *start = at = next_cell(table, at);
        while (at && *at > '"' && *at < 0x7f && *at != table->scanner->delimiter)
            at++;
        at = at == start ? NULL : at;
    }
    return end_row(table, at);
}

bool table_next_plain_floats(Table *table, int64_t *id, float *values) {
    const char *at = table_has_plain_points(table) ? row_start(table) : NULL;
    if (at)
        at = id ? scan_id(at, id) : scan_float(at, values);
    for (int32_t column = 1; at && column < table->columns; column++) {
        at = next_cell(table, at);
        at = at ? scan_float(at, &values[column]) : NULL;
    }
    return end_row(table, at);
}
