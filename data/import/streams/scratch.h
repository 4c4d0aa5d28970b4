/* A file without a name, for data that is too large to hold and does not come in the order needed.
 * It goes when it is closed or the process dies. */
#ifndef DATA_IMPORT_STREAMS_SCRATCH_H
#define DATA_IMPORT_STREAMS_SCRATCH_H

#include <stdint.h>

#include "base/error.h"

typedef struct Scratch Scratch;

MUST_CHECK Status scratch_open(const char *folder, Scratch **scratch);
/* Accepts NULL. */
void scratch_close(Scratch *scratch);

/* Neither is buffered. Bytes that were never written read as zeros. */
MUST_CHECK Status scratch_write(Scratch *scratch, int64_t offset, const void *bytes, int64_t size);
MUST_CHECK Status scratch_read(Scratch *scratch, int64_t offset, void *bytes, int64_t size);

#endif
