/* Sources that are a folder of files, such as node-link JSON. Each section is a file. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (Section section; fuzz_next_section(&data, &size, &section);)
        fuzz_write(section.name, section.data, section.size);
    fuzz_import(fuzz_folder(), &(ImportOptions){0});
    fuzz_clear();
    return 0;
}
