/* N-Triples, with tables of labels where sections follow. */
#include <string.h>

#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *tables = size >= 3 ? memmem(data, size, "\n@@", 3) : NULL;
    const char *path = fuzz_write("graph.nt", data, tables ? (size_t)(tables - data) : size);
    for (Section section; tables && fuzz_next_section(&data, &size, &section);)
        fuzz_write(section.name, section.data, section.size);
    fuzz_import(path, &(ImportOptions){.undirected = size % 2 == 1});
    fuzz_clear();
    return 0;
}
