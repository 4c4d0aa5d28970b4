#include "train/model/fanouts.h"

#include "base/memory.h"

Status fanouts_parse(const char *option, const char *text, const ModelSpec *spec,
                     int32_t **fanouts) {
    *fanouts = NEW_ZEROED(int32_t, model_layer_count(spec));
    int64_t count = 0;
    for (const char *at = text;; at++) {
        char *end = NULL;
        long long fanout = strtoll(at, &end, 10);
        if (end == at || (*end != ',' && *end != '\0') || fanout < ALL_NEIGHBOURS || fanout == 0 ||
            fanout > INT32_MAX)
            return FAIL_INPUT(
                "--%s %s: give the neighbours to sample in each layer, such as 15,10,5, "
                "with -1 for all",
                option, text);
        if (++count <= spec->layers)
            (*fanouts)[model_graph_start(spec) + spec->layers - count] = (int32_t)fanout;
        at = end;
        if (*at == '\0')
            break;
    }
    if (count != spec->layers)
        return FAIL_INPUT(
            "--%s %s has %lld number%s, but there are %lld graph layers; give one for "
            "each, or change --layers",
            option, text, (long long)count, count == 1 ? "" : "s", (long long)spec->layers);
    return STATUS_OK;
}
