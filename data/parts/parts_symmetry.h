/* Tells whether mirroring would add edges to a partition set. */
#ifndef DATA_PARTS_PARTS_SYMMETRY_H
#define DATA_PARTS_PARTS_SYMMETRY_H

#include "data/parts/parts.h"

/* Whether each edge within one node type has its reverse in the same relation, whatever their
 * weights. Where the manifest does not tell, this reads the parts one by one. Local. */
MUST_CHECK Status parts_find_symmetry(PartSet *set, bool *is_symmetric);

#endif
