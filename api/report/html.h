/* Writes a page into memory. Markup can only come from a format, so no text can become markup. */
#ifndef API_REPORT_HTML_H
#define API_REPORT_HTML_H

#include "base/text.h"

/* A zeroed page is empty. Its owner frees `text`. */
typedef struct {
    char *text;
    int64_t size, capacity;
} Html;

/* Knows %%, %d, %.Nf and %s. A %s takes anybody's bytes, and is safe in text and in a quoted
 * attribute. What cannot be seen, or would turn the text around, is spelled out as \uXXXX; bytes
 * that are not UTF-8 become U+FFFD; a very long text loses its middle. */
void html(Html *page, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each is a dash where the value is not finite. */
ShortText show_number(double value);     /* 0.4213, 1.2e+09 */
ShortText show_percent(double fraction); /* 81.30% */
ShortText show_count(double count);
ShortText show_bytes(double bytes);
ShortText show_seconds(double seconds);
/* A width for a bar, in percent. */
double bar_percent(double part, double whole);

#endif
