#include "train/engine/workspace.h"

#include "base/memory.h"
#include "base/numbers.h"

enum { ALIGNMENT = 256, STILL_OUT = -1 };

void workspace_reserve(Workspace *workspace) {
    if (workspace->block.data != NULL && workspace->block.rows >= workspace->needed_bytes)
        return;
    device_free(workspace->device, &workspace->block);
    memory_trim();
    int64_t bytes = workspace->needed_bytes + (workspace->varies ? workspace->needed_bytes / 8 : 0);
    workspace->block = device_tensor(workspace->device, tensor_packed(TYPE_I8, bytes, 1));
}

void workspace_begin(Workspace *workspace, Ledger *ledger) {
    workspace->ledger = ledger;
    workspace->made = workspace->out = 0;
    if (workspace->device->rehearsing)
        ledger->count = 0;
    else
        workspace_reserve(workspace);
}

Tensor workspace_take(Workspace *workspace, Tensor shape) {
    Ledger *ledger = workspace->ledger;
    int64_t bytes = round_up(tensor_bytes(shape), ALIGNMENT);
    if (workspace->device->rehearsing) {
        ledger->loans =
            memory_reserve(ledger->loans, &ledger->capacity, ledger->count + 1, sizeof(Loan));
        ledger->loans[ledger->count++] =
            (Loan){.bytes = bytes, .taken = workspace->made, .given = STILL_OUT};
        shape.data = NULL;
    } else {
        REQUIRE(workspace->made < ledger->count && ledger->loans[workspace->made].bytes == bytes);
        shape.data = tensor_address(workspace->block, ledger->loans[workspace->made].offset, 0);
    }
    workspace->out++;
    shape.loan = ++workspace->made;
    return shape;
}

void workspace_give(Workspace *workspace, Tensor tensor) {
    if (tensor.loan == 0)
        return;
    Loan *loan = &workspace->ledger->loans[tensor.loan - 1];
    REQUIRE(loan->given == (workspace->device->rehearsing ? STILL_OUT : workspace->made));
    loan->given = workspace->made;
    workspace->out--;
}

static int larger_first(const void *left, const void *right) {
    const Loan *a = *(Loan *const *)left, *b = *(Loan *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->taken - b->taken;
}

static bool collide(const Loan *a, const Loan *b) {
    return a->taken < b->given && b->taken < a->given && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

/* Largest first, each at the lowest offset that is free throughout its life. */
static void place_loans(Ledger *ledger) {
    Loan **order = NEW_ARRAY(Loan *, ledger->count);
    for (int64_t i = 0; i < ledger->count; i++)
        order[i] = &ledger->loans[i];
    qsort(order, (size_t)ledger->count, sizeof(Loan *), larger_first);
    ledger->bytes = 0;
    for (int64_t i = 0; i < ledger->count; i++) {
        Loan *loan = order[i];
        for (bool moved = true; moved;) {
            moved = false;
            for (int64_t placed = 0; placed < i; placed++) {
                if (collide(loan, order[placed])) {
                    loan->offset = order[placed]->offset + order[placed]->bytes;
                    moved = true;
                }
            }
        }
        ledger->bytes = max_i64(ledger->bytes, loan->offset + loan->bytes);
    }
    free(order);
}

void workspace_end(Workspace *workspace) {
    REQUIRE(workspace->out == 0 && workspace->made == workspace->ledger->count);
    if (workspace->device->rehearsing) {
        place_loans(workspace->ledger);
        workspace->needed_bytes = max_i64(workspace->needed_bytes, workspace->ledger->bytes);
    }
    workspace->ledger = NULL;
}

void workspace_free(Workspace *workspace) {
    device_free(workspace->device, &workspace->block);
}

void ledger_free(Ledger *ledger) {
    free(ledger->loans);
    *ledger = (Ledger){0};
}
