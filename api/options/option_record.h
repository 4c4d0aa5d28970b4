/* The values in a run's record of its options. */
#ifndef API_OPTIONS_OPTION_RECORD_H
#define API_OPTIONS_OPTION_RECORD_H

#include "api/options/options.h"
#include "base/json_tree.h"

/* The name with _ for -. The caller frees it. */
char *option_record_key(const char *name);
/* An object with a member for each option of the set, in its order. The caller frees the tree. */
JsonValue option_record_of(const OptionValues *set);
/* As it would be typed, and empty for a flag that is off or a missing value. The caller frees it.
 */
char *option_record_typed(JsonValue value);
/* Whether the value stands for an option that was left out and has no default. */
bool option_record_is_off(const Option *option, JsonValue value);

#endif
