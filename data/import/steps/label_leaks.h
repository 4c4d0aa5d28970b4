/* Finds the relations of a typed graph that give its labels away. Reads no label of a test node. */
#ifndef DATA_IMPORT_STEPS_LABEL_LEAKS_H
#define DATA_IMPORT_STEPS_LABEL_LEAKS_H

#include "data/dataset/dataset.h"

typedef enum {
    LEAK_NONE,
    LEAK_LIKELY, /* the other ends of its edges decide the labels */
    LEAK_CLEAR,  /* they are the labels, by name */
} LeakKind;

typedef struct {
    LeakKind kind;
    int64_t told, examined; /* the nodes whose label it gives, and those that were looked at */
    Node node, end;         /* an edge that does so */
} Leak;

/* Returns [edge_types], which the caller frees. */
Leak *label_leaks_find(const Dataset *dataset);
/* What follows the last / or # of an IRI, or the last colon of a prefixed name. */
const char *iri_last_part(const char *name);

#endif
