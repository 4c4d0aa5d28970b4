/* Node features made from the features of an OGB folder's edges, as the baselines of proteins do.
 */
#ifndef DATA_IMPORT_FORMATS_OGB_EDGE_FEATURES_H
#define DATA_IMPORT_FORMATS_OGB_EDGE_FEATURES_H

#include "data/dataset/dataset.h"

/* Gives each node the mean over the edges at it, or zeros where it has none. The two tables have a
 * row per edge. Only the sums are held. */
MUST_CHECK Status ogb_average_edge_features(const char *edges, const char *edge_features,
                                            Dataset *dataset);

#endif
