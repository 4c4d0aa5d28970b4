#include "tests/support/scratch.h"

#include "api/options/train_options.h"
#include "api/search/cost.h"

typedef struct {
    double seconds, bytes;
} Cost;

static Cost cost_of(const char *model, const char *option, int32_t edge_features) {
    const char *words[] = {"train", "--model", model, option};
    TrainOptions options = {0};
    OptionValues set = {.group = &TRAIN_OPTIONS, .values = &options};
    assert_int_equal(options_parse(3 + (option != NULL), (char **)words, &set, 1, NULL), STATUS_OK);
    options_free(&set, 1);
    options.eval_every = 1;
    Schema schema = {.features = 100, .classes = 10, .edge_features = edge_features};
    DataShape shape = {&schema, 1000, 20000, 500, 200, .density = 1};
    return (Cost){cost_epoch_seconds(&options, &shape), cost_bytes(&options, &shape)};
}

static void assert_dearer(Cost more, Cost less) {
    assert_true(more.seconds > less.seconds);
    assert_true(more.bytes > less.bytes);
}

static void what_a_model_adds_has_a_cost(void **state) {
    (void)state;
    assert_dearer(cost_of("gin", NULL, 0), cost_of("gcn", NULL, 0));
    assert_dearer(cost_of("gatv2", NULL, 0), cost_of("gat", NULL, 0));
    assert_dearer(cost_of("gat", NULL, 8), cost_of("gat", NULL, 0));
    assert_dearer(cost_of("sage", "--aggregate=max", 0), cost_of("sage", NULL, 0));
    assert_dearer(cost_of("gcn", "--jk=sum", 0), cost_of("gcn", NULL, 0));
    assert_true(cost_of("gcn", "--edge-dropout=0.2", 0).bytes > cost_of("gcn", NULL, 0).bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_a_model_adds_has_a_cost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
