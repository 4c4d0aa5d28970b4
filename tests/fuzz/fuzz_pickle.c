/* Pickles, and the arrays in them. */
#include "base/memory.h"
#include "data/import/matrix/pickle.h"
#include "tests/fuzz/harness.h"

static void read_corners(const PickleValue *value) {
    PickleArray array;
    if (pickle_get_array(value, &array) && array.rows > 0) {
        pickle_array_at(&array, 0, 0);
        pickle_array_at(&array, array.rows - 1, array.columns - 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Pickle *pickle = NULL;
    if (pickle_parse("input", memory_copy(data, (int64_t)size, 1), (int64_t)size, &pickle) !=
        STATUS_OK)
        return 0;
    const PickleValue *root = pickle_root(pickle), *object = pickle_unwrap_object(root);
    read_corners(root);
    read_corners(pickle_lookup((object ? object : root)->state, "indptr"));
    pickle_free(pickle);
    return 0;
}
