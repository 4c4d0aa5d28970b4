#include "api/options/split_list.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

static bool is_all(const char *text) {
    return strcmp(text, "all") == 0;
}

static Status parse(const char *text, int64_t **numbers, int64_t *count) {
    *numbers = NEW_ARRAY(int64_t, (int64_t)strlen(text) + 1);
    *count = 0;
    for (const char *at = text;; at++) {
        at += strspn(at, " ");
        char *end = NULL;
        long long number = strtoll(at, &end, 10);
        end += strspn(end, " ");
        if (!isdigit((unsigned char)*at) || (*end != ',' && *end != '\0') || number >= MAX_SPLITS)
            return FAIL_INPUT("--splits is '%s'; give all, or numbers from 0 to %s such as 0,1,2",
                              text, text_count(MAX_SPLITS - 1).text);
        for (int64_t i = 0; i < *count; i++)
            if ((*numbers)[i] == number)
                return FAIL_INPUT("--splits %s names split %lld twice; keep one", text, number);
        (*numbers)[(*count)++] = number;
        at = end;
        if (*at == '\0')
            return STATUS_OK;
    }
}

Status split_list_check(const char *text) {
    int64_t *numbers = NULL, count = 0;
    Status status = text == NULL || is_all(text) ? STATUS_OK : parse(text, &numbers, &count);
    free(numbers);
    return status;
}

static Status refuse(const char *text, const Splits *splits, const char *name) {
    if (splits->stored > 0)
        return FAIL_INPUT("--splits %s: %s has the splits 0 to %d; name some of those, or all",
                          text, name, splits->stored - 1);
    return FAIL_INPUT(
        "--splits %s: %s has only one split, which is split 0; for more, import it "
        "again from a source that has several, or with --split-fractions to draw them",
        text, name);
}

Status split_list_find(const char *text, const Splits *splits, const char *name, int64_t **numbers,
                       int64_t *count) {
    if (is_all(text)) {
        *count = splits_count(splits);
        *numbers = NEW_ARRAY(int64_t, *count);
        for (int64_t i = 0; i < *count; i++)
            (*numbers)[i] = i;
        return STATUS_OK;
    }
    TRY(parse(text, numbers, count));
    for (int64_t i = 0; i < *count; i++)
        if (!splits_have(splits, (*numbers)[i]))
            return refuse(text, splits, name);
    return STATUS_OK;
}
