/* Parses a Python pickle of protocol 2 to 5 as data. Nothing in it is ever run: a call stays a
 * record of what would have been called. */
#ifndef DATA_IMPORT_MATRIX_PICKLE_H
#define DATA_IMPORT_MATRIX_PICKLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "data/import/matrix/npy.h"

typedef enum {
    PICKLE_NONE,
    PICKLE_INTEGER,  /* also False and True */
    PICKLE_BYTES,    /* bytes and strings */
    PICKLE_NAME,     /* of a class or function, in `bytes`, without its module */
    PICKLE_SEQUENCE, /* a tuple or list */
    PICKLE_DICT,     /* `items` holds keys and values in turn */
    PICKLE_OBJECT,   /* the result of a call; `items` as for a dict */
} PickleKind;

/* Values may be shared, and may even hold themselves. */
typedef struct PickleValue PickleValue;
struct PickleValue {
    PickleKind kind;
    int64_t integer;
    const char *bytes; /* not terminated */
    int64_t length;
    PickleValue **items;
    int64_t count, capacity;
    const PickleValue *callee, *arguments, *state; /* of an object; `state` may be NULL */
};

typedef struct Pickle Pickle;

/* Takes over `bytes`. `name` is for messages. */
MUST_CHECK Status pickle_parse(const char *name, char *bytes, int64_t size, Pickle **pickle);
/* Frees all of its values. Accepts NULL. */
void pickle_free(Pickle *pickle);
const PickleValue *pickle_root(const Pickle *pickle);

/* These accept NULL, and give NULL or false for a value of another kind. */
const PickleValue *pickle_lookup(const PickleValue *dict, const char *key);
bool pickle_is_call_of(const PickleValue *value, const char *name);
bool pickle_get_integer(const PickleValue *value, int64_t low, int64_t high, int64_t *integer);

/* A NumPy vector, as one column, or matrix. It borrows from the pickle. */
typedef struct {
    NpyType type;
    int64_t rows, columns;
    bool fortran_order;
    const char *bytes;
} PickleArray;

bool pickle_get_array(const PickleValue *value, PickleArray *array);
double pickle_array_at(const PickleArray *array, int64_t row, int64_t column);

/* A CSR or CSC matrix of SciPy, whose three vectors are not checked against each other. */
typedef struct {
    bool by_columns;
    int64_t rows, columns;
    PickleArray offsets, indices, values;
} PickleSparse;

bool pickle_get_sparse(const PickleValue *value, PickleSparse *sparse);

/* What a NumPy array of a single Python object holds, or NULL. */
const PickleValue *pickle_unwrap_object(const PickleValue *array);

#endif
