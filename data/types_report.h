/* The counts by type in the reports of datasets and partition sets. Nothing for untyped data. Also
 * their edge features. */
#ifndef DATA_TYPES_REPORT_H
#define DATA_TYPES_REPORT_H

#include "base/json.h"
#include "data/schema.h"

/* type_edges is [edge_types]. */
void types_report(const Schema *schema, const int64_t *type_edges);
void types_report_json(const Schema *schema, const int64_t *type_edges, Json *json);
/* Prints nothing where there are none. */
void edge_features_report(const Schema *schema);
void edge_features_report_json(const Schema *schema, Json *json);

#endif
