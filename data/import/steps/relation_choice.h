/* Which relations of a typed graph are used. `name` is for messages. */
#ifndef DATA_IMPORT_STEPS_RELATION_CHOICE_H
#define DATA_IMPORT_STEPS_RELATION_CHOICE_H

#include "data/import/import.h"

/* Whether --drop-relations names it, or the training data was without it. */
bool relation_is_dropped(const ImportOptions *options, const char *relation);
/* Leaves out those relations, each with its rev_NAME, and records them in the schema. With
 * `finds_leaks` it also leaves out those that state the labels, and asks about those that seem to.
 * Closes the gaps in crosses[edge_types], which may be NULL. */
MUST_CHECK Status relation_choice_apply(Dataset *dataset, const ImportOptions *options,
                                        bool finds_leaks, bool *crosses, const char *name);

#endif
