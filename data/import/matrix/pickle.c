#include "data/import/matrix/pickle.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { OP_PROTO = 0x80, OP_STOP = '.', UP_TO_MARK = -1 };

typedef enum {
    REFUSE,
    SKIP,
    PUSH_MARK,
    PUSH_EMPTY,
    PUSH_INTEGER,
    PUSH_SIGNED,
    PUSH_BYTES,
    PUSH_GLOBAL,
    POP_GLOBAL,
    POP_SEQUENCE,
    ADD_ITEMS,
    ADD_PAIRS,
    REMEMBER,
    MEMOIZE,
    RECALL,
    CALL,
    SET_STATE,
} Action;

/* An action's argument follows its opcode in so many bytes, or else is fixed. */
static const struct {
    Action action;
    int bytes, fixed;
} OPCODES[256] = {
    [OP_PROTO] = {SKIP, .bytes = 1},
    [0x95] = {SKIP, .bytes = 8},                    /* FRAME */
    ['('] = {.action = PUSH_MARK},                  /* MARK */
    ['N'] = {PUSH_EMPTY, .fixed = PICKLE_NONE},     /* NONE */
    [')'] = {PUSH_EMPTY, .fixed = PICKLE_SEQUENCE}, /* EMPTY_TUPLE */
    [']'] = {PUSH_EMPTY, .fixed = PICKLE_SEQUENCE}, /* EMPTY_LIST */
    ['}'] = {PUSH_EMPTY, .fixed = PICKLE_DICT},     /* EMPTY_DICT */
    [0x88] = {PUSH_INTEGER, .fixed = 1},            /* NEWTRUE */
    [0x89] = {PUSH_INTEGER, .fixed = 0},            /* NEWFALSE */
    ['K'] = {PUSH_INTEGER, .bytes = 1},             /* BININT1 */
    ['M'] = {PUSH_INTEGER, .bytes = 2},             /* BININT2 */
    ['J'] = {PUSH_SIGNED, .fixed = 4},              /* BININT */
    [0x8a] = {PUSH_SIGNED, .bytes = 1},             /* LONG1 */
    ['U'] = {PUSH_BYTES, .bytes = 1},               /* SHORT_BINSTRING */
    ['C'] = {PUSH_BYTES, .bytes = 1},               /* SHORT_BINBYTES */
    [0x8c] = {PUSH_BYTES, .bytes = 1},              /* SHORT_BINUNICODE */
    ['T'] = {PUSH_BYTES, .bytes = 4},               /* BINSTRING */
    ['B'] = {PUSH_BYTES, .bytes = 4},               /* BINBYTES */
    ['X'] = {PUSH_BYTES, .bytes = 4},               /* BINUNICODE */
    [0x8e] = {PUSH_BYTES, .bytes = 8},              /* BINBYTES8 */
    [0x96] = {PUSH_BYTES, .bytes = 8},              /* BYTEARRAY8 */
    ['c'] = {.action = PUSH_GLOBAL},                /* GLOBAL */
    [0x93] = {.action = POP_GLOBAL},                /* STACK_GLOBAL */
    ['t'] = {POP_SEQUENCE, .fixed = UP_TO_MARK},    /* TUPLE */
    [0x85] = {POP_SEQUENCE, .fixed = 1},            /* TUPLE1 */
    [0x86] = {POP_SEQUENCE, .fixed = 2},            /* TUPLE2 */
    [0x87] = {POP_SEQUENCE, .fixed = 3},            /* TUPLE3 */
    ['a'] = {ADD_ITEMS, .fixed = 1},                /* APPEND */
    ['e'] = {ADD_ITEMS, .fixed = UP_TO_MARK},       /* APPENDS */
    ['s'] = {ADD_PAIRS, .fixed = 2},                /* SETITEM */
    ['u'] = {ADD_PAIRS, .fixed = UP_TO_MARK},       /* SETITEMS */
    ['q'] = {REMEMBER, .bytes = 1},                 /* BINPUT */
    ['r'] = {REMEMBER, .bytes = 4},                 /* LONG_BINPUT */
    [0x94] = {.action = MEMOIZE},                   /* MEMOIZE */
    ['h'] = {RECALL, .bytes = 1},                   /* BINGET */
    ['j'] = {RECALL, .bytes = 4},                   /* LONG_BINGET */
    ['R'] = {.action = CALL},                       /* REDUCE */
    [0x81] = {.action = CALL},                      /* NEWOBJ */
    ['b'] = {.action = SET_STATE},                  /* BUILD */
};

/* Each takes about 100 bytes. Pubmed's graph has 130,000. */
enum { MAX_VALUES = 1 << 25 };

/* The lists `all`, `stack` and `memo` use only the items of a value. */
struct Pickle {
    char *bytes;
    int64_t size, at;
    PickleValue all;   /* owns the values */
    PickleValue stack; /* NULL is a mark */
    PickleValue memo;
    const char *fault; /* the first; later steps then do no harm, and the parse ends */
};

static void append(PickleValue *list, PickleValue *item) {
    list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof(void *));
    list->items[list->count++] = item;
}

static void fail(Pickle *pickle, const char *fault) {
    if (!pickle->fault)
        pickle->fault = fault;
}

static PickleValue *new_value(Pickle *pickle, PickleValue content) {
    PickleValue *value = memory_copy(&content, 1, sizeof content);
    append(&pickle->all, value);
    return value;
}

static void push_new(Pickle *pickle, PickleValue content) {
    append(&pickle->stack, new_value(pickle, content));
}

static PickleValue *pop(Pickle *pickle) {
    PickleValue *stack = &pickle->stack;
    if (stack->count > 0 && stack->items[stack->count - 1])
        return stack->items[--stack->count];
    fail(pickle, "a step lacks its operand");
    return new_value(pickle, (PickleValue){0});
}

static PickleValue *top(Pickle *pickle) {
    PickleValue *value = pop(pickle);
    append(&pickle->stack, value);
    return value;
}

/* The next `length` bytes, as a value. */
static PickleValue take_bytes(Pickle *pickle, int64_t length) {
    if (length < 0 || length > pickle->size - pickle->at) {
        fail(pickle, "it ends early");
        length = 0;
    }
    pickle->at += length;
    return (PickleValue){PICKLE_BYTES, .bytes = pickle->bytes + pickle->at - length,
                         .length = length};
}

/* Little-endian, of up to 8 bytes. */
static int64_t take_integer(Pickle *pickle, int64_t size, bool is_signed) {
    PickleValue taken = take_bytes(pickle, size);
    const unsigned char *bytes = (const unsigned char *)taken.bytes;
    if (taken.length > 8)
        fail(pickle, "an integer is too large");
    uint64_t bits =
        is_signed && taken.length > 0 && bytes[taken.length - 1] >= 0x80 ? UINT64_MAX : 0;
    for (int64_t i = taken.length - 1; i >= 0; i--)
        bits = bits << 8 | bytes[i];
    return (int64_t)bits;
}

static PickleValue take_line(Pickle *pickle) {
    const char *start = pickle->bytes + pickle->at;
    const char *end = memchr(start, '\n', (size_t)(pickle->size - pickle->at));
    PickleValue line = take_bytes(pickle, end ? end - start : -1);
    take_bytes(pickle, 1);
    return line;
}

static void push_name(Pickle *pickle, PickleValue name) {
    push_new(pickle, (PickleValue){PICKLE_NAME, .bytes = name.bytes, .length = name.length});
}

/* Moves values from the top of the stack into a new sequence. */
static PickleValue *pop_sequence(Pickle *pickle, int64_t count) {
    PickleValue *stack = &pickle->stack;
    PickleValue *sequence = new_value(pickle, (PickleValue){.kind = PICKLE_SEQUENCE});
    int64_t first = stack->count;
    while (first > 0 && stack->items[first - 1] && stack->count - first != count)
        first--;
    if (count == UP_TO_MARK ? first == 0 : stack->count - first != count) {
        fail(pickle, "a step lacks its operands");
        return sequence;
    }
    for (int64_t i = first; i < stack->count; i++)
        append(sequence, stack->items[i]);
    stack->count = count == UP_TO_MARK ? first - 1 : first;
    return sequence;
}

static void add_items(Pickle *pickle, int64_t count, bool are_pairs) {
    const PickleValue *items = pop_sequence(pickle, count);
    PickleValue *target = top(pickle);
    bool takes_pairs = target->kind == PICKLE_DICT || target->kind == PICKLE_OBJECT;
    if (are_pairs ? !takes_pairs || items->count % 2 != 0 : target->kind != PICKLE_SEQUENCE)
        fail(pickle, "items are added to something that cannot hold them");
    for (int64_t i = 0; i < items->count && !pickle->fault; i++)
        append(target, items->items[i]);
}

/* Python numbers its memo without gaps, from 0 or from 1. */
static void remember(Pickle *pickle, int64_t index) {
    if (index > pickle->memo.count + 1) {
        fail(pickle, "a reference is out of order");
        return;
    }
    while (pickle->memo.count <= index)
        append(&pickle->memo, NULL);
    pickle->memo.items[index] = top(pickle);
}

static void recall(Pickle *pickle, int64_t index) {
    if (index < pickle->memo.count && pickle->memo.items[index])
        append(&pickle->stack, pickle->memo.items[index]);
    else
        fail(pickle, "a reference leads nowhere");
}

static const PickleValue *pickle_item(const PickleValue *sequence, int64_t index) {
    bool has_it = sequence && sequence->kind == PICKLE_SEQUENCE && index < sequence->count;
    return has_it ? sequence->items[index] : NULL;
}

static bool has_text(const PickleValue *value, const char *text) {
    return value && value->bytes && value->length == (int64_t)strlen(text) &&
           memcmp(value->bytes, text, strlen(text)) == 0;
}

/* Python 3 writes bytes in protocol 2 as a string to be encoded in Latin-1. Done in place. */
static void encode_latin1(Pickle *pickle, PickleValue *string) {
    unsigned char *bytes = (unsigned char *)pickle->bytes + (string->bytes - pickle->bytes);
    int64_t length = 0;
    for (int64_t i = 0; i < string->length; i++) {
        unsigned code = bytes[i];
        if (code >= 0x80 && i + 1 < string->length)
            code = (code & 3) << 6 | (bytes[++i] & 0x3f);
        bytes[length++] = (unsigned char)code;
    }
    string->length = length;
    string->integer = 1; /* a shared string is encoded once */
}

static void push_call(Pickle *pickle) {
    const PickleValue *arguments = pop(pickle);
    const PickleValue *callee = pop(pickle);
    if (has_text(callee, "encode") && has_text(pickle_item(arguments, 1), "latin1") &&
        arguments->items[0]->kind == PICKLE_BYTES) {
        if (arguments->items[0]->integer == 0)
            encode_latin1(pickle, arguments->items[0]);
        append(&pickle->stack, arguments->items[0]);
    } else if (has_text(callee, "bytes") && arguments->count == 0) {
        push_new(pickle, take_bytes(pickle, 0));
    } else {
        push_new(pickle, (PickleValue){PICKLE_OBJECT, .callee = callee, .arguments = arguments});
    }
}

static void step(Pickle *pickle, int64_t opcode) {
    Action action = OPCODES[opcode].action;
    int bytes = OPCODES[opcode].bytes;
    int64_t argument = bytes > 0 ? take_integer(pickle, bytes, false) : OPCODES[opcode].fixed;
    const PickleValue *operand = NULL;
    switch (action) {
    case REFUSE:
        fail(pickle, "it has a step that arrays and lists do not use");
        break;
    case SKIP:
        break;
    case PUSH_MARK:
        append(&pickle->stack, NULL);
        break;
    case PUSH_EMPTY:
        push_new(pickle, (PickleValue){.kind = (PickleKind)argument});
        break;
    case PUSH_INTEGER:
    case PUSH_SIGNED:
        argument = action == PUSH_SIGNED ? take_integer(pickle, argument, true) : argument;
        push_new(pickle, (PickleValue){PICKLE_INTEGER, .integer = argument});
        break;
    case PUSH_BYTES:
        push_new(pickle, take_bytes(pickle, argument));
        break;
    case PUSH_GLOBAL:
        take_line(pickle);
        push_name(pickle, take_line(pickle));
        break;
    case POP_GLOBAL:
        operand = pop(pickle);
        pop(pickle);
        push_name(pickle, *operand);
        break;
    case POP_SEQUENCE:
        append(&pickle->stack, pop_sequence(pickle, argument));
        break;
    case ADD_ITEMS:
    case ADD_PAIRS:
        add_items(pickle, argument, action == ADD_PAIRS);
        break;
    case REMEMBER:
    case MEMOIZE:
        remember(pickle, action == MEMOIZE ? pickle->memo.count : argument);
        break;
    case RECALL:
        recall(pickle, argument);
        break;
    case CALL:
        push_call(pickle);
        break;
    case SET_STATE:
        operand = pop(pickle);
        top(pickle)->state = operand;
        break;
    }
}

static Status parse(Pickle *pickle, const char *path) {
    if (pickle->size == 0 || (unsigned char)pickle->bytes[0] != OP_PROTO)
        return FAIL_INPUT("%s is not a pickle of protocol 2 or later; download it again", path);
    while (!pickle->fault) {
        int64_t opcode = take_integer(pickle, 1, false);
        if (opcode == OP_STOP)
            break;
        step(pickle, opcode);
        if (pickle->all.count > MAX_VALUES || pickle->stack.count > MAX_VALUES)
            return FAIL_INPUT(
                "%s is a pickle of more than 2^25 objects; save the data as NumPy arrays", path);
    }
    top(pickle);
    if (pickle->fault)
        return FAIL_INPUT("%s is a truncated or damaged pickle (%s, at byte %" PRId64
                          "); download it again",
                          path, pickle->fault, pickle->at);
    return STATUS_OK;
}

Status pickle_parse(const char *name, char *bytes, int64_t size, Pickle **pickle) {
    *pickle = NEW_ZEROED(Pickle, 1);
    (*pickle)->bytes = bytes;
    (*pickle)->size = size;
    Status status = parse(*pickle, name);
    if (status != STATUS_OK) {
        pickle_free(*pickle);
        *pickle = NULL;
    }
    return status;
}

void pickle_free(Pickle *pickle) {
    if (!pickle)
        return;
    for (int64_t i = 0; i < pickle->all.count; i++) {
        free(pickle->all.items[i]->items);
        free(pickle->all.items[i]);
    }
    free(pickle->all.items);
    free(pickle->stack.items);
    free(pickle->memo.items);
    free(pickle->bytes);
    free(pickle);
}

const PickleValue *pickle_root(const Pickle *pickle) {
    return pickle->stack.items[pickle->stack.count - 1];
}

/* Looking inside */

const PickleValue *pickle_lookup(const PickleValue *dict, const char *key) {
    for (int64_t i = 0; dict && dict->kind == PICKLE_DICT && i < dict->count; i += 2)
        if (has_text(dict->items[i], key))
            return dict->items[i + 1];
    return NULL;
}

bool pickle_is_call_of(const PickleValue *value, const char *name) {
    return value && value->kind == PICKLE_OBJECT && has_text(value->callee, name);
}

bool pickle_get_integer(const PickleValue *value, int64_t low, int64_t high, int64_t *integer) {
    if (!value || value->kind != PICKLE_INTEGER || value->integer < low || value->integer > high)
        return false;
    *integer = value->integer;
    return true;
}

static bool get_type(const PickleValue *dtype, NpyType *type) {
    if (!pickle_is_call_of(dtype, "dtype"))
        return false;
    const PickleValue *code = pickle_item(dtype->arguments, 0);
    const PickleValue *order = pickle_item(dtype->state, 1);
    char descr[8] = {0};
    if (!code || !order || code->length < 1 || code->length > 3 || order->length != 1)
        return false;
    descr[0] = order->bytes[0];
    memcpy(descr + 1, code->bytes, (size_t)code->length);
    return npy_parse_type(descr, type);
}

bool pickle_get_array(const PickleValue *value, PickleArray *array) {
    /* Protocol 5 passes (bytes, dtype, shape, order) to a call. The others set a state of (version,
     * shape, dtype, is Fortran, bytes). */
    bool is_buffer = pickle_is_call_of(value, "_frombuffer");
    if (!is_buffer && !pickle_is_call_of(value, "_reconstruct"))
        return false;
    const PickleValue *parts = is_buffer ? value->arguments : value->state;
    const PickleValue *shape = pickle_item(parts, is_buffer ? 2 : 1);
    const PickleValue *data = pickle_item(parts, is_buffer ? 0 : 4);
    const PickleValue *order = pickle_item(parts, 3);
    *array = (PickleArray){.columns = 1};
    if (!shape || !data || !order || data->kind != PICKLE_BYTES || shape->count > 2 ||
        !get_type(pickle_item(parts, is_buffer ? 1 : 2), &array->type) ||
        !pickle_get_integer(pickle_item(shape, 0), 0, INT32_MAX, &array->rows) ||
        (shape->count == 2 && !pickle_get_integer(shape->items[1], 1, INT32_MAX, &array->columns)))
        return false;
    array->fortran_order = is_buffer ? has_text(order, "F") : order->integer != 0;
    array->bytes = data->bytes;
    return data->length % array->type.size == 0 &&
           data->length / array->type.size == array->rows * array->columns;
}

double pickle_array_at(const PickleArray *array, int64_t row, int64_t column) {
    int64_t index =
        array->fortran_order ? column * array->rows + row : row * array->columns + column;
    double value = 0;
    npy_convert(array->type, array->bytes + index * array->type.size, 1, &value);
    return value;
}

const PickleValue *pickle_unwrap_object(const PickleValue *array) {
    const PickleValue *objects =
        pickle_is_call_of(array, "_reconstruct") ? pickle_item(array->state, 4) : NULL;
    return objects && objects->count == 1 ? pickle_item(objects, 0) : NULL;
}

static bool get_vector(const PickleValue *object, const char *key, PickleArray *vector) {
    return pickle_get_array(pickle_lookup(object->state, key), vector) && vector->columns == 1;
}

bool pickle_get_sparse(const PickleValue *value, PickleSparse *sparse) {
    sparse->by_columns =
        pickle_is_call_of(value, "csc_matrix") || pickle_is_call_of(value, "csc_array");
    if (!sparse->by_columns && !pickle_is_call_of(value, "csr_matrix") &&
        !pickle_is_call_of(value, "csr_array"))
        return false;
    const PickleValue *shape = pickle_lookup(value->state, "_shape");
    return pickle_get_integer(pickle_item(shape, 0), 0, INT64_MAX, &sparse->rows) &&
           pickle_get_integer(pickle_item(shape, 1), 0, INT64_MAX, &sparse->columns) &&
           get_vector(value, "indptr", &sparse->offsets) &&
           get_vector(value, "indices", &sparse->indices) &&
           get_vector(value, "data", &sparse->values);
}
