#include "train/task/classifier.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/csv.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"

static void put_number(FILE *csv, double value) {
    if (isnan(value))
        (void)fputc(',', csv);
    else
        (void)fprintf(csv, ",%.9g", value);
}

static bool has_thresholds(const Schema *schema) {
    return task_of(schema)->has_thresholds(schema->classes);
}

/* The log-odds above which a class is predicted. */
static double threshold_of(const Classifier *classifier, int32_t c) {
    const float *thresholds = classifier->thresholds;
    if (thresholds == NULL)
        return 0;
    return thresholds[c] - (classifier->true_labels.rules->is_exclusive ? thresholds[1 - c] : 0);
}

double class_report_threshold(const Classifier *classifier, int32_t c) {
    return 1 / (1 + exp(-threshold_of(classifier, c)));
}

static void put_row(FILE *csv, const Classifier *classifier, Split split, int32_t c,
                    const char *name) {
    unsigned reported = classifier->scores[split].reported;
    ClassCounts counts = classifier->confusions[split].counts[c];
    (void)fprintf(csv, "%s,", split_name(split));
    (void)csv_put_text(csv, name);
    int64_t support = counts.true_positives + counts.false_negatives;
    (void)fprintf(csv, ",%lld", (long long)support);
    put_number(csv, class_precision(counts));
    put_number(csv, class_recall(counts));
    put_number(csv, class_f1(counts));
    if (reported & METRIC_BIT(METRIC_ROC_AUC))
        put_number(csv, classifier->rankings[split][c].roc_auc);
    if (reported & METRIC_BIT(METRIC_AVERAGE_PRECISION))
        put_number(csv, classifier->rankings[split][c].average_precision);
    if (has_thresholds(classifier->true_labels.schema)) {
        put_number(csv, threshold_of(classifier, c));
        put_number(csv, class_report_threshold(classifier, c));
    }
    (void)fputc('\n', csv);
}

static bool put_table(FILE *csv, const Schema *schema, const Classifier *classifier) {
    unsigned reported = classifier->scores[SPLIT_TRAIN].reported;
    if (csv_needs_mark(&schema->class_names))
        (void)fputs(CSV_BYTE_ORDER_MARK, csv);
    (void)fprintf(csv, "split,class,support,precision,recall,f1%s%s%s\n",
                  reported & METRIC_BIT(METRIC_ROC_AUC) ? ",roc_auc" : "",
                  reported & METRIC_BIT(METRIC_AVERAGE_PRECISION) ? ",average_precision" : "",
                  has_thresholds(schema) ? ",threshold,threshold_probability" : "");
    StringList names = schema_class_labels(schema);
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        for (int32_t c = 0; classifier->scores[split].nodes > 0 && c < schema->classes; c++)
            put_row(csv, classifier, split, c, strings_at(&names, c));
    strings_free(&names);
    return !ferror(csv);
}

static void notice_guards(const StringList *names) {
    for (int64_t c = 0; c < names->count; c++) {
        if (csv_needs_guard(strings_at(names, c))) {
            log_notice(
                "in classes.csv, a ' stands before the names that a spreadsheet would change "
                "or run as formulas, such as %.80s",
                strings_at(names, c));
            return;
        }
    }
}

Status class_report_write(const void *scorer, const char *path) {
    if (comm_rank() != 0)
        return STATUS_OK;
    const Classifier *classifier = scorer;
    const Schema *schema = classifier->true_labels.schema;
    notice_guards(&schema->class_names);
    char *draft = file_draft_path(path);
    FILE *csv = fopen(draft, "we");
    bool written = csv != NULL && put_table(csv, schema, classifier);
    written = csv != NULL && fclose(csv) == 0 && written;
    Status status = file_publish(
        draft, path, written ? STATUS_OK : FAIL_RUN("cannot write %s: %s", path, strerror(errno)));
    free(draft);
    return status;
}
