/* The text of a file, as UTF-8 without a BOM. The file may be compressed with gzip, and in UTF-16
 * if a BOM says so. */
#ifndef DATA_IMPORT_STREAMS_TEXT_STREAM_H
#define DATA_IMPORT_STREAMS_TEXT_STREAM_H

#include <stdint.h>

#include "base/error.h"

typedef struct TextStream TextStream;

/* `encoding` is iconv's name for that of a file without a BOM. With NULL, its bytes pass unchecked.
 */
MUST_CHECK Status text_stream_open(const char *path, const char *encoding, TextStream **stream);
/* For a text that is never rewound, and so may come from a pipe. */
MUST_CHECK Status text_stream_open_once(const char *path, TextStream **stream);
/* Accepts NULL. */
void text_stream_close(TextStream *stream);
/* Gives fewer than `size` bytes only at the end. */
MUST_CHECK Status text_stream_read(TextStream *stream, char *bytes, int64_t size, int64_t *got);
MUST_CHECK Status text_stream_rewind(TextStream *stream);

/* For a progress bar: the size of the file on disk, and how much of that has been read. */
int64_t text_stream_file_bytes(const TextStream *stream);
int64_t text_stream_file_offset(const TextStream *stream);

#endif
