#include "data/feature_names.h"

#include <string.h>
#include <utf8proc.h>

const char *const DATE_ENDINGS[DATE_FEATURES] = {":days",     ":year_sin", ":year_cos", ":week_sin",
                                                 ":week_cos", ":day_sin",  ":day_cos"};

static utf8proc_int32_t plain_blank(utf8proc_int32_t code, void *unused) {
    (void)unused;
    bool is_blank =
        (code >= '\t' && code <= '\r') || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
    return is_blank ? ' ' : code;
}

char *category_normalise(const char *text, bool folds_case) {
    utf8proc_uint8_t *mapped = NULL;
    int how = UTF8PROC_NULLTERM | UTF8PROC_COMPOSE | (folds_case ? UTF8PROC_CASEFOLD : 0);
    bool is_utf8 = utf8proc_map_custom((const utf8proc_uint8_t *)text, 0, &mapped, how, plain_blank,
                                       NULL) >= 0;
    char *result = is_utf8 ? (char *)mapped : text_copy(text), *out = result;
    for (const char *at = result + strspn(result, " "); *at; at++)
        if (at[0] != ' ' || (at[1] != ' ' && at[1] != '\0'))
            *out++ = *at;
    *out = '\0';
    return result;
}

int32_t edge_indicator_base(const StringList *names, int32_t index) {
    const char *name = strings_at(names, index);
    if (!text_ends_with(name, MISSING_ENDING))
        return -1;
    size_t length = strlen(name) - strlen(MISSING_ENDING);
    for (int32_t base = 0; base < index; base++)
        if (strncmp(strings_at(names, base), name, length) == 0 &&
            strings_at(names, base)[length] == '\0')
            return base;
    return -1;
}
