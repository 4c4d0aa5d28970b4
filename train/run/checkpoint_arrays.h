/* Moves tensors between devices and a checkpoint, a piece at a time: no rank ever holds more than
 * a megabyte or so beside its own tensors. */
#ifndef TRAIN_RUN_CHECKPOINT_ARRAYS_H
#define TRAIN_RUN_CHECKPOINT_ARRAYS_H

#include "data/h5/h5.h"
#include "kernels/device.h"

/* An F32 tensor [1, n] that all ranks have alike. Local. */
MUST_CHECK Status flat_write(H5File *file, const char *name, const Device *device, Tensor flat);
MUST_CHECK Status flat_read(H5File *file, const char *name, const Device *device, Tensor flat);
bool flat_is_finite(const Device *device, Tensor flat);

/* Rows that each rank has its own of, of any floating-point type or I32. The array NAME has those
 * of all ranks in turn, and NAME_starts [ranks + 1] says whose they are.
 *
 * Writing is collective, and `file` is rank 0's. It goes through the motions even where `status`,
 * which it then returns, is a failure on some rank. */
MUST_CHECK Status rank_rows_write(H5File *file, const char *name, const Device *device, Tensor rows,
                                  Status status);
/* Takes this rank's rows from a file that as many ranks wrote. Where they are absent, or have
 * another shape, it clears *fits and reads nothing. Local. */
MUST_CHECK Status rank_rows_read(H5File *file, const char *name, const Device *device, Tensor rows,
                                 bool *fits);

#endif
