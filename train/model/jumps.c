/* The joined rows are a copy, so the graph layers overwrite, drop and remake their tensors as in
 * any model. A gate is linear, so the head's share of a gradient goes through it apart from the
 * next layer's share, and no type of layer need know of it. */
#include "train/model/jumps.h"

static int32_t number_of(const Model *model, int k) {
    return k - model_graph_start(&model->spec);
}

/* The columns that layer k has a part in. */
static Tensor part_of(const Jumps *jumps, const Model *model, int k) {
    int64_t width = model->spec.hidden;
    return tensor_columns(jumps->joined, model->spec.jk == JK_CAT ? number_of(model, k) * width : 0,
                          width);
}

Tensor jumps_shape(const Plan *plan, ElementType type) {
    int head = plan->stack->graph_end;
    return tensor_padded(type, plan->stages[head].targets, plan->stack->layers[head].in);
}

void jumps_add(const Jumps *jumps, const Device *device, const Model *model, int k, Tensor output) {
    Tensor part = part_of(jumps, model, k), rows = tensor_rows(output, 0, part.rows);
    bool adds = model->spec.jk == JK_SUM && number_of(model, k) > 0;
    if (model->spec.jk == JK_MAX)
        ops_raise_maximum(device, &(RunningMax){part, jumps->winners, number_of(model, k)}, rows);
    else
        ops_map(device, part, rows,
                &(Epilogue){.addend = adds ? part : NO_TENSOR, .activation = ACTIVATION_NONE});
}

void jumps_forward(Plan *plan, Engine *engine, int k, Tensor output, bool training) {
    const Model *model = plan->model;
    if (number_of(model, k) == 0) {
        plan->jumps = (Jumps){.joined = engine_take_shape(engine, jumps_shape(plan, output.type))};
        if (training && model->spec.jk == JK_MAX)
            plan->jumps.winners = engine_take_shape(engine, jumps_shape(plan, TYPE_F32));
    }
    jumps_add(&plan->jumps, &engine->device, model, k, output);
}

/* Nothing reads the columns of a concatenation twice, nor any after the first layer's turn. */
static bool has_share_in_place(const Model *model, int k) {
    return model->spec.jk == JK_CAT || number_of(model, k) == 0;
}

Tensor jumps_take_share(Plan *plan, Engine *engine, int k, const Epilogue *gate) {
    const Model *model = plan->model;
    Tensor part = part_of(&plan->jumps, model, k);
    Tensor share =
        has_share_in_place(model, k) ? part : engine_take(engine, part.rows, part.columns);
    Epilogue through = *gate;
    through.gate = tensor_rows(gate->gate, 0, part.rows);
    if (model->spec.jk == JK_MAX)
        ops_pick_winners(&engine->device, share,
                         &(RunningMax){part, plan->jumps.winners, number_of(model, k)}, &through);
    else
        ops_map(&engine->device, share, part, &through);
    if (number_of(model, k) == 0)
        engine_give(engine, plan->jumps.winners);
    return share;
}

void jumps_add_share(Plan *plan, Engine *engine, int k, Tensor share, Tensor gradient, bool adds) {
    Tensor leading = tensor_rows(gradient, 0, share.rows);
    ops_map(&engine->device, adds ? leading : gradient, adds ? leading : NO_TENSOR,
            &(Epilogue){.addend = share, .activation = ACTIVATION_NONE});
    if (number_of(plan->model, k) == 0)
        engine_give(engine, plan->jumps.joined);
    else if (!has_share_in_place(plan->model, k))
        engine_give(engine, share);
}
