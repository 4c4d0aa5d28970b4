/* A Structure in a model file, where its rows go by the ids and types of their nodes. `nodes` is
 * from embeddings_list_all, and is not looked at without a spectrum. */
#ifndef TRAIN_INPUT_STRUCTURE_FILE_H
#define TRAIN_INPUT_STRUCTURE_FILE_H

#include "train/input/embeddings.h"
#include "train/input/structure.h"

/* Collective, as embeddings_write. */
MUST_CHECK Status structure_write(const Structure *structure, const Embeddings *nodes, H5File *file,
                                  Status status);
/* Fills an open structure from a file with the schema of its data. Nodes that the file lacks keep
 * their zeros. Collective, with the same status on every rank. */
MUST_CHECK Status structure_read(Structure *structure, const Embeddings *nodes, const char *path,
                                 const H5Format *format);

#endif
