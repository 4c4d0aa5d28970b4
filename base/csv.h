/* Writes the text cells of a CSV table. */
#ifndef BASE_CSV_H
#define BASE_CSV_H

#include <stdbool.h>
#include <stdio.h>

/* One cell: a harmless prefix, then anybody's text, quoted where needed. Returns whether it put a '
 * in front, lest a spreadsheet run the cell as a formula. Errors stick to the stream. */
bool csv_put_text(FILE *csv, const char *prefix, const char *text);

#endif
