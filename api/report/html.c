#include "api/report/html.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { MOST_CHARACTERS = 240 };

static const ShortText DASH = {"–"};

static void append(Html *page, const char *bytes, size_t count) {
    page->text = memory_reserve(page->text, &page->capacity, page->size + (int64_t)count + 1, 1);
    memcpy(page->text + page->size, bytes, count);
    page->size += (int64_t)count;
    page->text[page->size] = '\0';
}

static void append_all(Html *page, const char *text) {
    append(page, text, strlen(text));
}

/* Controls, line separators, and the marks, overrides and isolates of writing direction. */
static bool is_hidden(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200b ||
           code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfeff;
}

static void append_character(Html *page, const char *text, int bytes) {
    uint32_t code = text_code_point(text, bytes);
    char spelled[16];
    if (is_hidden(code))
        append(page, spelled, (size_t)snprintf(spelled, sizeof spelled, "\\u%04x", code));
    else if (bytes == 1 && strchr("<>&\"'", text[0]) != NULL)
        append(page, spelled, (size_t)snprintf(spelled, sizeof spelled, "&#%u;", code));
    else
        append(page, text, (size_t)bytes);
}

static const char *next_character(const char *text) {
    int bytes = text_character_bytes(text);
    return text + (bytes > 0 ? bytes : 1);
}

static void append_text(Html *page, const char *text) {
    int64_t count = 0, half = MOST_CHARACTERS / 2;
    for (const char *at = text; *at != '\0'; at = next_character(at))
        count++;
    for (int64_t i = 0; i < count; i++, text = next_character(text)) {
        int bytes = text_character_bytes(text);
        if (count > MOST_CHARACTERS && i >= half && i < count - half)
            append_all(page, i == half ? "…" : "");
        else if (bytes == 0)
            append_all(page, "\xef\xbf\xbd");
        else
            append_character(page, text, bytes);
    }
}

void html(Html *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (;;) {
        size_t plain = strcspn(format, "%");
        append(page, format, plain);
        format += plain;
        if (*format++ == '\0')
            break;
        ShortText number = {""};
        if (*format == 's') {
            append_text(page, va_arg(arguments, const char *));
        } else if (*format == 'd') {
            (void)snprintf(number.text, sizeof number.text, "%d", va_arg(arguments, int));
        } else if (*format == '.') {
            (void)snprintf(number.text, sizeof number.text, "%.*f", format[1] - '0',
                           va_arg(arguments, double));
            format += 2;
            REQUIRE(*format == 'f');
        } else {
            REQUIRE(*format == '%');
            number.text[0] = '%';
        }
        append_all(page, number.text);
        format++;
    }
    va_end(arguments);
}

ShortText show_number(double value) {
    ShortText shown;
    bool is_modest = value == 0 || (fabs(value) >= 1e-3 && fabs(value) < 1e4);
    (void)snprintf(shown.text, sizeof shown.text, is_modest ? "%.4f" : "%.3g", value);
    return isfinite(value) ? shown : DASH;
}

ShortText show_percent(double fraction) {
    ShortText shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.2f%%", 100 * fraction);
    return isfinite(fraction) ? shown : DASH;
}

static bool is_amount(double value) {
    return value >= 0 && value < 0x1p62;
}

ShortText show_count(double count) {
    return is_amount(count) ? text_count(llround(count)) : DASH;
}

ShortText show_bytes(double bytes) {
    return is_amount(bytes) ? text_bytes(llround(bytes)) : DASH;
}

ShortText show_seconds(double seconds) {
    return is_amount(seconds) ? text_seconds(seconds) : DASH;
}

double bar_percent(double part, double whole) {
    double share = part / whole;
    return share > 0 ? 100 * fmin(share, 1) : 0;
}
