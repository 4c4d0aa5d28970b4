/* For callers that do not use LayerType and Stack yet. Nothing new may use these. */
#ifndef TRAIN_MODEL_OLD_NAMES_H
#define TRAIN_MODEL_OLD_NAMES_H

#include "train/input/inputs.h"
#include "train/model/fanouts.h"
#include "train/sample/batch.h"

enum { MODEL_GCN, MODEL_CACHED_GCN, MODEL_RGCN = 4 };
enum { LAYER_DENSE };

#define STACK_OF(model)                                                                            \
    _Generic(model, const Stack * : (model), default : &((const Model *)(model))->stack)
#define plan_empty(model) plan_empty(STACK_OF(model))
#define plan_build(plan, engine, model, ...) plan_build(plan, engine, STACK_OF(model), __VA_ARGS__)
#define plan_choose_rows(plan, model, ...) plan_choose_rows(plan, STACK_OF(model), __VA_ARGS__)
#define inputs_open(to, engine, model, ...) inputs_open(to, engine, STACK_OF(model), __VA_ARGS__)
#define batch_source_make(model, graph, inputs, ...)                                               \
    batch_source_make(STACK_OF(model), graph, &(inputs)->stored, __VA_ARGS__)
#define rank_graph_forget_relations model_merge_relations
#define rank_graph_notice_unused_weights model_notice_unused_weights

#endif
