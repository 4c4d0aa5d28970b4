/* Refuses a dataset that could be read, but is hardly what its files mean, and names the likely
 * cause. Each refusal also names the option that says that it is meant. */
#ifndef DATA_IMPORT_STEPS_PLAUSIBLE_H
#define DATA_IMPORT_STEPS_PLAUSIBLE_H

#include "data/import/format.h"

/* The dataset has its edges, labels and split, and the nodes of each type are consecutive. Does
 * nothing for a prediction. */
MUST_CHECK Status plausible_check(const Import *import);

/* Its step for features that hold ids or give the labels away: leakage.c */
MUST_CHECK Status leakage_check(const Import *import);
/* Adds to `columns` those that give the labels away, of a dataset that has some. */
MUST_CHECK Status leakage_find(const Import *import, StringList *columns);
/* The step for edge features that do so: edge_leakage.c */
MUST_CHECK Status edge_leakage_check(const Import *import);

#endif
