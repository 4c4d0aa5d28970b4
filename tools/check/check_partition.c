/* Whether the METIS that is loaded finds the plain cut of a small graph. */
#include "partition/indices.h"
#include "partition/kway.h"
#include "tools/check/check_stages.h"
#include "train/comm/comm.h"

enum { CLIQUES = 2, NODES = 64, DEGREE = NODES / CLIQUES - 1 };

/* The even nodes are one clique, and the odd ones the other. */
static Status split_cliques(void) {
    int64_t offsets[NODES + 1] = {0};
    Node neighbors[NODES * DEGREE];
    int32_t loads[NODES], part_of[NODES];
    for (Node node = 0; node < NODES; node++) {
        for (int i = 0; i < DEGREE; i++)
            neighbors[offsets[node] + i] = (node + (i + 1) * CLIQUES) % NODES;
        offsets[node + 1] = offsets[node] + DEGREE;
        loads[node] = DEGREE;
    }
    Graph graph = {NODES, offsets, neighbors, .borrowed = true};
    TRY(kway_partition(&graph, loads, CLIQUES, 0, NULL, part_of));
    for (Node node = 0; node < NODES; node++)
        if ((part_of[node] == part_of[0]) != (node % CLIQUES == 0))
            return FAIL_RUN("the METIS library does not separate two cliques; install METIS 5.1 "
                            "or later");
    return STATUS_OK;
}

/* Only rank 0 ever partitions. */
void check_partition(Check *check) {
    Status status = comm_rank() == 0 ? split_cliques() : STATUS_OK;
    check_report(check, "partition", status, "METIS with %d-bit indices", indices_bits());
}
