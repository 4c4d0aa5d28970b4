#include "train/run/kept_structure.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/timer.h"
#include "train/graph/inductive.h"

static Status make_over(KeptStructure *kept, Engine *engine, const RankGraph *graph,
                        InductiveGraph *inductive) {
    Structure *structure = &kept->structure;
    SpectralFit fit;
    if (kept->inductive)
        TRY(inductive_graph_make(inductive, graph));
    const RankGraph *seen = kept->inductive ? &inductive->graph : graph;
    TRY(structure_open(structure, kept->spec, &graph->shard));
    TRY(structure_fit(structure, engine, seen, inductive->seen));
    if (kept->inductive)
        TRY(structure_make_rows(structure, engine, seen, &kept->step_rows, &fit));
    TRY(structure_make_rows(structure, engine, graph, &kept->rows, &fit));
    structure->agreement = fit.agreement;
    return STATUS_OK;
}

static void free_one(KeptStructure *kept) {
    structure_free(&kept->structure);
    free(kept->rows);
    free(kept->step_rows);
    free(kept);
}

Status kept_structure_find(KeptStructure **list, Engine *engine, const RankGraph *graph,
                           const TrainOptions *options, const KeptStructure **found) {
    StructureSpec spec = options->model.structure;
    for (*found = *list; *found != NULL; *found = (*found)->next)
        if (structure_width((*found)->spec) == structure_width(spec) &&
            (*found)->inductive == options->inductive)
            return STATUS_OK;
    double start = timer_now();
    KeptStructure *kept = NEW_ARRAY(KeptStructure, 1);
    *kept = (KeptStructure){.spec = spec, .inductive = options->inductive, .next = *list};
    InductiveGraph inductive = {0};
    Status status = make_over(kept, engine, graph, &inductive);
    inductive_graph_free(&inductive);
    if (status != STATUS_OK) {
        free_one(kept);
        return status;
    }
    log_detail("structure: %d columns in %.3f s", structure_width(spec), timer_now() - start);
    *found = *list = kept;
    return STATUS_OK;
}

void kept_structures_free(KeptStructure **list, bool of_split_only) {
    while (*list != NULL) {
        KeptStructure *kept = *list;
        if (of_split_only && !kept->inductive) {
            list = &kept->next;
            continue;
        }
        *list = kept->next;
        free_one(kept);
    }
}
