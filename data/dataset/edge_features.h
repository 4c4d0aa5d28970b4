/* The features of edges, on their way from a source to the rows of Dataset.edge_attr. Threaded,
 * with one result for any number of threads and any order of the source's rows. */
#ifndef DATA_DATASET_EDGE_FEATURES_H
#define DATA_DATASET_EDGE_FEATURES_H

#include "data/dataset/dataset_edges.h"

/* Accepts zeroed ones. */
void edge_features_close(EdgeFeatures *features);
/* The names STEM[0], STEM[1] and so on, for columns that have none. The caller frees the list. */
StringList edge_features_numbered(const char *stem, int64_t count);
/* Whether these are such names of a bare edge_attr. */
bool edge_features_are_unnamed(const StringList *names);

/* For a dataset whose edges were built from this stream. An edge that came several times gets the
 * mean of each feature's known values. */
MUST_CHECK Status edge_features_place(const EdgeStream *stream, Dataset *dataset);
/* Fills the edge_attr of the untyped `mirrored`. An edge that `dataset` has keeps its features, and
 * any other takes those of its reverse. */
MUST_CHECK Status edge_features_mirror(const Dataset *dataset, Dataset *mirrored);

/* The array edge_attr of an open file with so many edges, and its names. Leaves the features zeroed
 * where there is none. They borrow the file. */
MUST_CHECK Status edge_features_open(H5File *file, int64_t edges, EdgeFeatures *features);

#endif
