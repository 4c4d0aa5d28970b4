/* Finds the name that a mistyped word was meant to be. */
#ifndef API_OPTIONS_SPELLING_H
#define API_OPTIONS_SPELLING_H

/* Start with `typed` alone set, then offer each name. */
typedef struct {
    const char *typed;
    const char *closest; /* NULL until a name is close enough */
    int distance;
} Spelling;

void spelling_consider(Spelling *spelling, const char *name);

#endif
