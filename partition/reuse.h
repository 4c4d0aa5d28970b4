/* Takes the parts and the node order from an earlier set of the same graph. */
#ifndef PARTITION_REUSE_H
#define PARTITION_REUSE_H

#include "data/parts/parts.h"
#include "partition/graph.h"

/* Lists the dataset's nodes as the set has them. Nodes are matched by id, so the dataset may have
 * them in another order. Refuses other nodes or edges; weights may differ. */
MUST_CHECK Status reuse_numbering(const PartSet *set, const Dataset *dataset, Members *list);

#endif
