/* Matrix Market, plain or gzipped. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_matrix(fuzz_write("matrix.mtx", data, size));
    fuzz_clear();
    return 0;
}
