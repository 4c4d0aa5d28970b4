/* What follows any reader of edge features: the choice among a source's, and their gaps. */
#ifndef DATA_IMPORT_STEPS_EDGE_ATTR_H
#define DATA_IMPORT_STEPS_EDGE_ATTR_H

#include "data/import/format.h"

/* The columns that --edge-feature-columns names, or NULL. */
const char *edge_feature_choice(const ImportOptions *options);
/* Whether a reader is to read those that it finds. A prediction does so only for a model that has
 * some. */
bool edge_attr_is_wanted(const ImportOptions *options);
/* The rule for their missing values, which in a prediction is that of training. */
MissingRule edge_attr_missing_rule(const ImportOptions *options);

/* Before edges are mirrored. A gap stays NaN, for each run to fill, unless the rule is zero. Under
 * auto, a column with gaps gets an indicator, and those come last. */
MUST_CHECK Status edge_attr_settle(const Import *import);

#endif
