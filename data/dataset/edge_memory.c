#include "data/dataset/edge_memory.h"

#include "base/memory_limit.h"
#include "base/numbers.h"
#include "base/progress.h"

static bool reverses_untyped, reverses_typed;

void edge_memory_plan(bool untyped, bool typed) {
    reverses_untyped = untyped;
    reverses_typed = typed;
}

static int64_t ordered_bytes(bool weighted, bool typed) {
    return (int64_t)(sizeof(Node) + weighted * sizeof(float) + typed * sizeof(uint16_t));
}

/* The most for an edge once it is ordered: beside it lies a copy with its reverse, or else the
 * rarer half of the reverses, in the search for one-way edges. */
static int64_t later_bytes(int64_t ordered, bool typed) {
    bool reverses = typed ? reverses_typed : reverses_untyped;
    return ordered + (reverses ? 2 * ordered : (int64_t)sizeof(Node) / 2);
}

Status edge_memory_check_list(const EdgeList *list, int64_t count) {
    int64_t ordered = ordered_bytes(list->weighted, list->typed);
    int64_t listed = ordered + (int64_t)sizeof(Node), held = list->count * listed;
    int64_t all = (int64_t)((double)count / progress_share());
    memory_limit_expect(all * max_i64(listed + ordered, later_bytes(ordered, list->typed)) - held);
    return memory_limit_check(count * (listed + ordered) - held);
}

Status edge_memory_check_stream(const EdgeStream *stream, int64_t nodes) {
    int64_t listed = ordered_bytes(stream->weighted, stream->typed);
    int64_t ordered = listed + edge_stream_width(stream) * (int64_t)sizeof(float);
    int64_t offsets = nodes * (int64_t)sizeof(int64_t);
    /* A list is freed before the later steps. */
    int64_t freed = stream->is_in_memory ? listed + (int64_t)sizeof(Node) : 0;
    memory_limit_expect(stream->count * (later_bytes(ordered, stream->typed) - freed) +
                        2 * offsets);
    return memory_limit_check(stream->count * ordered + offsets);
}
