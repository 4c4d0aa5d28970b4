/* The value of one option: reads it from text, and says what it may be. */
#ifndef API_OPTIONS_OPTION_VALUE_H
#define API_OPTIONS_OPTION_VALUE_H

#include "api/options/options.h"

typedef struct {
    char text[256];
} Phrase;

/* `last` stands before the last choice, and `separator` between the others. */
Phrase option_list_choices(const Option *option, const char *separator, const char *last);
/* What a number or a choice may be, to follow "must be". */
Phrase option_describe_values(const Option *option);
/* `field` has the type that the option's kind names. A text is borrowed. */
MUST_CHECK Status option_parse_value(const Option *option, const char *text, void *field);
/* Whether a text is the name of a file or folder, or of columns or their values. Both go by the
 * value's name in help. */
bool option_takes_path(const Option *option);
bool option_takes_name(const Option *option);
/* Sets the field to zero, or NULL. */
void option_clear_value(const Option *option, void *field);
/* Returns false where the text is none of the words for true and false. */
bool option_parse_truth(const char *text, bool *truth);

#endif
