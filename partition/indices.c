#include "partition/indices.h"

#include <limits.h>
#include <metis.h>
#include <string.h>

#include "base/memory.h"

/* The library fills a fixed number of options, so the bytes that it changes give their width. */
int indices_bits(void) {
    enum { UNTOUCHED = 0x55 };
    _Alignas(int64_t) unsigned char options[sizeof(int64_t) * 4 * METIS_NOPTIONS];
    memset(options, UNTOUCHED, sizeof options);
    METIS_SetDefaultOptions((void *)options);
    int bytes = sizeof options;
    while (bytes > 0 && options[bytes - 1] == UNTOUCHED)
        bytes--;
    return bytes * CHAR_BIT / METIS_NOPTIONS;
}

Status indices_check_library(void) {
    int bits = indices_bits();
    if (bits == 32 || bits == 64)
        return STATUS_OK;
    return FAIL_RUN("the METIS library that is loaded seems to have %d-bit indices, not 32 or 64; "
                    "load METIS 5, and look at LD_LIBRARY_PATH for another libmetis",
                    bits);
}

Indices indices_new(int64_t count) {
    int bits = indices_bits();
    return (Indices){memory_alloc(count, (size_t)bits / CHAR_BIT), bits};
}
