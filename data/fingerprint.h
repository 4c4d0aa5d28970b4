/* A streaming 128-bit hash (XXH3). It tells contents apart; it is no defence against forgery. */
#ifndef DATA_FINGERPRINT_H
#define DATA_FINGERPRINT_H

#include <stdint.h>

#include "data/schema.h"

typedef struct FingerprintState FingerprintState;

FingerprintState *fingerprint_begin(void);
/* Only the bytes count, not how they are divided among calls. `bytes` may be NULL if size is 0. */
void fingerprint_add(FingerprintState *state, const void *bytes, int64_t size);
/* Frees the state. */
Fingerprint fingerprint_end(FingerprintState *state);

#endif
