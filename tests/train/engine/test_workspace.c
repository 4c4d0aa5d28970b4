#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "train/engine/workspace.h"

enum { SLOTS = 6, STEPS = 80 };

static bool overlap(Tensor a, Tensor b) {
    const char *first = a.data, *second = b.data;
    return first < second + tensor_bytes(b) && second < first + tensor_bytes(a);
}

/* Takes and gives at random, and checks each new tensor against those alive. */
static void random_pass(Workspace *workspace, MemoryPlan *memory_plan, uint64_t key) {
    Tensor alive[SLOTS] = {0};
    workspace_begin(workspace, memory_plan);
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t slot = random_below(random_at(key, 2 * step), SLOTS);
        workspace_give(workspace, alive[slot]);
        int64_t rows = 1 + (int64_t)random_below(random_at(key, 2 * step + 1), 500);
        alive[slot] = workspace_take(workspace, tensor_packed(TYPE_F32, rows, 3));
        if (workspace->device->tracing)
            continue;
        const char *end = (const char *)workspace->block.data + workspace->block.rows;
        assert_true((const char *)alive[slot].data + tensor_bytes(alive[slot]) <= end);
        for (uint64_t other = 0; other < SLOTS; other++)
            assert_true(other == slot || alive[other].allocation == 0 ||
                        !overlap(alive[other], alive[slot]));
    }
    for (int slot = 0; slot < SLOTS; slot++)
        workspace_give(workspace, alive[slot]);
    workspace_end(workspace);
}

static void living_tensors_never_overlap(void **state) {
    (void)state;
    Device device;
    assert_int_equal(device_open("ref", &device), STATUS_OK);
    Workspace workspace = {.device = &device};
    for (uint64_t seed = 0; seed < 50; seed++) {
        MemoryPlan memory_plan = {0};
        device.tracing = true;
        random_pass(&workspace, &memory_plan, random_mix(seed));
        device.tracing = false;
        random_pass(&workspace, &memory_plan, random_mix(seed));
        memory_plan_free(&memory_plan);
    }
    workspace_free(&workspace);
}

static void a_chain_of_layers_needs_two_buffers(void **state) {
    (void)state;
    Device device = {.tracing = true};
    Workspace workspace = {.device = &device};
    MemoryPlan memory_plan = {0};
    Tensor shape = tensor_packed(TYPE_F32, 64, 16), input = NO_TENSOR;
    workspace_begin(&workspace, &memory_plan);
    for (int layer = 0; layer < 9; layer++) {
        Tensor output = workspace_take(&workspace, shape);
        workspace_give(&workspace, input);
        input = output;
    }
    workspace_give(&workspace, input);
    workspace_end(&workspace);
    assert_int_equal(workspace.needed_bytes, 2 * tensor_bytes(shape));
    memory_plan_free(&memory_plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(living_tensors_never_overlap),
        cmocka_unit_test(a_chain_of_layers_needs_two_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
