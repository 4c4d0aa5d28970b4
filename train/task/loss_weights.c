#include "train/task/loss_weights.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

static const double LARGEST_WEIGHT = 1e30;

static void balance(double *values, const LossWeighting *weighting, int32_t classes,
                    const LabelCounts *counts) {
    double present = 0;
    for (int32_t c = 0; c < classes; c++)
        present += counts[c].positive > 0;
    for (int32_t c = 0; c < classes; c++) {
        double positive = (double)counts[c].positive, negative = (double)counts[c].negative;
        values[c] =
            positive == 0 || negative == 0 ? 1 : weighting->balanced(positive, negative, present);
    }
}

static Status parse_list(double *values, const LossWeighting *weighting, const char *text,
                         int32_t classes) {
    const char *name = weighting->option;
    int64_t count = 0;
    for (const char *at = text;; at++) {
        char *end = NULL;
        double value = strtod(at, &end);
        if (end == at || (*end != ',' && *end != '\0') || !(value >= 0 && value <= LARGEST_WEIGHT))
            return FAIL_INPUT(
                "--%s must be balanced, or numbers from 0 to 1e30 with commas between "
                "them, and '%.*s' is neither",
                name, (int)strcspn(at, ","), at);
        if (count < classes)
            values[count] = value;
        count++;
        at = end;
        if (*at == '\0')
            break;
    }
    if (count != classes && !(weighting->one_for_all && count == 1))
        return FAIL_INPUT("--%s lists %lld weight%s, but the data has %d %s; give one for each, in "
                          "the order of their names%s",
                          name, (long long)count, count == 1 ? "" : "s", classes,
                          weighting->outputs, weighting->one_for_all ? ", or one for all" : "");
    for (int64_t c = count; c < classes; c++)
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

Status loss_weights_find(LossWeights *weights, const LossWeighting *weighting, const char *text,
                         int32_t classes, const Targets *targets) {
    *weights = (LossWeights){.divisor = (double)targets->labels[SPLIT_TRAIN]};
    if (text == NULL)
        return STATUS_OK;
    const LabelCounts *counts = targets->counts[SPLIT_TRAIN];
    double *values = NEW_ZEROED(double, classes);
    Status status = STATUS_OK;
    if (strcmp(text, "balanced") == 0)
        balance(values, weighting, classes, counts);
    else
        status = parse_list(values, weighting, text, classes);
    if (weighting->is_mean)
        rescale(values, classes, counts);

    weights->values = NEW_ARRAY(float, classes);
    double of_positives = 0;
    int64_t positives = 0;
    for (int32_t c = 0; c < classes; c++) {
        weights->values[c] = (float)values[c];
        of_positives += weights->values[c] * (double)counts[c].positive;
        positives += counts[c].positive;
    }
    free(values);
    TRY(status);
    if (of_positives == 0 && positives > 0)
        return FAIL_INPUT("--%s %s gives every %s of the train nodes the weight 0; raise one",
                          weighting->option, text, weighting->weighed);
    weights->is_mean = weighting->is_mean;
    if (weighting->is_mean)
        weights->divisor = of_positives;
    return STATUS_OK;
}
