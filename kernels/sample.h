/* Which in-edges a node samples: a function of the key and the node's place in the dataset. The
 * host and a GPU both sample with these functions, and so get the same bits. */
#ifndef KERNELS_SAMPLE_H
#define KERNELS_SAMPLE_H

#include <stddef.h>

#include "base/random.h"

/* One thread chooses a row's edges, in time that goes with the square of their number. Beyond this,
 * that is left to the host's faster threads. Taking all edges needs no choice, and has no limit. */
enum { MOST_DEVICE_FANOUT = 256 };

/* It borrows its arrays. */
typedef struct {
    int32_t nodes;
    const int64_t *offsets; /* [nodes + 1] ranges of the next three */
    const int32_t *sources;
    const float *weights;         /* or NULL */
    const uint16_t *types;        /* or NULL */
    const int32_t *dataset_index; /* [nodes] */
    /* [nodes] where layers add their own loops: the place of the graph's loop among the node's
     * in-edges, or their number. Else NULL. */
    const int32_t *loop_places;
    bool gives_origins; /* samples say where their edges lie in the graph, to find their features */
} SampleGraph;

/* Each row receives as many of its node's in-edges as its range has room for. */
typedef struct {
    uint64_t key;
    int32_t rows;
    const int32_t *nodes;   /* [rows] */
    const int64_t *offsets; /* [rows + 1] ranges of the other four */
    int32_t *sources;
    float *weights;   /* or NULL; the edges weigh as much more as they are fewer */
    uint16_t *types;  /* where the graph has them */
    int64_t *origins; /* where the graph gives them */
} NeighbourSample;

typedef struct {
    int64_t start;      /* of the node's in-edges */
    int32_t loop;       /* the place among them that is passed over */
    int32_t candidates; /* the others */
    int32_t count;      /* of those sampled */
} SampleRow;

/* Fills chosen[count] with distinct numbers below `bound`, rising. All such sets are equally
 * likely. In Floyd's method, each turn's own number is above all that were chosen before. */
HOST_DEVICE static inline void sample_distinct(uint64_t key, int32_t bound, int32_t count,
                                               int32_t *chosen) {
    for (int32_t done = 0; done < count; done++) {
        int32_t own = bound - count + done;
        int32_t pick = (int32_t)random_below(random_at(key, done), (uint64_t)own + 1), taken = 0;
        for (int32_t i = 0; i < done; i++)
            taken |= chosen[i] == pick;
        /* An insertion whose branches do not depend on the numbers. */
        int32_t carried = taken ? own : pick;
        for (int32_t i = 0; i < done; i++) {
            int32_t met = chosen[i];
            chosen[i] = met < carried ? met : carried;
            carried = met < carried ? carried : met;
        }
        chosen[done] = carried;
    }
}

/* The row that takes all of a node's candidates. */
HOST_DEVICE static inline SampleRow sample_whole_row(const SampleGraph *graph, int32_t node) {
    int64_t start = graph->offsets[node];
    int32_t degree = (int32_t)(graph->offsets[node + 1] - start);
    int32_t loop = graph->loop_places != NULL ? graph->loop_places[node] : degree;
    SampleRow row = {start, loop, degree - (loop < degree), degree - (loop < degree)};
    return row;
}

/* Fills places[the row's count], unless the row takes all of its candidates. */
HOST_DEVICE static inline SampleRow sample_choose(const SampleGraph *graph,
                                                  const NeighbourSample *sample, int64_t index,
                                                  int32_t *places) {
    int32_t node = sample->nodes[index];
    SampleRow row = sample_whole_row(graph, node);
    row.count = (int32_t)(sample->offsets[index + 1] - sample->offsets[index]);
    if (row.count < row.candidates)
        sample_distinct(random_at(sample->key, graph->dataset_index[node]), row.candidates,
                        row.count, places);
    return row;
}

/* Makes the row's edge i the sample's edge `to`. places[to] is that edge's place, if it has one,
 * and may be where its source goes. */
HOST_DEVICE static inline void sample_take(const SampleGraph *graph, const NeighbourSample *sample,
                                           SampleRow row, int32_t i, const int32_t *places,
                                           int64_t to) {
    int32_t place = row.count < row.candidates ? places[to] : i;
    int64_t from = row.start + place + (place >= row.loop);
    sample->sources[to] = graph->sources[from];
    if (sample->weights != NULL)
        sample->weights[to] = (graph->weights != NULL ? graph->weights[from] : 1) *
                              ((float)row.candidates / (float)row.count);
    if (sample->types != NULL)
        sample->types[to] = graph->types[from];
    if (sample->origins != NULL)
        sample->origins[to] = from;
}

#endif
