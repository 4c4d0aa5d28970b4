#include "data/dataset/edge_features.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"

enum { BLOCK_VALUES = 1 << 19, THREADED_SEARCHES = 1 << 12 };

void edge_features_close(EdgeFeatures *features) {
    if (features->reader.close)
        features->reader.close(features->reader.state);
    strings_free(&features->names);
    *features = (EdgeFeatures){0};
}

StringList edge_features_numbered(const char *stem, int64_t count) {
    StringList names = {0};
    for (int64_t i = 0; i < count; i++)
        strings_adopt(&names, text_format("%s[%" PRId64 "]", stem, i));
    return names;
}

bool edge_features_are_unnamed(const StringList *names) {
    return names->count > 0 && strcmp(strings_at(names, 0), EDGE_ATTR "[0]") == 0;
}

/* Placing */

typedef struct {
    int64_t edge, row; /* the row is one of Placer.repeated_rows */
} Repeat;

typedef struct {
    const EdgeStream *stream;
    Dataset *dataset;
    int64_t width;
    uint8_t *is_placed; /* a bit for each edge */
    /* The rows that came after their edge's first. */
    Repeat *repeats;
    float *repeated_rows;
    int64_t repeat_count, repeat_capacity;
} Placer;

/* A dataset's own file has each edge in its place already, which spares the search. */
static int64_t find_place(const Dataset *dataset, const EdgeBlock *block, int64_t i) {
    int64_t own = block->first + i;
    Node source = block->sources[i], target = block->targets[i];
    uint16_t type = block->types ? block->types[i] : 0;
    bool is_in_place = own >= dataset->offsets[target] && own < dataset->offsets[target + 1] &&
                       dataset->sources[own] == source &&
                       (!dataset->edge_types || dataset->edge_types[own] == type);
    return is_in_place ? own : edges_find(dataset, source, target, type);
}

static Status place_block(Placer *placer, const EdgeBlock *block, int64_t *places, float *rows) {
    const EdgeStream *stream = placer->stream;
    const FeatureReader *reader = &stream->features->reader;
    int64_t width = placer->width;
    TRY(stream->read(stream->state, block));
    TRY(reader->read(reader->state, block->first, block->count, rows));
#pragma omp parallel for if (block->count >= THREADED_SEARCHES)
    for (int64_t i = 0; i < block->count; i++)
        places[i] = find_place(placer->dataset, block, i);
    for (int64_t i = 0; i < block->count; i++) {
        int64_t edge = places[i];
        bool is_repeat = edge >= 0 && placer->is_placed[edge / 8] >> (edge % 8) & 1;
        if (edge < 0 || (is_repeat && placer->repeat_count == placer->repeat_capacity))
            return FAIL_INPUT("%s changed while it was being read; try again", stream->name);
        placer->is_placed[edge / 8] |= (uint8_t)(1U << (edge % 8));
        float *to = placer->dataset->edge_attr + edge * width;
        if (is_repeat) {
            to = placer->repeated_rows + placer->repeat_count * width;
            placer->repeats[placer->repeat_count] = (Repeat){edge, placer->repeat_count};
            placer->repeat_count++;
        }
        /* Fingerprints hash the bits, so there is one NaN and one zero. */
        for (int64_t k = 0; k < width; k++)
            to[k] = isnan(rows[i * width + k]) ? NAN : rows[i * width + k] + 0.0F;
    }
    return STATUS_OK;
}

static Status place_rows(Placer *placer) {
    const EdgeStream *stream = placer->stream;
    int64_t most = min_i64(stream->count, divide_up(BLOCK_VALUES, placer->width + 4));
    EdgeBlock block = {.sources = NEW_ARRAY(Node, most),
                       .targets = NEW_ARRAY(Node, most),
                       .types = stream->typed ? NEW_ARRAY(uint16_t, most) : NULL};
    int64_t *places = NEW_ARRAY(int64_t, most);
    float *rows = NEW_ARRAY(float, most * placer->width);
    Status status = STATUS_OK;
    progress_begin("Ordering edge features", stream->count);
    for (; block.first < stream->count && status == STATUS_OK; block.first += most) {
        block.count = min_i64(most, stream->count - block.first);
        status = place_block(placer, &block, places, rows);
        progress_update(block.first + block.count, NULL);
    }
    progress_end();
    free(block.sources);
    free(block.targets);
    free(block.types);
    free(places);
    free(rows);
    return status;
}

static int by_edge(const void *left, const void *right) {
    int64_t a = ((const Repeat *)left)->edge, b = ((const Repeat *)right)->edge;
    return (a > b) - (a < b);
}

static int rising(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* Of those that are known. They are summed in rising order, so the rows' order changes no bit. */
static float mean_of(float *values, int64_t count) {
    int64_t known = 0;
    for (int64_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[known++] = values[i];
    if (known > 2)
        qsort(values, (size_t)known, sizeof *values, rising);
    double sum = 0;
    for (int64_t i = 0; i < known; i++)
        sum += values[i];
    return known > 0 ? (float)(sum / (double)known) : NAN;
}

static void average_repeats(const Placer *placer) {
    const Repeat *repeats = placer->repeats;
    int64_t count = placer->repeat_count, width = placer->width, capacity = 0;
    float *values = NULL;
    qsort(placer->repeats, (size_t)count, sizeof *repeats, by_edge);
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && repeats[end].edge == repeats[first].edge)
            end++;
        values = memory_reserve(values, &capacity, end - first + 1, sizeof *values);
        float *row = placer->dataset->edge_attr + repeats[first].edge * width;
        for (int64_t k = 0; k < width; k++) {
            for (int64_t i = first; i < end; i++)
                values[i - first] = placer->repeated_rows[repeats[i].row * width + k];
            values[end - first] = row[k];
            row[k] = mean_of(values, end - first + 1);
        }
    }
    free(values);
}

static Status place_all(Placer *placer) {
    Dataset *dataset = placer->dataset;
    TRY_ARRAY(dataset->edge_attr, dataset->edges * placer->width);
    TRY_ZEROED(placer->is_placed, divide_up(dataset->edges, 8));
    TRY_ARRAY(placer->repeats, placer->repeat_capacity);
    TRY_ARRAY(placer->repeated_rows, placer->repeat_capacity * placer->width);
    TRY(place_rows(placer));
    average_repeats(placer);
    return STATUS_OK;
}

Status edge_features_place(const EdgeStream *stream, Dataset *dataset) {
    StringList names = strings_copy(&stream->features->names);
    strings_free(&dataset->schema.edge_feature_names);
    dataset->schema.edge_feature_names = names;
    dataset->schema.edge_features = narrow_i32(names.count);
    if (names.count > MAX_EDGE_FEATURES)
        return FAIL_INPUT("%s has %s features for each edge, above the limit of %s; choose fewer "
                          "with --edge-feature-columns",
                          stream->name, text_count(names.count).text,
                          text_count(MAX_EDGE_FEATURES).text);
    Placer placer = {stream, dataset, names.count,
                     .repeat_capacity = stream->count - dataset->edges};
    Status status = place_all(&placer);
    free(placer.is_placed);
    free(placer.repeats);
    free(placer.repeated_rows);
    return status;
}

/* Mirroring */

Status edge_features_mirror(const Dataset *dataset, Dataset *mirrored) {
    int64_t width = dataset->schema.edge_features;
    TRY_ARRAY(mirrored->edge_attr, mirrored->edges * width);
#pragma omp parallel for schedule(dynamic, 256) if (mirrored->edges >= THREADED_EDGES)
    for (Node target = 0; target < (Node)dataset->nodes; target++) {
        int64_t own = dataset->offsets[target];
        for (int64_t at = mirrored->offsets[target]; at < mirrored->offsets[target + 1]; at++) {
            Node source = mirrored->sources[at];
            bool was_there = own < dataset->offsets[target + 1] && dataset->sources[own] == source;
            int64_t from = was_there ? own++ : edges_find(dataset, target, source, 0);
            memcpy(mirrored->edge_attr + at * width, dataset->edge_attr + from * width,
                   (size_t)width * sizeof(float));
        }
    }
    return STATUS_OK;
}

/* Files */

typedef struct {
    H5File *file;
    int64_t width;
} Stored;

static Status read_stored(void *state, int64_t first, int64_t count, float *rows) {
    const Stored *stored = state;
    return edge_attr_read(stored->file, first, H5_MATRIX(count, stored->width), rows);
}

Status edge_features_open(H5File *file, int64_t edges, EdgeFeatures *features) {
    *features = (EdgeFeatures){0};
    if (!h5_has_array(file, EDGE_ATTR))
        return STATUS_OK;
    H5Shape shape;
    TRY(h5_describe(file, EDGE_ATTR, NULL, &shape));
    int64_t width = shape.dims[1];
    if (shape.rank != 2 || shape.dims[0] != edges || width < 1 || width > MAX_EDGE_FEATURES)
        return FAIL_INPUT("%s: " EDGE_ATTR " must have a row for each of the %s edges, and 1 to %s "
                          "columns",
                          h5_path(file), text_count(edges).text,
                          text_count(MAX_EDGE_FEATURES).text);
    features->reader = (FeatureReader){
        read_stored, free, .state = memory_copy(&(Stored){file, width}, 1, sizeof(Stored))};
    if (!h5_has_array(file, EDGE_FEATURE_NAMES)) {
        features->names = edge_features_numbered(EDGE_ATTR, width);
        return STATUS_OK;
    }
    TRY(h5_read_strings(file, EDGE_FEATURE_NAMES, &features->names));
    if (features->names.count != width)
        return FAIL_INPUT("%s: " EDGE_FEATURE_NAMES " has %s names, but the data needs %s; mend or "
                          "delete it",
                          h5_path(file), text_count(features->names.count).text,
                          text_count(width).text);
    return STATUS_OK;
}
