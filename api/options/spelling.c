#include "api/options/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_WORD = 48, PART_OF_NAME_DISTANCE = 3 };

static bool same_letter(char typed, char name) {
    return (typed == '_' ? '-' : tolower((unsigned char)typed)) == (name == '_' ? '-' : name);
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

/* Letters inserted, deleted, replaced, or swapped with their neighbour. */
static int edit_distance(const char *typed, int rows, const char *name, int columns) {
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + !same_letter(typed[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && same_letter(typed[i - 1], name[j - 2]) &&
                same_letter(typed[i - 2], name[j - 1]))
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void spelling_consider(Spelling *spelling, const char *name) {
    const char *typed = spelling->typed;
    int typed_length = (int)strlen(typed), name_length = (int)strlen(name);
    if (typed_length > LONGEST_WORD || name_length > LONGEST_WORD)
        return;
    int distance = edit_distance(typed, typed_length, name, name_length);
    if (distance > smaller(2, typed_length / 3)) {
        /* "num-layers" for "layers", or "out" for "output" */
        bool is_part =
            (name_length >= 4 && strstr(typed, name)) || (typed_length >= 3 && strstr(name, typed));
        if (!is_part)
            return;
        distance += PART_OF_NAME_DISTANCE;
    }
    if (!spelling->closest || distance < spelling->distance) {
        spelling->closest = name;
        spelling->distance = distance;
    }
}
