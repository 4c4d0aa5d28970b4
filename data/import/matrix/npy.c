#include "data/import/matrix/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Leaves room to multiply by an element's size. */
#define MAX_ELEMENTS (INT64_MAX / NPY_MAX_ELEMENT_BYTES / 2)

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " ");
}

/* The text after `'key':`, or "". */
static const char *find_value(const char *text, const char *key) {
    const char *at = strstr(text, key);
    if (!at)
        return "";
    at += strlen(key);
    if (*at != '\'' && *at != '"')
        return "";
    at = skip_spaces(at + 1);
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static bool parse_descr(const char *at, NpyHeader *header) {
    if (*at == '[')
        at = "'record'";
    const char *end = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
    if (!end || end - at > (int)sizeof header->descr)
        return false;
    for (int i = 0; at + 1 + i < end; i++)
        header->descr[i] = isgraph((unsigned char)at[1 + i]) ? at[1 + i] : (char)'?';
    return true;
}

static bool parse_shape(const char *at, NpyHeader *header) {
    if (*at != '(')
        return false;
    header->elements = 1;
    for (at = skip_spaces(at + 1); *at != ')'; header->rank++) {
        if (header->rank == NPY_MAX_RANK || !isdigit((unsigned char)*at))
            return false;
        char *end = NULL;
        errno = 0;
        int64_t dim = header->dims[header->rank] = strtoll(at, &end, 10);
        if (errno != 0 || dim > MAX_ELEMENTS / max_i64(header->elements, 1))
            return false;
        header->elements *= dim;
        at = skip_spaces(end + (*end == 'L'));
        if (*at == ',')
            at = skip_spaces(at + 1);
        else if (*at != ')')
            return false;
    }
    return true;
}

bool npy_parse_header(const char *text, NpyHeader *header) {
    *header = (NpyHeader){0};
    const char *order = find_value(text, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    return (header->fortran_order || strncmp(order, "False", 5) == 0) &&
           parse_descr(find_value(text, "descr"), header) &&
           parse_shape(find_value(text, "shape"), header);
}

ShortText npy_shape_text(const NpyHeader *header) {
    ShortText shape = {"("};
    for (int axis = 0; axis < header->rank; axis++) {
        size_t used = strlen(shape.text);
        /* Keeps two bytes free for the ending. */
        REQUIRE(snprintf(shape.text + used, sizeof shape.text - 2 - used, "%s%" PRId64,
                         axis > 0 ? ", " : "", header->dims[axis]) > 0);
    }
    size_t used = strlen(shape.text);
    if (header->rank == 1)
        shape.text[used++] = ',';
    shape.text[used] = ')';
    return shape;
}

bool npy_parse_type(const char *descr, NpyType *type) {
    char foreign = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';
    type->swapped = *descr == foreign;
    if (*descr != '\0' && strchr("<>|=", *descr))
        descr++;
    if (*descr == '\0')
        return false;
    char *end = NULL;
    long size = strtol(descr + 1, &end, 10);
    if (*end != '\0' || size < 1 || size > NPY_MAX_ELEMENT_BYTES)
        return false;
    type->kind = *descr;
    type->size = (int)size;
    bool is_word = size == 2 || size == 4 || size == 8;
    if (type->kind == 'f')
        return is_word || size == sizeof(long double);
    if (type->kind == 'i' || type->kind == 'u')
        return is_word || size == 1;
    return type->kind == 'b' && size == 1;
}

static double half_to_double(uint16_t bits) {
    int exponent = (bits >> 10) & 31;
    int fraction = bits & 1023;
    double magnitude = exponent == 0    ? ldexp(fraction, -24)
                       : exponent != 31 ? ldexp(fraction + 1024, exponent - 25)
                       : fraction == 0  ? INFINITY
                                        : NAN;
    return bits >> 15 ? -magnitude : magnitude;
}

#define DEFINE_CONVERTER(name, Element, to_double)                                                 \
    static void name(const char *bytes, int64_t count, double *values) {                           \
        for (int64_t i = 0; i < count; i++) {                                                      \
            Element element;                                                                       \
            memcpy(&element, bytes + i * sizeof element, sizeof element);                          \
            values[i] = (to_double);                                                               \
        }                                                                                          \
    }

DEFINE_CONVERTER(from_b1, uint8_t, element != 0)
DEFINE_CONVERTER(from_i1, int8_t, element)
DEFINE_CONVERTER(from_i2, int16_t, element)
DEFINE_CONVERTER(from_i4, int32_t, element)
DEFINE_CONVERTER(from_i8, int64_t, (double)element)
DEFINE_CONVERTER(from_u1, uint8_t, element)
DEFINE_CONVERTER(from_u2, uint16_t, element)
DEFINE_CONVERTER(from_u4, uint32_t, element)
DEFINE_CONVERTER(from_u8, uint64_t, (double)element)
DEFINE_CONVERTER(from_f2, uint16_t, half_to_double(element))
DEFINE_CONVERTER(from_f4, float, element)
DEFINE_CONVERTER(from_f8, double, element)
DEFINE_CONVERTER(from_long_double, long double, (double)element)

typedef void Converter(const char *bytes, int64_t count, double *values);

static Converter *find_converter(NpyType type) {
    static Converter *const SIGNED[] = {[1] = from_i1, [2] = from_i2, [4] = from_i4, [8] = from_i8};
    static Converter *const UNSIGNED[] = {
        [1] = from_u1, [2] = from_u2, [4] = from_u4, [8] = from_u8};
    static Converter *const REAL[] = {[2] = from_f2, [4] = from_f4, [8] = from_f8};
    if (type.kind == 'f')
        return type.size > 8 ? from_long_double : REAL[type.size];
    return type.kind == 'b' ? from_b1 : type.kind == 'i' ? SIGNED[type.size] : UNSIGNED[type.size];
}

void npy_convert(NpyType type, const void *bytes, int64_t count, double *values) {
    Converter *convert = find_converter(type);
    if (!type.swapped) {
        convert(bytes, count, values);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        char element[NPY_MAX_ELEMENT_BYTES] = {0};
        for (int byte = 0; byte < type.size; byte++)
            element[byte] = ((const char *)bytes)[(i + 1) * type.size - 1 - byte];
        convert(element, 1, values + i);
    }
}

void npy_convert_integers(NpyType type, const void *bytes, int64_t count, int64_t *integers) {
    REQUIRE(type.kind != 'f');
    if (type.size == sizeof *integers) {
        memcpy(integers, bytes, count * sizeof *integers);
        for (int64_t i = 0; type.swapped && i < count; i++)
            integers[i] = (int64_t)__builtin_bswap64((uint64_t)integers[i]);
        return;
    }
    /* A double holds any shorter integer. */
    double values[256];
    for (int64_t done = 0; done < count; done += COUNT_OF(values)) {
        int64_t length = min_i64(COUNT_OF(values), count - done);
        npy_convert(type, (const char *)bytes + done * type.size, length, values);
        for (int64_t i = 0; i < length; i++)
            integers[done + i] = (int64_t)values[i];
    }
}
