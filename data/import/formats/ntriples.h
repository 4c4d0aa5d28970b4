/* Streams a file of N-Triples, which may be compressed with gzip. */
#ifndef DATA_IMPORT_FORMATS_NTRIPLES_H
#define DATA_IMPORT_FORMATS_NTRIPLES_H

#include <stdint.h>

#include "base/error.h"

/* Terms as they are written: <iri>, _:name, or "text" with its @language or ^^<type>. They are
 * UTF-8, may be changed, and last until the visitor returns. */
typedef struct {
    char *subject, *predicate, *object;
    int64_t line;
} Triple;

typedef Status TripleVisitor(void *context, const Triple *triple);

MUST_CHECK Status ntriples_read(const char *path, TripleVisitor *visit, void *context);

#endif
