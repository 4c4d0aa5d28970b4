#include "train/task/loss_weights.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

static const double LARGEST_WEIGHT = 1e30;

/* As scikit-learn weighs classes, and as PyTorch advises for labels. */
static void balance(double *values, const Schema *schema, const LabelCounts *counts) {
    double present = 0;
    for (int32_t c = 0; c < schema->classes; c++)
        present += counts[c].positive > 0;
    for (int32_t c = 0; c < schema->classes; c++) {
        double positive = (double)counts[c].positive, negative = (double)counts[c].negative;
        if (positive == 0 || negative == 0)
            values[c] = 1;
        else if (schema->labels == LABELS_MULTI)
            values[c] = negative / positive;
        else
            values[c] = (positive + negative) / (present * positive);
    }
}

static Status parse_list(double *values, const char *name, const char *text, const Schema *schema) {
    int64_t count = 0;
    for (const char *at = text;; at++) {
        char *end = NULL;
        double value = strtod(at, &end);
        if (end == at || (*end != ',' && *end != '\0') || !(value >= 0 && value <= LARGEST_WEIGHT))
            return FAIL_INPUT(
                "--%s must be balanced, or numbers from 0 to 1e30 with commas between "
                "them, and '%.*s' is neither",
                name, (int)strcspn(at, ","), at);
        if (count < schema->classes)
            values[count] = value;
        count++;
        at = end;
        if (*at == '\0')
            break;
    }
    bool multilabel = schema->labels == LABELS_MULTI;
    if (count != schema->classes && !(multilabel && count == 1))
        return FAIL_INPUT("--%s lists %lld weight%s, but the data has %d %s; give one for each, in "
                          "the order of their names%s",
                          name, (long long)count, count == 1 ? "" : "s", schema->classes,
                          multilabel ? "labels" : "classes", multilabel ? ", or one for all" : "");
    for (int64_t c = count; c < schema->classes; c++)
        values[c] = values[0];
    return STATUS_OK;
}

/* Only the ratios of class weights count, and extreme sizes would leave the range of floats. A
 * class without train nodes has no say. */
static void rescale(double *values, int32_t classes, const LabelCounts *counts) {
    double largest = 0;
    for (int32_t c = 0; c < classes; c++)
        largest = counts[c].positive > 0 ? fmax(largest, values[c]) : largest;
    for (int32_t c = 0; largest > 0 && c < classes; c++)
        values[c] = counts[c].positive > 0 ? values[c] / largest : 0;
}

static Status read_weights(float *weights, const char *name, const char *text, const Schema *schema,
                           const LabelCounts *counts) {
    double *values = NEW_ZEROED(double, schema->classes);
    Status status = STATUS_OK;
    if (strcmp(text, "balanced") == 0)
        balance(values, schema, counts);
    else
        status = parse_list(values, name, text, schema);
    if (schema->labels == LABELS_SINGLE)
        rescale(values, schema->classes, counts);
    for (int32_t c = 0; c < schema->classes; c++)
        weights[c] = (float)values[c];
    free(values);
    return status;
}

Status loss_weights_find(LossWeights *weights, const TrainOptions *options, const RankGraph *graph,
                         const Targets *targets) {
    const Schema *schema = &graph->set.schema;
    bool multilabel = schema->labels == LABELS_MULTI;
    *weights = (LossWeights){.divisor = (double)targets->labels[SPLIT_TRAIN]};
    if (multilabel && options->class_weight != NULL)
        return FAIL_INPUT("--class-weight is for one class per node, and the data has a label "
                          "matrix; use --pos-weight");
    if (!multilabel && options->pos_weight != NULL)
        return FAIL_INPUT("--pos-weight is for a label matrix, and the data has one class per "
                          "node; use --class-weight");
    const char *name = multilabel ? "pos-weight" : "class-weight";
    const char *text = multilabel ? options->pos_weight : options->class_weight;
    if (text == NULL)
        return STATUS_OK;

    const LabelCounts *counts = targets->counts[SPLIT_TRAIN];
    weights->values = NEW_ARRAY(float, schema->classes);
    TRY(read_weights(weights->values, name, text, schema, counts));
    double of_positives = 0;
    int64_t positives = 0;
    for (int32_t c = 0; c < schema->classes; c++) {
        of_positives += weights->values[c] * (double)counts[c].positive;
        positives += counts[c].positive;
    }
    if (of_positives == 0 && positives > 0)
        return FAIL_INPUT("--%s %s gives every %s of the train nodes the weight 0; raise one", name,
                          text, multilabel ? "positive label" : "class");
    if (!multilabel)
        weights->divisor = of_positives;
    return STATUS_OK;
}
