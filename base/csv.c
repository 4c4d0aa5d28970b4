#include "base/csv.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

/* A spreadsheet keeps no more digits of a number. */
enum { EXACT_DIGITS = 15 };

static const char DIGITS[] = "0123456789";

static bool is_plain_integer(const char *text) {
    const char *digits = text + (*text == '-');
    size_t count = strspn(digits, DIGITS);
    return count > 0 && count <= EXACT_DIGITS && digits[count] == '\0' &&
           (*digits != '0' || strcmp(text, "0") == 0);
}

/* The length of the first of `starts` that the text begins with, or 0. They end with NULL. */
static size_t leading(const char *text, const char *const *starts) {
    for (; *starts != NULL; starts++)
        if (text_starts_with(text, *starts))
            return strlen(*starts);
    return 0;
}

static bool starts_formula(const char *text) {
    static const char *const STARTS[] = {"=",  "+",  "-",  "@",  " ",  "\t", "\r",
                                         "\n", "＝", "＋", "－", "＠", NULL};
    return leading(text, STARTS) > 0;
}

static bool is_constant(const char *text) {
    static const char *const CONSTANTS[] = {"true",   "false", "#N/A",  "#DIV/0!", "#NAME?",
                                            "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
    for (int i = 0; i < COUNT_OF(CONSTANTS); i++) {
        size_t length = strlen(CONSTANTS[i]);
        if (strncasecmp(text, CONSTANTS[i], length) == 0 &&
            text[length + strspn(text + length, " ")] == '\0')
            return true;
    }
    return false;
}

static bool names_month_or_day(const char *word, size_t length) {
    static const char *const NAMES[] = {
        "january",   "february",  "march",   "april",    "may",      "june",   "july",
        "august",    "september", "october", "november", "december", "monday", "tuesday",
        "wednesday", "thursday",  "friday",  "saturday", "sunday"};
    for (int i = 0; i < COUNT_OF(NAMES) && length >= 3; i++)
        if (strncasecmp(word, NAMES[i], length) == 0)
            return true;
    return false;
}

/* The letters in 1e5, 2024-03-31T14:05Z, 3pm and 3 p. Something stands before the word. */
static bool follows_number(const char *word, size_t length) {
    int letter = tolower((unsigned char)*word);
    bool is_half_day = letter == 'a' || letter == 'p';
    if (length == 2)
        return is_half_day && tolower((unsigned char)word[1]) == 'm';
    if (length == 1 && word[1] != '\0')
        return letter == 'e' || letter == 't';
    return length == 1 && (letter == 'z' || (is_half_day && word[-1] == ' '));
}

/* Whether it has digits, and beside them only what numbers, amounts, dates and times have. Which
 * such texts are converted depends on the program and its language, so all of them count. */
static bool looks_like_value(const char *text) {
    static const char *const WIDE_SIGNS[] = {"€", "£", "¥", "−", "\xc2\xa0", "\xe2\x80\xaf", NULL};
    bool has_digit = false;
    for (size_t length = 0; *text != '\0'; text += length) {
        for (length = 0; isalpha((unsigned char)text[length]);)
            length++;
        if (length == 0) {
            has_digit |= isdigit((unsigned char)*text) != 0;
            length =
                strchr("0123456789 .,:/+-%$()'", *text) != NULL ? 1 : leading(text, WIDE_SIGNS);
        } else if (!names_month_or_day(text, length) &&
                   !(has_digit && follows_number(text, length))) {
            return false;
        }
        if (length == 0)
            return false;
    }
    return has_digit;
}

bool csv_needs_guard(const char *text) {
    return !is_plain_integer(text) &&
           (*text == '\'' || starts_formula(text) || is_constant(text) || looks_like_value(text));
}

bool csv_is_guarded(const char *cell) {
    return *cell == '\'' && csv_needs_guard(cell + 1);
}

bool csv_needs_mark(const StringList *texts) {
    for (int64_t at = 0; at < texts->used_bytes; at++)
        if ((unsigned char)texts->bytes[at] >= 0x80)
            return true;
    return false;
}

void csv_put_raw(FILE *csv, const char *prefix, const char *text) {
    /* A spreadsheet may be set to divide cells at semicolons and tabs as well. */
    if (text[strcspn(text, ",;\t\"\r\n")] == '\0') {
        (void)fputs(prefix, csv);
        (void)fputs(text, csv);
        return;
    }
    (void)fprintf(csv, "\"%s", prefix);
    while (*text != '\0') {
        size_t length = strcspn(text, "\"");
        (void)fwrite(text, 1, length, csv);
        text += length;
        for (; *text == '"'; text++)
            (void)fputs("\"\"", csv);
    }
    (void)fputc('"', csv);
}

bool csv_put_text(FILE *csv, const char *text) {
    bool guarded = csv_needs_guard(text);
    csv_put_raw(csv, guarded ? "'" : "", text);
    return guarded;
}
