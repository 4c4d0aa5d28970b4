#include "kernels/cuda/resident.h"

#include <string.h>

#include "base/memory.h"
#include "kernels/cuda/row_blocks.h"
#include "kernels/cuda/storage.h"

static bool has_like_scales(const Sparse *matrix) {
    const float *a = matrix->row_scale, *b = matrix->column_scale;
    if (a == NULL || b == NULL || matrix->is_thinned)
        return a == b;
    return memcmp(a, b, (size_t)matrix->rows * sizeof(float)) == 0;
}

static Resident *resident_new(const Sparse *matrix, Resident *owner) {
    Resident *resident = NEW_ZEROED(Resident, 1);
    resident->host = *matrix;
    resident->owner = owner != NULL ? owner : resident;
    resident->forward = resident;
    return resident;
}

void resident_place(SparsePair *pair) {
    Sparse *forward = &pair->forward, *backward = &pair->backward;
    forward->resident = resident_new(forward, NULL);
    bool symmetric = backward->offsets == forward->offsets;
    if (symmetric && has_like_scales(forward))
        backward->resident = forward->resident;
    else if (backward->offsets != NULL)
        backward->resident = resident_new(backward, symmetric ? forward->resident : NULL);
    if (backward->offsets != NULL)
        backward->resident->forward = forward->resident;
}

static void resident_free(Resident *resident) {
    if (resident == NULL)
        return;
    row_blocks_free(resident->row_blocks);
    while (resident->tunings != NULL) {
        Tuning *tuning = resident->tunings;
        resident->tunings = tuning->next;
        free(tuning);
    }
    const DeviceMatrix *matrix = &resident->matrix;
    const void *arrays[] = {matrix->segments.indices, matrix->segments.list, matrix->values,
                            matrix->row_scale,        matrix->column_scale,  resident->features,
                            resident->feature_rows};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        storage_release((void *)arrays[i]);
    free(resident);
}

void resident_unplace(SparsePair *pair) {
    if (pair->backward.resident != pair->forward.resident)
        resident_free(pair->backward.resident);
    resident_free(pair->forward.resident);
    pair->forward.resident = pair->backward.resident = NULL;
}

static int64_t row_length(const Sparse *matrix, int64_t row) {
    return matrix->offsets[row + 1] - matrix->offsets[row];
}

/* Keeps the list in order of falling length from `first` on. */
static void insert_by_length(const Segment *first, Segment *end, Segment segment) {
    for (; end > first && end[-1].count < segment.count; end--)
        end[0] = end[-1];
    *end = segment;
}

/* The strips keep their order, for the cache. Within a strip, rows of like length come together,
 * since a warp takes as long as the longest of its rows. The hubs follow the segments. */
static void list_segments(const Sparse *matrix, int32_t most, Segments shape, Segment *list) {
    Segment *in_hub = list, *whole = list + shape.hub_segments, *hub = list + shape.count;
    for (int64_t turn = 0; turn < sparse_strips(matrix); turn++) {
        Strip strip = sparse_strip(matrix, turn);
        const Segment *first = whole;
        for (int32_t row = (int32_t)strip.first; row < strip.end; row++) {
            int64_t begin = matrix->offsets[row], length = row_length(matrix, row);
            if (length <= most) {
                insert_by_length(first, whole++, (Segment){begin, row, (int32_t)length});
                continue;
            }
            int64_t pieces = divide_up(length, most);
            *hub++ = (Segment){in_hub - list, row, (int32_t)pieces};
            for (int64_t piece = 0; piece < pieces; piece++) {
                int64_t start = length * piece / pieces, end = length * (piece + 1) / pieces;
                *in_hub++ = (Segment){begin + start, row, (int32_t)(end - start)};
            }
        }
    }
}

static Segments make_segments(const Sparse *matrix) {
    int32_t most = segment_edges(sparse_entries(matrix));
    Segments segments = {0};
    for (int64_t row = 0; row < matrix->rows; row++) {
        if (row_length(matrix, row) > most) {
            segments.hub_count++;
            segments.hub_segments += divide_up(row_length(matrix, row), most);
        }
    }
    segments.count = narrow_i32(matrix->rows - segments.hub_count + segments.hub_segments);
    Segment *list = NEW_ARRAY(Segment, segments.count + segments.hub_count);
    list_segments(matrix, most, segments, list);
    segments.list =
        storage_from_host(list, (segments.count + segments.hub_count) * (int64_t)sizeof *list);
    free(list);
    segments.hubs = segments.hub_count > 0 ? segments.list + segments.count : NULL;
    segments.indices =
        storage_from_host(matrix->indices, sparse_entries(matrix) * (int64_t)sizeof(int32_t));
    return segments;
}

Segments resident_segments(const Sparse *matrix) {
    REQUIRE(matrix->resident != NULL);
    Resident *owner = matrix->resident->owner;
    if (owner->matrix.segments.list == NULL)
        owner->matrix.segments = make_segments(&owner->host);
    return owner->matrix.segments;
}

static const float *copied_once(const float **copy, const float *array, int64_t count) {
    if (*copy == NULL && array != NULL)
        *copy = storage_from_host(array, count * (int64_t)sizeof(float));
    return *copy;
}

DeviceMatrix resident_matrix(const Sparse *matrix) {
    DeviceMatrix made = {.segments = resident_segments(matrix)};
    Resident *resident = matrix->resident;
    made.values =
        copied_once(&resident->owner->matrix.values, matrix->values, sparse_entries(matrix));
    if (matrix->is_thinned) {
        made.row_scale = matrix->row_scale;
        made.column_scale = matrix->column_scale;
        return made;
    }
    made.row_scale = copied_once(&resident->matrix.row_scale, matrix->row_scale, matrix->rows);
    made.column_scale =
        copied_once(&resident->matrix.column_scale, matrix->column_scale, matrix->columns);
    return made;
}

EntryFeatures resident_features(const Sparse *matrix) {
    Resident *resident = matrix->resident, *forward = resident->forward;
    int64_t entries = sparse_entries(matrix);
    Tensor values = tensor_packed(TYPE_F32, entries, matrix->feature_count);
    values.data =
        (void *)copied_once(&forward->features, matrix->features, entries * values.columns);
    if (resident->feature_rows == NULL && matrix->feature_rows != NULL)
        resident->feature_rows =
            storage_from_host(matrix->feature_rows, entries * (int64_t)sizeof(int64_t));
    return (EntryFeatures){values, resident->feature_rows};
}
