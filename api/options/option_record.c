#include "api/options/option_record.h"

#include <stdlib.h>
#include <string.h>

char *option_record_key(const char *name) {
    char *key = text_copy(name);
    for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    return key;
}

JsonValue option_record_of(const OptionValues *set) {
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    options_to_json(set, json);
    json_end_object(json);
    const char *text = json_text(json);
    JsonValue record = tree_parse_object(text, (int64_t)strlen(text));
    json_free(json);
    REQUIRE(tree_child_count(record) == (size_t)set->group->count);
    return record;
}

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
