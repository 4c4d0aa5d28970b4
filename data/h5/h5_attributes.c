/* Attributes of the root group: one number or one text each. */
#include "data/h5/h5_private.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

bool h5_has_attribute(H5File *file, const char *name) {
    /* Damage must not pass for absence: say yes, and let the read report it. */
    return H5Aexists(file->id, name) != 0;
}

static Status set_attribute(H5File *file, const char *name, hid_t type, const void *value) {
    if (h5_has_attribute(file, name))
        TRY(h5_check(file, name, H5Adelete(file->id, name)));
    hid_t space = H5Screate(H5S_SCALAR);
    H5_SURELY(space);
    hid_t attribute = H5Acreate2(file->id, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    Status status = h5_check(file, name, attribute);
    if (status == STATUS_OK) {
        status = h5_check(file, name, H5Awrite(attribute, type, value));
        herr_t closed = H5Aclose(attribute);
        if (status == STATUS_OK)
            status = h5_check(file, name, closed);
    }
    h5_release(space);
    return status;
}

Status h5_set_integer(H5File *file, const char *name, int64_t value) {
    return set_attribute(file, name, H5T_NATIVE_INT64, &value);
}

Status h5_set_number(H5File *file, const char *name, double value) {
    return set_attribute(file, name, H5T_NATIVE_DOUBLE, &value);
}

Status h5_set_text(H5File *file, const char *name, const char *value) {
    hid_t type = h5_string_type(value[0] ? strlen(value) : 1);
    Status status = set_attribute(file, name, type, value);
    h5_release(type);
    return status;
}

typedef struct {
    const char *name;
    hid_t id, stored_type;
} Attribute;

static Status read_text(H5File *file, const Attribute *attribute, char **value) {
    if (H5Tis_variable_str(attribute->stored_type) > 0) {
        char *text = NULL;
        TRY(h5_check(file, attribute->name, H5Aread(attribute->id, attribute->stored_type, &text)));
        *value = text_copy(text ? text : "");
        H5_SURELY(H5free_memory(text));
        return STATUS_OK;
    }
    char *text = NEW_ZEROED(char, (int64_t)H5Tget_size(attribute->stored_type) + 1);
    Status status =
        h5_check(file, attribute->name, H5Aread(attribute->id, attribute->stored_type, text));
    if (status == STATUS_OK)
        *value = text;
    else
        free(text);
    return status;
}

static Status read_integer(H5File *file, const Attribute *attribute, int64_t *value) {
    /* HDF5 would clamp an unsigned value that is too large. */
    double roughly = 0;
    TRY(h5_check(file, attribute->name, H5Aread(attribute->id, H5T_NATIVE_INT64, value)));
    TRY(h5_check(file, attribute->name, H5Aread(attribute->id, H5T_NATIVE_DOUBLE, &roughly)));
    if (roughly > 0x1p63)
        return FAIL_INPUT("%s: the attribute '%s' is %.0f, which is too large", file->path,
                          attribute->name, roughly);
    return STATUS_OK;
}

static Status read_value(H5File *file, const Attribute *attribute, H5Type type, void *value) {
    TRY(h5_check(file, attribute->name, attribute->stored_type));
    hid_t space = H5Aget_space(attribute->id);
    TRY(h5_check(file, attribute->name, space));
    int64_t count = H5Sget_simple_extent_npoints(space);
    h5_release(space);
    if (count != 1)
        return FAIL_INPUT("%s: the attribute '%s' holds %" PRId64 " values, but must hold one",
                          file->path, attribute->name, count);
    TRY(h5_check_type(file, "the attribute ", attribute->name, attribute->stored_type, type));
    if (type == H5_STRING)
        return read_text(file, attribute, value);
    if (type == H5_I64)
        return read_integer(file, attribute, value);
    return h5_check(file, attribute->name, H5Aread(attribute->id, H5T_NATIVE_DOUBLE, value));
}

static Status get_attribute(H5File *file, const char *name, H5Type type, void *value) {
    if (!h5_has_attribute(file, name))
        return FAIL_INPUT("%s lacks the attribute '%s'; create the file again", file->path, name);
    Attribute attribute = {.name = name, .id = H5Aopen(file->id, name, H5P_DEFAULT)};
    TRY(h5_check(file, name, attribute.id));
    attribute.stored_type = H5Aget_type(attribute.id);
    Status status = read_value(file, &attribute, type, value);
    h5_release(attribute.stored_type);
    h5_release(attribute.id);
    return status;
}

Status h5_get_integer(H5File *file, const char *name, int64_t low, int64_t high, int64_t *value) {
    TRY(get_attribute(file, name, H5_I64, value));
    if (*value < low || *value > high)
        return FAIL_INPUT("%s: the attribute '%s' is %" PRId64 ", but must be from %" PRId64
                          " to %" PRId64,
                          file->path, name, *value, low, high);
    return STATUS_OK;
}

Status h5_get_number(H5File *file, const char *name, double *value) {
    return get_attribute(file, name, H5_F64, value);
}

Status h5_get_text(H5File *file, const char *name, char **value) {
    *value = NULL;
    return get_attribute(file, name, H5_STRING, value);
}
