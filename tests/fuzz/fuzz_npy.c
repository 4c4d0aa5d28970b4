/* NumPy's .npy. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_matrix(fuzz_write("array.npy", data, size));
    fuzz_clear();
    return 0;
}
