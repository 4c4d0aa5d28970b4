/* Makes a partition even, in nodes, in load and in the nodes of each type at once. */
#ifndef PARTITION_BALANCE_H
#define PARTITION_BALANCE_H

#include "partition/graph.h"

/* A part is balanced within this share of the mean, or at a whole number next to the mean. */
enum { BALANCE_PERCENT = 10 };
/* A type with fewer nodes for each part is left as it falls. */
enum { BALANCE_LEAST_TYPE_NODES = 10 };

static inline bool balance_covers_type(const Graph *graph, int32_t type, int32_t parts) {
    return graph->type_nodes[type] >= (int64_t)BALANCE_LEAST_TYPE_NODES * parts;
}

typedef struct {
    bool balanced; /* in nodes and load */
    bool types_balanced;
    int64_t least_load, most_load; /* of a part */
    bool hurried; /* repair used up its careful rounds, as where hubs put balance out of reach */
} Balance;

/* Moves nodes of a plain graph until every part is balanced, cutting few more edges. A balanced
 * partition is left as it is. Node counts always end balanced; the sums of loads[nodes] may not. */
Balance balance_repair(const Graph *graph, const int32_t *loads, int32_t parts, int32_t *part_of);
/* Moves nothing. */
Balance balance_measure(const Graph *graph, const int32_t *loads, int32_t parts, int32_t *part_of);

/* Each part's sum of amounts[nodes], or its count of nodes where that is NULL. The caller frees it.
 */
int64_t *balance_sums(const int32_t *amounts, const int32_t *part_of, int32_t nodes, int32_t parts);

#endif
