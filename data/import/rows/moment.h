/* Dates and times whose order of fields is beyond doubt. */
#ifndef DATA_IMPORT_ROWS_MOMENT_H
#define DATA_IMPORT_ROWS_MOMENT_H

#include <stdbool.h>

/* Reads 2019, 2019-03, 2019-03-31 or 2019/3/31, perhaps with a time and a zone, as in
 * 2019-03-31T14:05:09.5+02:00. Gives the seconds since 1970 at its start; no zone means UTC. */
bool moment_parse(const char *text, double *seconds);

#endif
