#include "data/splits.h"

#include <inttypes.h>

#include "base/log.h"

static const char STORED[] = "split_count", INDEX[] = "split_index", SEED[] = "split_seed";
static const char OF_SERIES[] = "split_of_series";
static const char *const FRACTIONS[SPLIT_COUNT] = {NULL, "train_fraction", "val_fraction",
                                                   "test_fraction"};

const char *split_name(Split split) {
    static const char *const NAMES[SPLIT_COUNT] = {"none", "train", "val", "test"};
    REQUIRE(split < SPLIT_COUNT);
    return NAMES[split];
}

Status splits_write(H5File *file, const Splits *splits) {
    if (splits->stored > 0)
        TRY(h5_set_integer(file, STORED, splits->stored));
    if (splits->stored > 0 || splits->is_of_series)
        TRY(h5_set_integer(file, INDEX, splits->index));
    if (splits->is_of_series)
        TRY(h5_set_integer(file, OF_SERIES, 1));
    if (!splits_are_drawn(splits))
        return STATUS_OK;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(h5_set_number(file, FRACTIONS[split], splits->fractions[split]));
    return h5_set_integer(file, SEED, (int64_t)splits->seed);
}

static Status read_draw(H5File *file, Splits *splits) {
    int64_t seed = 0;
    TRY(h5_get_integer(file, SEED, INT64_MIN, INT64_MAX, &seed));
    splits->seed = (uint64_t)seed;
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        double *fraction = &splits->fractions[split];
        TRY(h5_get_number(file, FRACTIONS[split], fraction));
        if (!(*fraction >= 0 && *fraction <= 1 + 1e-9))
            return FAIL_INPUT("%s: the attribute '%s' is %g, but must lie between 0 and 1",
                              h5_path(file), FRACTIONS[split], *fraction);
    }
    return STATUS_OK;
}

Status splits_read(H5File *file, Splits *splits) {
    *splits = (Splits){.is_of_series = h5_has_attribute(file, OF_SERIES)};
    int64_t stored = 0, index = 0;
    if (h5_has_attribute(file, STORED))
        TRY(h5_get_integer(file, STORED, 2, MAX_SPLITS, &stored));
    else if (h5_has_attribute(file, SEED))
        TRY(read_draw(file, splits));
    if (h5_has_attribute(file, INDEX))
        TRY(h5_get_integer(file, INDEX, 0, (stored > 0 ? stored : MAX_SPLITS) - 1, &index));
    splits->stored = (int32_t)stored;
    splits->index = (int32_t)index;
    return STATUS_OK;
}

void splits_report(const Splits *splits) {
    if (splits->stored > 0)
        log_result("splits       %d, of which that is split %d", splits->stored, splits->index);
    else if (splits_are_drawn(splits))
        log_result("splits       drawn with the seed %" PRIu64 "; train --splits draws more",
                   splits->seed);
}

void splits_report_json(const Splits *splits, Json *json) {
    json_integer(json, "splits", splits_count(splits));
    json_integer(json, "split_index", splits->index);
    json_bool(json, "split_drawn", splits_are_drawn(splits));
}
