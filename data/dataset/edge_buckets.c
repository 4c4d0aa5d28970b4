#include "data/dataset/edge_buckets.h"

#include <omp.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/csr.h"

enum {
    KEY_BITS = 32,
    BUCKET_EDGES = 1 << 14, /* at most, on average */
    MAX_ROW_BITS = 14,
    FILE_BLOCK_EDGES = 1 << 20,
    MEMORY_BLOCK_EDGES = 1 << 12,
    SLICES_PER_THREAD = 4,
    EDGES_PER_CURSOR = 32, /* at least, so that cursors take little memory */
    MIN_DIGIT_BITS = 4,
    MAX_DIGIT_BITS = 11,
};

/* Many buckets miss the cache after all. So dealing fetches cursors this many edges ahead, and each
 * bucket's next cache line. */
static const int64_t AHEAD = 32, LINE_KEYS = 64 / sizeof(uint32_t);

static int bits_of(int64_t value) {
    return value > 0 ? 64 - __builtin_clzll((uint64_t)value) : 0;
}

/* Dealing */

typedef struct {
    int64_t next, end;
} Cursor;

/* Threads take slices of the stream, each of which has its own stretch of every bucket. */
typedef struct {
    const EdgeStream *stream;
    EdgeBuckets *buckets;
    int64_t nodes;
    const int64_t *room;
    int64_t slices;
    Cursor *cursors; /* [slices][buckets] */
    bool shows_progress;
    int64_t done;
} Dealer;

static void count_block(const EdgeBlock *block, int row_bits, Cursor *cursors) {
    for (int64_t i = 0, count = block->count; i < count; i++)
        cursors[block->targets[i] >> row_bits].end++;
}

/* Returns false if a stretch overflows, so that the second reading differs from the first. */
__attribute__((always_inline)) static inline bool deal_edges(EdgeBlock block, EdgeBuckets buckets,
                                                             Cursor *cursors, bool has_extras) {
    KeyedEdges edges = buckets.edges;
    int row_bits = buckets.row_bits;
    for (int64_t i = 0; i < block.count; i++) {
        if (i + AHEAD < block.count)
            __builtin_prefetch(cursors + (block.targets[i + AHEAD] >> row_bits));
        Cursor *cursor = cursors + (block.targets[i] >> row_bits);
        if (cursor->next == cursor->end)
            return false;
        uint32_t row = (uint32_t)block.targets[i] & ((UINT32_C(1) << row_bits) - 1);
        int64_t edge = cursor->next++;
        edges.keys[edge] = row << buckets.source_bits | (uint32_t)block.sources[i];
        __builtin_prefetch(edges.keys + edge + LINE_KEYS, 1);
        if (has_extras && edges.weights && block.weights)
            edges.weights[edge] = block.weights[i];
        if (has_extras && edges.types && block.types)
            edges.types[edge] = block.types[i];
    }
    return true;
}

__attribute__((noinline)) static bool deal_block(EdgeBlock block, EdgeBuckets buckets,
                                                 Cursor *cursors) {
    return block.weights || block.types ? deal_edges(block, buckets, cursors, true)
                                        : deal_edges(block, buckets, cursors, false);
}

static Status pass_slice(Dealer *dealer, int64_t slice, bool deals) {
    const EdgeStream *stream = dealer->stream;
    int64_t share = divide_up(stream->count, dealer->slices);
    int64_t end = min_i64(stream->count, (slice + 1) * share);
    int64_t most = min_i64(share, stream->is_in_memory ? MEMORY_BLOCK_EDGES : FILE_BLOCK_EDGES);
    EdgeBlock block = {.first = slice * share,
                       .sources = deals ? NEW_ARRAY(Node, most) : NULL,
                       .targets = NEW_ARRAY(Node, most),
                       .weights = deals && stream->weighted ? NEW_ARRAY(float, most) : NULL,
                       .types = deals && stream->typed ? NEW_ARRAY(uint16_t, most) : NULL};
    Cursor *cursors = dealer->cursors + slice * dealer->buckets->count;
    Status status = STATUS_OK;
    for (; block.first < end && status == STATUS_OK; block.first += most) {
        block.count = min_i64(most, end - block.first);
        status = stream->read(stream->state, &block);
        if (status == STATUS_OK && !deals)
            count_block(&block, dealer->buckets->row_bits, cursors);
        else if (status == STATUS_OK && !deal_block(block, *dealer->buckets, cursors))
            status = FAIL_INPUT("%s changed while it was being read; try again", stream->name);
        int64_t done = __atomic_add_fetch(&dealer->done, block.count, __ATOMIC_RELAXED);
        if (dealer->shows_progress && omp_get_thread_num() == 0)
            progress_update(done, NULL);
    }
    free(block.sources);
    free(block.targets);
    free(block.weights);
    free(block.types);
    return status;
}

static Status pass_stream(Dealer *dealer, bool deals) {
    if (dealer->slices == 1)
        return pass_slice(dealer, 0, deals);
#pragma omp parallel for schedule(dynamic)
    for (int64_t slice = 0; slice < dealer->slices; slice++)
        REQUIRE(pass_slice(dealer, slice, deals) == STATUS_OK);
    return STATUS_OK;
}

/* Turns the counts in `end` into stretches. */
static void lay_out(const Dealer *dealer) {
    EdgeBuckets *buckets = dealer->buckets;
    int64_t edges = 0;
    for (int64_t bucket = 0; bucket < buckets->count; bucket++) {
        if (dealer->room)
            edges += dealer->room[min_i64((bucket + 1) << buckets->row_bits, dealer->nodes)] -
                     dealer->room[bucket << buckets->row_bits];
        buckets->firsts[bucket] = edges;
        for (int64_t slice = 0; slice < dealer->slices; slice++) {
            Cursor *cursor = dealer->cursors + slice * buckets->count + bucket;
            *cursor = (Cursor){edges, edges + cursor->end};
            edges = cursor->end;
        }
        buckets->starts[bucket + 1] = edges;
    }
}

static Status count_and_deal(Dealer *dealer) {
    const EdgeStream *stream = dealer->stream;
    EdgeBuckets *buckets = dealer->buckets;
    TRY_ZEROED(buckets->starts, buckets->count + 1);
    TRY_ARRAY(buckets->firsts, buckets->count);
    TRY_ZEROED(dealer->cursors, dealer->slices * buckets->count);
    TRY(pass_stream(dealer, false));
    lay_out(dealer);
    KeyedEdges *edges = &buckets->edges;
    int64_t count = buckets->starts[buckets->count];
    TRY(memory_try_aligned((void *)&edges->keys,
                           (count + LINE_KEYS) * (int64_t)sizeof *edges->keys));
    if (stream->weighted)
        TRY_ARRAY(edges->weights, count);
    if (stream->typed)
        TRY_ARRAY(edges->types, count);
    return pass_stream(dealer, true);
}

Status edge_buckets_fill(const EdgeStream *stream, int64_t nodes, const int64_t *room,
                         const char *label, EdgeBuckets *buckets) {
    int source_bits = bits_of(nodes - 1);
    int64_t rows = BUCKET_EDGES * nodes / max_i64(stream->count, 1);
    int row_bits = (int)min_i64(bits_of(rows / 2), min_i64(MAX_ROW_BITS, KEY_BITS - source_bits));
    *buckets = (EdgeBuckets){source_bits, row_bits, .count = divide_up(nodes, 1 << row_bits)};
    Dealer dealer = {stream, buckets,     nodes,
                     room,   .slices = 1, .shows_progress = !omp_in_parallel()};
    if (stream->is_in_memory && stream->count >= THREADED_EDGES)
        dealer.slices = min_i64((int64_t)SLICES_PER_THREAD * omp_get_max_threads(),
                                divide_up(stream->count, EDGES_PER_CURSOR * buckets->count));
    if (dealer.shows_progress)
        progress_begin(label, 2 * stream->count);
    Status status = count_and_deal(&dealer);
    if (dealer.shows_progress)
        progress_end();
    free(dealer.cursors);
    return status;
}

static void free_edges(KeyedEdges *edges) {
    free(edges->keys);
    free(edges->weights);
    free(edges->types);
}

void edge_buckets_free(EdgeBuckets *buckets) {
    free(buckets->starts);
    free(buckets->firsts);
    free_edges(&buckets->edges);
    *buckets = (EdgeBuckets){0};
}

/* Sorting, by the least significant digit first */

typedef struct {
    KeyedEdges edges, spare;
    int64_t length;
} Sorting;

/* Inlined for each kind of edge, so that its loops test nothing. */
__attribute__((always_inline)) static inline void
sort_by_digit(Sorting *sorting, int shift, int bits, bool of_type, bool has_extras) {
    KeyedEdges from = sorting->edges, to = sorting->spare;
    int64_t length = sorting->length, next[(1 << MAX_DIGIT_BITS) + 1];
    uint32_t mask = (UINT32_C(1) << bits) - 1;
    memset(next, 0, ((size_t)mask + 2) * sizeof *next);
    for (int64_t i = 0; i < length; i++)
        next[((of_type ? from.types[i] : from.keys[i]) >> shift & mask) + 1]++;
    csr_sum_lengths(next, mask);
    for (int64_t i = 0; i < length; i++) {
        int64_t at = next[(of_type ? from.types[i] : from.keys[i]) >> shift & mask]++;
        to.keys[at] = from.keys[i];
        if (has_extras && from.weights && to.weights)
            to.weights[at] = from.weights[i];
        if (has_extras && from.types && to.types)
            to.types[at] = from.types[i];
    }
    *sorting = (Sorting){to, from, length};
}

/* By the bits [first, end) of the types or the keys. */
static void sort_by_bits(Sorting *sorting, int first, int end, bool of_type) {
    int64_t widest = min_i64(MAX_DIGIT_BITS, max_i64(MIN_DIGIT_BITS, bits_of(sorting->length)));
    for (int bits = 0; first < end; first += bits) {
        bits = (int)divide_up(end - first, divide_up(end - first, widest));
        if (of_type)
            sort_by_digit(sorting, first, bits, true, true);
        else if (sorting->edges.weights || sorting->edges.types)
            sort_by_digit(sorting, first, bits, false, true);
        else
            sort_by_digit(sorting, first, bits, false, false);
    }
}

/* Whether they are in order by these bits of the key, and then by type. */
static bool is_in_order(KeyedEdges edges, int64_t length, uint32_t mask) {
    enum { SPAN = 64 };
    int64_t i = 1;
    for (; !edges.types && i + SPAN <= length; i += SPAN) {
        const uint32_t *keys = edges.keys + i;
        uint32_t falls = 0;
        for (int k = 0; k < SPAN; k++)
            falls |= (keys[k - 1] & mask) > (keys[k] & mask);
        if (falls)
            return false;
    }
    for (; i < length; i++) {
        uint32_t before = edges.keys[i - 1] & mask, key = edges.keys[i] & mask;
        if (before > key || (edges.types && before == key && edges.types[i - 1] > edges.types[i]))
            return false;
    }
    return true;
}

KeyedEdges edge_buckets_sort(const EdgeBuckets *buckets, int64_t bucket, BucketScratch *scratch) {
    KeyedEdges edges = edge_buckets_from(buckets, buckets->firsts[bucket]);
    int64_t length = edge_buckets_length(buckets, bucket);
    if (is_in_order(edges, length, UINT32_MAX))
        return edges;
    if (length > scratch->capacity) {
        bucket_scratch_free(scratch);
        *scratch = (BucketScratch){{NEW_ARRAY(uint32_t, length),
                                    edges.weights ? NEW_ARRAY(float, length) : NULL,
                                    edges.types ? NEW_ARRAY(uint16_t, length) : NULL},
                                   length};
    }
    Sorting sorting = {edges, scratch->edges, length};
    int source_bits = buckets->source_bits;
    bool is_by_source = is_in_order(edges, length, (uint32_t)key_source(UINT32_MAX, source_bits));
    if (edges.types && !is_by_source) {
        uint16_t used = 0;
        for (int64_t i = 0; i < length; i++)
            used |= edges.types[i];
        sort_by_bits(&sorting, 0, bits_of(used), true);
    }
    sort_by_bits(&sorting, is_by_source ? source_bits : 0, source_bits + buckets->row_bits, false);
    return sorting.edges;
}

void bucket_scratch_free(BucketScratch *scratch) {
    free_edges(&scratch->edges);
    *scratch = (BucketScratch){0};
}
