#include "data/import/rows/moment.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Reads one of the separators and then a number, or leaves *at as it is. */
static bool scan_field(const char **at, const char *separators, int most_digits, int *value) {
    if (**at == '\0' || !strchr(separators, **at))
        return false;
    const char *digit = *at + 1;
    int number = 0, count = 0;
    for (; count < most_digits && *digit >= '0' && *digit <= '9'; count++)
        number = 10 * number + (*digit++ - '0');
    if (count == 0)
        return false;
    *value = number;
    *at = digit;
    return true;
}

/* The seconds that the zone is ahead of UTC. */
static int scan_zone(const char **at) {
    *at += **at == ' ' && (*at)[1] != '\0';
    int sign = **at == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (strcmp(*at, "Z") == 0 || strcmp(*at, "UTC") == 0) {
        *at += strlen(*at);
    } else if (scan_field(at, "+-", 2, &hours) && !scan_field(at, ":", 2, &minutes) &&
               strspn(*at, "0123456789") == 2) {
        minutes = 10 * ((*at)[0] - '0') + ((*at)[1] - '0');
        *at += 2;
    }
    return sign * (3600 * hours + 60 * minutes);
}

bool moment_parse(const char *text, double *seconds) {
    if (strspn(text, "0123456789") != 4)
        return false;
    const char *at = text + 4;
    int month = 1, day = 1, hour = 0, minute = 0, second = 0, zone = 0;
    double fraction = 0;
    if (scan_field(&at, "-/", 2, &month) && scan_field(&at, "-/", 2, &day) &&
        scan_field(&at, "T ", 2, &hour)) {
        if (!scan_field(&at, ":", 2, &minute))
            return false;
        if (scan_field(&at, ":", 2, &second) && *at == '.') {
            char *end = NULL;
            fraction = strtod(at, &end);
            at = end;
        }
        zone = scan_zone(&at);
    }
    struct tm fields = {
        .tm_year = (int)strtol(text, NULL, 10) - 1900, .tm_mon = month - 1, .tm_mday = day};
    /* timegm carries a day that does not exist over into another month. */
    double midnight = (double)timegm(&fields);
    *seconds = midnight + 3600 * hour + 60 * minute + second + fraction - zone;
    return *at == '\0' && fields.tm_mon == month - 1 && fields.tm_mday == day && hour < 24 &&
           minute < 60 && second <= 60 && fraction < 1;
}
