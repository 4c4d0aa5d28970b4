/* The checksum of HDF5's Fletcher-32 filter, in lanes. The library's own loop is one chain of
 * additions, which takes longer than writing the bytes does. */
#include "data/h5/h5_private.h"

#include <endian.h>
#include <string.h>

#include "base/numbers.h"

/* After more steps, a lane's second sum could overflow. */
enum { LANES = 8, MAX_STEPS = 256, MODULUS = 65535 };

/* Of little-endian words. The second is the sum of all the values that the first has had. */
typedef struct {
    uint64_t first, second;
} Sums;

/* Unlike a remainder, it is 0 only for 0. */
static uint64_t reduce(uint64_t sum) {
    return sum == 0 ? 0 : (sum - 1) % MODULUS + 1;
}

static Sums add_steps(Sums sums, const uint8_t *bytes, int64_t steps) {
    uint32_t first[LANES] = {0}, second[LANES] = {0};
    for (int64_t step = 0; step < steps; step++) {
        uint16_t words[LANES];
        memcpy(words, bytes + step * sizeof words, sizeof words);
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            first[lane] += le16toh(words[lane]);
            second[lane] += first[lane];
        }
    }
    sums.second += sums.first * (uint64_t)steps * LANES;
    for (uint64_t lane = 0; lane < LANES; lane++) {
        sums.first += first[lane];
        sums.second += (uint64_t)LANES * second[lane] - lane * first[lane];
    }
    return (Sums){reduce(sums.first), reduce(sums.second)};
}

uint32_t h5_checksum(const uint8_t *bytes, int64_t size) {
    enum { STEP_BYTES = LANES * sizeof(uint16_t) };
    Sums sums = {0};
    int64_t steps = size / STEP_BYTES;
    for (int64_t step = 0; step < steps; step += MAX_STEPS)
        sums = add_steps(sums, bytes + step * STEP_BYTES, min_i64(MAX_STEPS, steps - step));
    for (int64_t at = steps * STEP_BYTES; at < size; at += 2) {
        sums.first += bytes[at] + (at + 1 < size ? 256U * bytes[at + 1] : 0);
        sums.second += sums.first;
    }
    /* The filter's words are big-endian, and swapping their bytes multiplies them by 256. */
    return (uint32_t)(reduce(256 * sums.second) << 16 | reduce(256 * sums.first));
}
