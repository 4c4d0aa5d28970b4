/* Settles the direction of an imported dataset's edges: mirrors them, or adds reverse relations. */
#ifndef DATA_IMPORT_DIRECTION_H
#define DATA_IMPORT_DIRECTION_H

#include "data/import/format.h"

MUST_CHECK Status direction_settle(const Import *import);

#endif
