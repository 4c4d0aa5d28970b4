/* Settles the direction of edges: mirrors them, or adds reverse relations. For a prediction, the
 * result is as in training, unless an option says otherwise. `name` is for messages. */
#ifndef DATA_IMPORT_STEPS_DIRECTION_H
#define DATA_IMPORT_STEPS_DIRECTION_H

#include "data/import/format.h"

/* The last step of an import. It first chooses the relations (relation_choice.h). */
MUST_CHECK Status direction_settle(const Import *import);
/* Says how many edges of an imported dataset have stayed one-way, once they are counted. */
void direction_notice_one_way(const Dataset *dataset, const ImportOptions *options);
/* As direction_settle, for an opened dataset, in memory. Its fingerprint changes only if its edges
 * do. */
MUST_CHECK Status direction_fit_dataset(Dataset *dataset, const ImportOptions *options,
                                        const char *name);
/* The edges of a partition set are fixed, so this refuses one that would have to change. */
MUST_CHECK Status direction_check_parts(const char *path, const ImportOptions *options);

#endif
