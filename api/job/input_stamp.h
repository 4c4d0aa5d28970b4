/* Tells cheaply that an input's files are as they were, as make does: by their sizes and times.
 * Local. */
#ifndef API_JOB_INPUT_STAMP_H
#define API_JOB_INPUT_STAMP_H

#include "api/job/input.h"
#include "base/json_tree.h"

/* Of the files' names, sizes and times. Empty where those cannot tell, and for a partition set. */
Fingerprint input_stamp(const Input *input);
/* Whether the files are those that a run's marker speaks of. `copy` is the dataset that the run has
 * imported from them, whose time stands in where they can have no stamp. */
bool input_is_unchanged(const Input *input, JsonValue marker, const char *copy);

#endif
