/* An .npz, as a source and as one matrix. An input with sections is packed here, so that changes
 * to its arrays get past the checksums. */
#include <string.h>
#include <zip.h>

#include "tests/fuzz/harness.h"

static void pack(const char *path, const uint8_t *data, size_t size) {
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    REQUIRE(archive);
    for (Section section; fuzz_next_section(&data, &size, &section);) {
        /* It may rightly ask for gigabytes. */
        if (text_starts_with(section.name, "num_nodes"))
            continue;
        zip_source_t *bytes = zip_source_buffer(archive, section.data, section.size, 0);
        int64_t index = bytes ? zip_file_add(archive, section.name, bytes, ZIP_FL_OVERWRITE) : -1;
        REQUIRE(index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0);
    }
    REQUIRE(zip_close(archive) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_write("graph.npz", data, size);
    if (size >= 2 && memcmp(data, "@@", 2) == 0)
        pack(path, data, size);
    fuzz_import(path, &(ImportOptions){0});
    fuzz_matrix(path);
    fuzz_clear();
    return 0;
}
