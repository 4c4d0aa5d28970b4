/* For a prediction, features are imported as those of the training data were. */
#ifndef DATA_IMPORT_AS_TRAINED_H
#define DATA_IMPORT_AS_TRAINED_H

#include "data/import/format.h"

/* Those of the nodes being read. All is empty where this is no prediction, or their type is new. */
TypeFeatures trained_features(const Import *import);
/* Whether a feature of any node type has this name. */
bool trained_names_feature(const Schema *trained, const char *name);
/* How many features a column of lists gave: those named COLUMN[0], COLUMN[1] and so on. */
int32_t trained_list_width(const TypeFeatures *trained, const char *column);

/* The rule that `trained` was imported with. */
MissingRule trained_missing_rule(const Schema *trained);
/* To follow "filled with". */
const char *import_fill_name(const Import *import);
/* Settles fills[width], which come as this data's own, and notes them in the dataset's schema.
 * Its features have their names by now, if they have any. */
void import_settle_fills(const Import *import, float *fills, int64_t width);

#endif
