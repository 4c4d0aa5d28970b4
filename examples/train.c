/* Trains two models on a graph through libhalograph, and prints their test scores.
 *
 *     cc train.c $(pkg-config --cflags --libs halograph) -o train
 *     ./train graph.h5
 */
#include <halograph.h>
#include <stdio.h>

static void show_notice(void *model, HalographLevel level, const char *text) {
    if (level == HALOGRAPH_NOTICE || level == HALOGRAPH_ERROR)
        fprintf(stderr, "%s: %s\n", (const char *)model, text);
}

/* Writes the run to a folder that is named after the model, unless it is there already. */
static HalographStatus train(const char *graph, char *model, double *score) {
    HalographCaller caller = {.message = show_notice, .context = model};
    const char *arguments[] = {graph,         "--model", model, "--hidden=32",
                               "--epochs=30", "-o",      model, NULL};
    HalographStatus status = halograph_train(&caller, arguments);
    if (status != HALOGRAPH_OK && status != HALOGRAPH_OUTPUT_EXISTS)
        return status;
    return halograph_run_number(model, "test.micro_f1", score);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s GRAPH\n", argv[0]);
        return 2;
    }
    char *models[] = {"gcn", "sage"};
    for (int i = 0; i < 2; i++) {
        double score = 0;
        if (train(argv[1], models[i], &score) != HALOGRAPH_OK) {
            fprintf(stderr, "%s: %s\n", models[i], halograph_message());
            return 1;
        }
        printf("%-4s test micro-F1 %.4f\n", models[i], score);
    }
    return 0;
}
