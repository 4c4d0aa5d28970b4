/* All that differs between one type of layer and another. Each type has a file in this folder, and
 * nothing outside that file asks which type it has. */
#ifndef TRAIN_MODEL_LAYERS_LAYER_TYPE_H
#define TRAIN_MODEL_LAYERS_LAYER_TYPE_H

#include "train/plan/stack.h"

typedef struct Layer Layer;
typedef struct LayerPass LayerPass;
typedef struct Module Module;

typedef struct {
    const char *name, *value; /* as typed */
} OptionDefault;

typedef enum { AGGREGATE_MEAN, AGGREGATE_SUM, AGGREGATE_MAX, AGGREGATE_COUNT } Aggregate;

typedef struct LayerType {
    /* Each list ends with a NULL name, and may be NULL. */
    const char *const *options;    /* those that it takes and some other types do not */
    const OptionDefault *defaults; /* where they differ from the options' own */
    const struct LayerType
        *variants[AGGREGATE_COUNT]; /* those that --aggregate puts in its place */

    Aggregation aggregation;
    ProductOrder order;  /* ORDER_AGGREGATE_FIRST where there is a cost */
    OrderCost *cost;     /* lets it transform first where that is cheaper; may be NULL */
    bool has_inner_rows; /* after a ReLU, as wide as --hidden even in a last layer */

    /* Names its parameters and sets their initial values. */
    void (*declare)(Module module, Layer *layer);
    void (*declare_buffers)(Module module, Layer *layer); /* which have no gradient; may be NULL */
    size_t state_size;                                    /* of layer->state, which starts zeroed */
    /* For tensors in its state that are no parameters. Both may be NULL. */
    void (*make_constants)(Layer *layer, const Device *device);
    void (*free_constants)(Layer *layer, const Device *device);

    /* Makes saved.transformed and saved.target_rows again. NULL where there is only H W. */
    void (*transform)(const LayerPass *pass);
    /* See layer.h. */
    Tensor (*forward)(const LayerPass *pass, Epilogue epilogue);
    Tensor (*backward)(const LayerPass *pass, Tensor gradient, const Epilogue *gate);
} LayerType;

/* The choices of --model, as options and files spell them, and their types. The names end with
 * NULL. */
extern const char *const MODEL_NAMES[];
extern const LayerType *const MODEL_TYPES[];
/* The same names, and then "auto". */
extern const char *const MODEL_CHOICES[];
/* That of --pre-layers and --post-layers. */
extern const LayerType dense_layer;

bool layer_type_takes(const LayerType *type, const char *option);

/* For messages: the models that have a property, as "a or b". Empty where none has it. */
typedef struct {
    char text[128];
} ModelNames;

ModelNames models_taking(const char *option);
ModelNames models_using_weights(void);
ModelNames models_using_relations(void);

#endif
