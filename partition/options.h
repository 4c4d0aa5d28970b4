/* What the user asks of partitioning. */
#ifndef PARTITION_OPTIONS_H
#define PARTITION_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { METHOD_AUTO, METHOD_METIS, METHOD_SHRINK } Method;

typedef struct {
    int64_t parts; /* may be 0 with `assignment` or `reuse`, which then give it */
    int format;    /* PartFormat */
    int64_t seed;
    int method;             /* Method */
    int64_t memory;         /* bytes; 0 for what is free */
    const char *assignment; /* a file that gives each node's part, or NULL */
    const char *reuse;      /* a set of the same graph that gives parts and order, or NULL */
    bool keeps_order;       /* each part has its nodes in the dataset's order, and not by cluster */
    bool is_scratch;        /* the command deletes the set before it ends */
    bool leaves_features;   /* as in PartStorage */
} PartitionOptions;

#endif
