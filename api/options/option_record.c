#include "api/options/option_record.h"

#include <stdlib.h>

char *option_record_typed(JsonValue value) {
    if (tree_is_string(value) || tree_is_number(value))
        return text_copy(tree_text(value));
    char *list = text_copy(tree_is_true(value) ? "true" : "");
    for (size_t i = 0; i < tree_child_count(value); i++) {
        char *longer =
            text_format("%s%s%s", list, i > 0 ? "," : "", tree_text(tree_child(value, i)));
        free(list);
        list = longer;
    }
    return list;
}

bool option_record_is_off(const Option *option, JsonValue value) {
    char *typed = option_record_typed(value);
    bool is_empty = typed[0] == '\0';
    free(typed);
    return is_empty || (option->fallback == NULL && tree_number(value) == 0);
}
