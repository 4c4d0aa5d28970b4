/* Preloaded, makes the METIS that is installed look like one with indices of the type WIDE. With
 * WRONG_PART it puts every node in that part. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The header's declarations go under other names. */
#define METIS_SetDefaultOptions own_options
#define METIS_PartGraphKway own_kway
#include <metis.h>
#undef METIS_SetDefaultOptions
#undef METIS_PartGraphKway

#ifndef WIDE
#define WIDE int64_t
#endif

/* METIS also sets options for itself. */
static bool inside;

int METIS_SetDefaultOptions(void *options) {
    memset(options, -1, METIS_NOPTIONS * (inside ? sizeof(idx_t) : sizeof(WIDE)));
    return METIS_OK;
}

/* Never freed: the process that calls METIS ends after it. */
static idx_t *converted(const WIDE *values, int64_t count) {
    idx_t *copy = values ? calloc((size_t)count, sizeof *copy) : NULL;
    for (int64_t i = 0; copy && i < count; i++)
        copy[i] = (idx_t)values[i];
    return copy;
}

int METIS_PartGraphKway(const WIDE *nodes, const WIDE *constraints, const WIDE *offsets,
                        const WIDE *neighbors, const WIDE *weights, const WIDE *sizes,
                        const WIDE *edge_weights, const WIDE *parts, const void *shares,
                        const void *slacks, const WIDE *options, WIDE *cut, WIDE *part_of) {
    if (shares || slacks) /* reals, whose width the caller cannot know */
        return METIS_ERROR_INPUT;
    __typeof__(own_kway) *kway = NULL;
    *(void **)&kway = dlsym(RTLD_NEXT, "METIS_PartGraphKway");
    int64_t entries = offsets[*nodes];
    idx_t *found = converted(part_of, *nodes), found_cut = 0;
    inside = true;
    int result =
        kway(converted(nodes, 1), converted(constraints, 1), converted(offsets, *nodes + 1),
             converted(neighbors, entries), converted(weights, *nodes * *constraints),
             converted(sizes, *nodes), converted(edge_weights, entries), converted(parts, 1), NULL,
             NULL, converted(options, METIS_NOPTIONS), &found_cut, found);
    *cut = (WIDE)found_cut;
    for (int64_t node = 0; node < *nodes; node++) {
#ifdef WRONG_PART
        found[node] = WRONG_PART;
#endif
        part_of[node] = (WIDE)found[node];
    }
    free(found);
    return result;
}
