/* --drop-columns for a source, whose features are no table. */
#ifndef DATA_IMPORT_STEPS_DROP_FEATURES_H
#define DATA_IMPORT_STEPS_DROP_FEATURES_H

#include "data/import/format.h"

/* Leaves out the features that the option names, by name, pattern or number. */
MUST_CHECK Status drop_features(const Import *import);

#endif
