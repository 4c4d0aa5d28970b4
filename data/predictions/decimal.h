/* Numbers as text, several times as fast as printf. */
#ifndef DATA_PREDICTIONS_DECIMAL_H
#define DATA_PREDICTIONS_DECIMAL_H

enum { DECIMAL_MAX_DIGITS = 9, DECIMAL_ROOM = 24 };

/* Writes what printf's "%.*g" gives for 1 to DECIMAL_MAX_DIGITS digits, and returns its end, where
 * there need be no NUL. It may use all of text[DECIMAL_ROOM]. */
char *decimal_put(char *text, double value, int digits);

#endif
