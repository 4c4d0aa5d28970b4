/* The small graphs that `halograph check` trains on, in a temporary folder. */
#ifndef TOOLS_CHECK_CHECK_GRAPHS_H
#define TOOLS_CHECK_CHECK_GRAPHS_H

#include "base/output.h"

/* Most nodes of the typed graph have no features, and so get embeddings. */
enum { GRAPH_PLAIN, GRAPH_TYPED, GRAPH_COUNT };
/* Each host makes the same partition set for itself, so no folder has to be shared. */
typedef struct {
    Output *claim; /* on a host's first rank; never published */
    char folder[4096];
    char *parts[GRAPH_COUNT];
} CheckGraphs;

/* Takes zeroed graphs. Collective. Free them whatever the result, which removes the folder. */
MUST_CHECK Status check_graphs_make(CheckGraphs *graphs);
void check_graphs_free(CheckGraphs *graphs);

#endif
