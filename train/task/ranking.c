#include "train/task/ranking.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

static const uint32_t SIGN = UINT32_C(1) << 31;

static uint32_t key_of(float score) {
    score += 0.0F; /* -0 ties with 0 */
    uint32_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    return bits & SIGN ? ~bits : bits | SIGN;
}

Ranking ranking_new(int64_t negatives, int64_t positives) {
    return (Ranking){.keys = {NEW_ARRAY(uint32_t, negatives), NEW_ARRAY(uint32_t, positives)}};
}

void ranking_add(Ranking *ranking, float score, bool positive) {
    ranking->keys[positive][ranking->counts[positive]++] = key_of(score);
}

/* By bytes, since each evaluation sorts nodes times classes scores. */
static void radix_sort(uint32_t *keys, int64_t count) {
    uint32_t *spare = NEW_ZEROED(uint32_t, count), *from = keys, *to = spare;
    for (int shift = 0; shift < 32; shift += 8) {
        int64_t starts[257] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[(from[i] >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++)
            starts[digit + 1] += starts[digit];
        for (int64_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & 255]++] = from[i];
        uint32_t *sorted = to;
        to = from;
        from = sorted;
    }
    free(spare);
}

void ranking_sort(Ranking *ranking) {
    for (int side = 0; side < 2; side++)
        radix_sort(ranking->keys[side], ranking->counts[side]);
}

void ranking_free(Ranking *ranking) {
    free(ranking->keys[0]);
    free(ranking->keys[1]);
}

/* Goes down through the distinct scores. Zeroed to start with. */
typedef struct {
    int64_t taken[2]; /* negatives and positives down to this score */
    int64_t tied[2];  /* those at it */
} Descent;

/* The highest key not yet taken, or -1. */
static int64_t next_key(const Ranking *ranking, const Descent *descent, int side) {
    int64_t left = ranking->counts[side] - descent->taken[side];
    return left > 0 ? (int64_t)ranking->keys[side][left - 1] : -1;
}

static bool descend(const Ranking *ranking, Descent *descent) {
    int64_t negative = next_key(ranking, descent, 0), positive = next_key(ranking, descent, 1);
    int64_t key = negative > positive ? negative : positive;
    if (key < 0)
        return false;
    for (int side = 0; side < 2; side++)
        for (descent->tied[side] = 0; next_key(ranking, descent, side) == key;
             descent->taken[side]++)
            descent->tied[side]++;
    return true;
}

double ranking_roc_auc(const Ranking *ranking) {
    double pairs = (double)ranking->counts[0] * (double)ranking->counts[1], ordered = 0;
    for (Descent at = {0}; descend(ranking, &at);)
        ordered += (double)at.tied[0] * ((double)at.taken[1] - (double)at.tied[1] / 2);
    return pairs > 0 ? ordered / pairs : NAN;
}

double ranking_average_precision(const Ranking *ranking) {
    if (ranking->counts[1] == 0)
        return ranking->counts[0] > 0 ? 0 : NAN;
    double sum = 0;
    for (Descent at = {0}; at.taken[1] < ranking->counts[1] && descend(ranking, &at);)
        sum += (double)at.tied[1] * (double)at.taken[1] / (double)(at.taken[0] + at.taken[1]);
    return sum / (double)ranking->counts[1];
}
