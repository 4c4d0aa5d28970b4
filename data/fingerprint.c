#include "data/fingerprint.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

struct FingerprintState {
    XXH3_state_t hash;
};

FingerprintState *fingerprint_begin(void) {
    FingerprintState *state = memory_aligned(sizeof *state);
    XXH3_INITSTATE(&state->hash);
    REQUIRE(XXH3_128bits_reset(&state->hash) == XXH_OK);
    return state;
}

void fingerprint_add(FingerprintState *state, const void *bytes, int64_t size) {
    if (size > 0)
        REQUIRE(XXH3_128bits_update(&state->hash, bytes, (size_t)size) == XXH_OK);
}

Fingerprint fingerprint_end(FingerprintState *state) {
    XXH128_hash_t hash = XXH3_128bits_digest(&state->hash);
    free(state);
    Fingerprint fingerprint;
    int length = snprintf(fingerprint.text, sizeof fingerprint.text, "%016" PRIx64 "%016" PRIx64,
                          hash.high64, hash.low64);
    REQUIRE(length == (int)sizeof fingerprint.text - 1);
    return fingerprint;
}
