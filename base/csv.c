#include "base/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_number(const char *text) {
    char *end = NULL;
    double value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(value);
}

bool csv_put_text(FILE *csv, const char *prefix, const char *text) {
    bool guarded =
        *prefix == '\0' && *text != '\0' && strchr("=+-@\t\r", *text) != NULL && !is_number(text);
    if (guarded)
        prefix = "'";
    if (text[strcspn(text, ",\"\r\n")] == '\0') {
        (void)fprintf(csv, "%s%s", prefix, text);
        return guarded;
    }
    (void)fprintf(csv, "\"%s", prefix);
    for (; *text != '\0'; text++)
        (void)fprintf(csv, *text == '"' ? "\"%c" : "%c", *text);
    (void)fputc('"', csv);
    return guarded;
}
