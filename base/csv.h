/* The text cells of a CSV table that a spreadsheet may open.
 *
 * Text that it would run or convert is guarded by a ' in front. So is text that begins with a '
 * itself, so that taking one away always gives the text back. Errors stick to the stream. */
#ifndef BASE_CSV_H
#define BASE_CSV_H

#include <stdbool.h>
#include <stdio.h>

#include "base/text.h"

/* Without this at the start, a spreadsheet may not read a file as UTF-8. */
#define CSV_BYTE_ORDER_MARK "\xef\xbb\xbf"
bool csv_needs_mark(const StringList *texts);

bool csv_needs_guard(const char *text);
/* Whether the cell is a ' and a text that needs it. */
bool csv_is_guarded(const char *cell);

/* One cell: a harmless prefix, then the text as it is, quoted where needed. */
void csv_put_raw(FILE *csv, const char *prefix, const char *text);
/* One cell of anybody's text. Returns whether it needed the guard. */
bool csv_put_text(FILE *csv, const char *text);

#endif
