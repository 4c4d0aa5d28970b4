/* HDF5 files: round trips, conversions, foreign layouts, damage and a full disk. */
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <hdf5.h>
#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "data/schema.h"

static const H5Format FORMAT = {"sample", "a sample", 2};

static H5File *create_sample(void) {
    H5File *file = NULL;
    assert_ok(h5_create("file.h5", &FORMAT, &file));
    return file;
}

static H5File *reopen(H5File *file) {
    assert_ok(h5_finish(file, STATUS_OK));
    assert_ok(h5_open("file.h5", &FORMAT, &file));
    return file;
}

static int64_t *counting(int64_t count) {
    int64_t *values = NEW_ARRAY(int64_t, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = i;
    return values;
}

static void attributes_come_back_and_are_checked(void **state) {
    (void)state;
    H5File *file = create_sample();
    char *long_text = text_format("%100000s", "\xc3\xa9"), *text = NULL;
    assert_ok(h5_set_integer(file, "integer", 1));
    assert_ok(h5_set_integer(file, "integer", INT64_MAX));
    assert_ok(h5_set_number(file, "number", 0.1));
    assert_ok(h5_set_text(file, "empty", ""));
    assert_ok(h5_set_text(file, "long", long_text));
    file = reopen(file);

    int64_t integer = 0;
    double number = 0;
    assert_ok(h5_get_integer(file, "integer", 0, INT64_MAX, &integer));
    assert_int_equal(integer, INT64_MAX);
    assert_ok(h5_get_number(file, "number", &number));
    assert_true(number == 0.1);
    assert_ok(h5_get_text(file, "empty", &text));
    assert_string_equal(text, "");
    free(text);
    assert_ok(h5_get_text(file, "long", &text));
    assert_string_equal(text, long_text);
    free(text);
    assert_bad_input(h5_get_integer(file, "integer", 0, 9, &integer), "must be from 0 to 9");
    assert_bad_input(h5_get_integer(file, "number", 0, 9, &integer), "must hold integers");
    assert_bad_input(h5_get_text(file, "number", &text), "must hold text");
    assert_bad_input(h5_get_number(file, "absent", &number), "lacks the attribute 'absent'");
    h5_close(file);
    free(long_text);
}

static void arrays_of_every_shape_come_back(void **state) {
    (void)state;
    static const H5Shape SHAPES[] = {{0, {0}},        {1, {0}},          {2, {0, 7}},
                                     {2, {7, 0}},     {1, {131073}},     {2, {2, 200001}},
                                     {2, {50001, 7}}, {3, {3, 301, 500}}};
    int64_t *values = counting(500000), *read = NEW_ARRAY(int64_t, 500000);
    for (int i = 0; i < COUNT_OF(SHAPES); i++) {
        H5File *file = create_sample();
        assert_ok(h5_write(file, "array", H5_I64, SHAPES[i], values));
        file = reopen(file);
        int64_t count = 1;
        for (int axis = 0; axis < SHAPES[i].rank; axis++)
            count *= SHAPES[i].dims[axis];
        memset(read, 0xff, (size_t)count * sizeof *read);
        assert_ok(h5_read(file, "array", H5_I64, SHAPES[i], read));
        assert_int_equal(memcmp(read, values, (size_t)count * sizeof *read), 0);
        assert_bad_input(h5_expect(file, "array", H5_MATRIX(1, 2)), "must have the shape [1, 2]");
        h5_close(file);
    }
    free(values);
    free(read);
}

static void assert_chunk(hid_t file, const char *name, hsize_t rows, hsize_t columns) {
    hid_t array = H5Dopen2(file, name, H5P_DEFAULT), creation = H5Dget_create_plist(array);
    hsize_t chunk[2] = {0};
    assert_int_equal(H5Pget_chunk(creation, 2, chunk), 2);
    assert_int_equal(chunk[0], rows);
    assert_int_equal(chunk[1], columns);
    assert_true(H5Pclose(creation) >= 0 && H5Dclose(array) >= 0);
}

static void chunks_are_equal_stretches_of_rows_or_of_edges(void **state) {
    (void)state;
    H5File *file = create_sample();
    assert_ok(h5_declare(file, "x", H5_F32, H5_MATRIX(9000, 100)));
    assert_ok(h5_declare(file, "edge_index", H5_I32, H5_MATRIX(2, 1000000)));
    assert_ok(h5_finish(file, STATUS_OK));
    hid_t raw = H5Fopen("file.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_chunk(raw, "x", 2250, 100);
    assert_chunk(raw, "edge_index", 1, 250000);
    assert_true(H5Fclose(raw) >= 0);
}

static void boxes_of_many_arrays_interleave(void **state) {
    (void)state;
    enum { ROWS = 1000, WIDTH = 3, STEP = 170, ARRAYS = 6 };
    static const char *const NAMES[ARRAYS] = {"a", "b", "c", "d", "e", "f"};
    int64_t *values = counting((int64_t)ROWS * WIDTH + ARRAYS), read[2];
    H5File *file = create_sample();
    for (int i = 0; i < ARRAYS; i++)
        assert_ok(h5_declare(file, NAMES[i], H5_I32, H5_MATRIX(ROWS, WIDTH)));
    for (int64_t row = 0; row < ROWS; row += STEP) {
        H5Box box = {{row}, H5_MATRIX(min_i64(STEP, ROWS - row), WIDTH)};
        for (int i = 0; i < ARRAYS; i++)
            assert_ok(h5_write_box(file, NAMES[i], H5_I64, box, values + row * WIDTH + i));
    }
    file = reopen(file);
    for (int i = 0; i < ARRAYS; i++) {
        assert_ok(h5_read_box(file, NAMES[i], H5_I64, (H5Box){{169, 2}, H5_MATRIX(2, 1)}, read));
        assert_int_equal(read[0], 169 * WIDTH + 2 + i);
        assert_int_equal(read[1], 170 * WIDTH + 2 + i);
    }
    assert_bad_input(h5_read_box(file, "a", H5_I64, (H5Box){{999}, H5_MATRIX(2, 1)}, read),
                     "'a' has the shape [1000, 3]");
    assert_bad_input(h5_read_box(file, "a", H5_I64, (H5Box){{0}, H5_VECTOR(2)}, read), "dimension");
    h5_close(file);
    free(values);
}

static void values_that_do_not_fit_are_refused(void **state) {
    (void)state;
    H5File *file = create_sample();
    H5Shape two = H5_VECTOR(2);
    assert_ok(h5_write(file, "wide", H5_I64, two, (int64_t[]){1, 5000000000}));
    assert_ok(h5_write(file, "negative", H5_I8, two, (int8_t[]){1, -1}));
    assert_ok(h5_write(file, "huge", H5_F64, two, (double[]){1, -1e300}));
    assert_ok(h5_write(file, "special", H5_F64, two, (double[]){INFINITY, NAN}));
    file = reopen(file);
    float read[2];
    assert_bad_input(h5_read(file, "wide", H5_I32, two, read),
                     "file.h5: 'wide' holds 5000000000, which is outside the range of int32");
    assert_bad_input(h5_read(file, "negative", H5_U8, two, read), "holds -1,");
    assert_bad_input(h5_read(file, "huge", H5_F32, two, read), "holds -1e+300,");
    assert_bad_input(h5_read(file, "huge", H5_I32, two, read), "must hold integers");
    assert_ok(h5_read(file, "special", H5_F32, two, read));
    assert_true(isinf(read[0]) && isnan(read[1]));
    assert_ok(h5_read(file, "wide", H5_F32, two, read));
    assert_true(read[1] == 5e9F);
    h5_close(file);
}

/* Adds an array of two elements, and closes its type. */
static void add_raw(const char *name, hid_t type, const void *values) {
    hid_t file = H5Fopen("file.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t space = H5Screate_simple(1, (hsize_t[]){2}, NULL);
    hid_t array = H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Dwrite(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    assert_true(H5Dclose(array) >= 0 && H5Sclose(space) >= 0 && H5Tclose(type) >= 0);
    assert_true(H5Fclose(file) >= 0);
}

static hid_t string_type(size_t bytes) {
    hid_t type = H5Tcopy(H5T_C_S1);
    assert_true(H5Tset_size(type, bytes) >= 0 && H5Tset_strpad(type, H5T_STR_NULLPAD) >= 0);
    return type;
}

static void the_types_of_h5py_are_read(void **state) {
    (void)state;
    assert_ok(h5_finish(create_sample(), STATUS_OK));
    hid_t flag = H5Tenum_create(H5T_NATIVE_INT8);
    assert_true(H5Tenum_insert(flag, "FALSE", "\0") >= 0 &&
                H5Tenum_insert(flag, "TRUE", "\1") >= 0);
    add_raw("flags", flag, "\1\0");
    add_raw("variable", string_type(H5T_VARIABLE), (const char *[]){"one", ""});
    add_raw("fixed", string_type(3), "twoa\0\0");
    add_raw("big_endian", H5Tcopy(H5T_STD_U16BE), "\0\1\1\2");
    add_raw("unsigned", H5Tcopy(H5T_NATIVE_UINT64), (uint64_t[]){0, UINT64_MAX});

    H5File *file = NULL;
    H5Type type = H5_F64;
    int64_t read[2];
    StringList strings = {0};
    assert_ok(h5_open("file.h5", &FORMAT, &file));
    assert_ok(h5_describe(file, "flags", &type, NULL));
    assert_int_equal(type, H5_I8);
    assert_ok(h5_read(file, "flags", H5_I64, H5_VECTOR(2), read));
    assert_true(read[0] == 1 && read[1] == 0);
    assert_ok(h5_read(file, "big_endian", H5_I64, H5_VECTOR(2), read));
    assert_int_equal(read[1], 258);
    assert_bad_input(h5_read(file, "big_endian", H5_U8, H5_VECTOR(2), read), "holds 258,");
    assert_bad_input(h5_read(file, "unsigned", H5_I64, H5_VECTOR(2), read), "18446744073709551615");
    assert_bad_input(h5_read(file, "fixed", H5_I64, H5_VECTOR(2), read), "holds text");
    assert_bad_input(h5_read_strings(file, "flags", &strings), "holds numbers");
    assert_ok(h5_read_strings(file, "variable", &strings));
    assert_ok(h5_read_strings(file, "fixed", &strings));
    assert_int_equal(strings.count, 4);
    assert_memory_equal(strings.bytes, "one\0\0two\0a", 11);
    strings_free(&strings);
    h5_close(file);
}

static void one_long_string_does_not_bloat_the_file(void **state) {
    (void)state;
    NodeIds ids = {0}, read = {0};
    for (int i = 0; i < 3000; i++) {
        char *id = text_format("%*d", i == 7 ? 1000 : 0, i);
        strings_append(&ids.strings, id, strlen(id));
        free(id);
    }
    H5File *file = create_sample();
    assert_ok(node_ids_write(file, &ids, 3000));
    file = reopen(file);
    assert_bad_input(node_ids_read(file, 2999, &read), "'node_id' has the shape [3000]");
    assert_ok(node_ids_read(file, 3000, &read));
    assert_int_equal(read.strings.used_bytes, ids.strings.used_bytes);
    assert_memory_equal(read.strings.bytes, ids.strings.bytes, (size_t)ids.strings.used_bytes);
    h5_close(file);
    char *bytes = NULL;
    int64_t size = 0;
    assert_ok(file_read_all("file.h5", &bytes, &size));
    assert_in_range(size, 1, 100000);
    free(bytes);
    node_ids_free(&ids);
    node_ids_free(&read);
}

static void other_files_are_named_for_what_they_are(void **state) {
    (void)state;
    H5File *file = NULL;
    assert_ok(h5_finish(create_sample(), STATUS_OK));
    assert_ok(file_write_text("table.csv", "source,target\n"));
    assert_ok(file_write_text("empty.h5", ""));
    assert_true(H5Fclose(H5Fcreate("other.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)) >= 0);
    H5Format older = {"sample", "a sample", 1}, model = {"model", "a model", 1};
    assert_bad_input(h5_open("absent.h5", &FORMAT, &file), "No such file");
    assert_bad_input(h5_open(".", &FORMAT, &file), "it is a folder");
    assert_bad_input(h5_open("empty.h5", &FORMAT, &file), "the file is empty");
    assert_bad_input(h5_open("table.csv", &FORMAT, &file), "not an HDF5 file");
    assert_bad_input(h5_open("other.h5", &FORMAT, &file), "halograph did not write");
    assert_bad_input(h5_open("file.h5", &model, &file), "not a model: it is a halograph 'sample'");
    assert_int_equal(h5_open("file.h5", &older, &file), STATUS_UNSUPPORTED);
    assert_contains(error_message(), "has format version 2");
    assert_true(h5_is_format("file.h5", &older));
    assert_false(h5_is_format("file.h5", &model));
    assert_contains(error_message(), "has format version 2");
    assert_int_equal(truncate("file.h5", 100), 0);
    assert_bad_input(h5_open("file.h5", &FORMAT, &file), "file.h5 is truncated");
    assert_null(file);
}

/* With more than eight, HDF5 keeps attributes and names in an index instead of the header. */
static Status write_sample(const char *path, int64_t count, int extras) {
    Schema schema = {.features = 5, .classes = 2, .labels = LABELS_MULTI, .mirrored = true};
    strings_append(&schema.class_names, "cat", 3);
    strings_append(&schema.class_names, "horse", 5);
    NodeIds ids = {.numbers = counting(count)};
    H5File *file = NULL;
    Status status = h5_create(path, &FORMAT, &file);
    if (status == STATUS_OK)
        status = schema_write(file, &schema);
    if (status == STATUS_OK)
        status = node_ids_write(file, &ids, count);
    for (char name[] = "a"; name[0] < 'a' + extras && status == STATUS_OK; name[0]++) {
        status = h5_set_integer(file, name, 0);
        if (status == STATUS_OK)
            status = h5_declare(file, name, H5_I8, H5_VECTOR(0));
    }
    schema_free(&schema);
    node_ids_free(&ids);
    return h5_finish(file, status);
}

/* Whatever is read without an error must be what was written. */
static Status verify_sample(const char *path, int64_t count) {
    H5File *file = NULL;
    Schema schema = {0};
    NodeIds ids = {0};
    TRY(h5_open(path, &FORMAT, &file));
    Status status = schema_read(file, &schema);
    if (status == STATUS_OK)
        status = node_ids_read(file, count, &ids);
    if (status == STATUS_OK) {
        assert_true(schema.features == 5 && schema.classes == 2 && schema.mirrored);
        assert_true(schema.labels == LABELS_MULTI && schema.feature_names.count == 0);
        assert_string_equal(strings_at(&schema.class_names, 0), "cat");
        assert_string_equal(strings_at(&schema.class_names, 1), "horse");
        for (int64_t i = 0; i < count; i++)
            assert_true(ids.numbers && ids.numbers[i] == i);
    }
    schema_free(&schema);
    node_ids_free(&ids);
    h5_close(file);
    return status;
}

static void flip_bits(int extras, int stride) {
    assert_ok(write_sample("file.h5", 20, extras));
    assert_ok(verify_sample("file.h5", 20));
    int descriptor = open("file.h5", O_RDWR), refused = 0;
    unsigned char byte = 0;
    for (off_t at = 0; pread(descriptor, &byte, 1, at) == 1; at += stride) {
        unsigned char flipped = byte ^ (unsigned char)(1 << at % 8);
        assert_int_equal(pwrite(descriptor, &flipped, 1, at), 1);
        Status status = verify_sample("file.h5", 20);
        if (status != STATUS_OK)
            assert_bad_input(status, "file.h5");
        refused += status != STATUS_OK;
        assert_int_equal(pwrite(descriptor, &byte, 1, at), 1);
    }
    close(descriptor);
    assert_true(refused > 20 * 8);
}

static void no_flipped_bit_is_misread(void **state) {
    (void)state;
    flip_bits(0, 1);
    flip_bits(7, 3);
}

static void a_full_disk_is_reported_wherever_it_strikes(void **state) {
    (void)state;
    enum { COUNT = 600000 };
    Status status = STATUS_FAILED;
    char path[32] = "";
    for (rlim_t room = 1; status != STATUS_OK; room += room / 2 + 40) {
        snprintf(path, sizeof path, "%ld.h5", (long)room);
        rlim_t limit = limit_file_size(room);
        status = write_sample(path, COUNT, 0);
        limit_file_size(limit);
        if (status != STATUS_OK) {
            assert_int_equal(status, STATUS_FAILED);
            assert_contains(error_message(), ".h5: File too large");
        }
    }
    assert_ok(verify_sample(path, COUNT));
}

static void files_hold_no_time(void **state) {
    (void)state;
    char *bytes[2] = {NULL};
    int64_t sizes[2] = {0};
    for (int i = 0; i < 2; i++) {
        timer_sleep(1.01 * i);
        assert_ok(write_sample("file.h5", 20, 0));
        assert_ok(file_read_all("file.h5", &bytes[i], &sizes[i]));
    }
    assert_int_equal(sizes[0], sizes[1]);
    assert_memory_equal(bytes[0], bytes[1], (size_t)sizes[0]);
    free(bytes[0]);
    free(bytes[1]);
}

static void assert_library_reads(const uint8_t *values, size_t size, uint8_t *read) {
    hid_t file = H5Fopen("file.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t array = H5Dopen2(file, "x", H5P_DEFAULT);
    assert_true(H5Dread(array, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, read) >= 0);
    assert_true(H5Dclose(array) >= 0 && H5Fclose(file) >= 0);
    assert_int_equal(memcmp(values, read, size), 0);
}

static void a_flipped_bit_in_a_whole_chunk_is_found(void **state) {
    (void)state;
    enum { BYTES = 3 << 20 };
    uint8_t *values = NEW_ZEROED(uint8_t, BYTES);
    H5File *file = create_sample();
    assert_ok(h5_write(file, "x", H5_U8, H5_VECTOR(BYTES), values));
    assert_ok(h5_finish(file, STATUS_OK));
    int descriptor = open("file.h5", O_WRONLY | O_CLOEXEC);
    assert_true(pwrite(descriptor, "\1", 1, BYTES / 2) == 1 && close(descriptor) == 0);
    assert_ok(h5_open("file.h5", &FORMAT, &file));
    assert_int_equal(h5_read(file, "x", H5_U8, H5_VECTOR(BYTES), values), STATUS_BAD_INPUT);
    assert_non_null(strstr(error_message(), "'x' fails its checksum"));
    h5_close(file);
    free(values);
}

static void chunks_written_whole_pass_the_librarys_check(void **state) {
    (void)state;
    static const H5Shape SHAPES[] = {
        {1, {INT64_C(3) * 1048573}}, {2, {5, 400001}}, {2, {2, 2100002}}};
    enum { MOST = 2 * 2100002, ZEROS = 0, ONES = 0xff, MIXED = 1 };
    static const int FILLS[] = {MIXED, ZEROS, ONES};
    uint8_t *values = NEW_ARRAY(uint8_t, MOST), *read = NEW_ARRAY(uint8_t, MOST);
    for (int i = 0; i < COUNT_OF(SHAPES) + 2; i++) {
        H5Shape shape = SHAPES[i % COUNT_OF(SHAPES)];
        int fill = FILLS[i < COUNT_OF(SHAPES) ? 0 : i - COUNT_OF(SHAPES) + 1];
        for (int64_t at = 0; at < MOST; at++)
            values[at] = (uint8_t)(fill == MIXED ? at * at >> 7 : fill);
        H5File *file = create_sample();
        assert_ok(h5_declare(file, "x", H5_U8, shape));
        /* A first box of one row or value makes the second begin within a chunk. */
        H5Box head = {.count = shape}, tail = {{1}, shape};
        head.count.dims[0] = 1;
        tail.count.dims[0]--;
        int64_t row = shape.rank == 2 ? shape.dims[1] : 1;
        assert_ok(h5_write_box(file, "x", H5_U8, head, values));
        assert_ok(h5_write_box(file, "x", H5_U8, tail, values + row));
        file = reopen(file);
        size_t size = (size_t)(shape.dims[0] * row);
        memset(read, MIXED, size);
        assert_ok(h5_read_box(file, "x", H5_U8, head, read));
        assert_ok(h5_read_box(file, "x", H5_U8, tail, read + row));
        assert_int_equal(memcmp(values, read, size), 0);
        h5_close(file);
        assert_library_reads(values, size, read);
    }
    free(values);
    free(read);
}

static void boxes_may_begin_and_end_within_chunks(void **state) {
    (void)state;
    enum { COUNT = 1100003, CHUNK = 220001, TWO = 2 * CHUNK, THREE = 3 * CHUNK };
    static const int64_t ENDS[][2] = {
        {1, TWO + 1}, {CHUNK - 1, COUNT - 1}, {CHUNK, COUNT}, {7, THREE}};
    int32_t *values = NEW_ARRAY(int32_t, COUNT);
    for (int32_t i = 0; i < COUNT; i++)
        values[i] = i;
    for (int is_scratch = 0; is_scratch < 2; is_scratch++) {
        H5File *file = create_sample();
        if (is_scratch)
            h5_make_scratch(file);
        assert_ok(h5_write(file, "x", H5_I32, H5_VECTOR(COUNT), values));
        file = reopen(file);
        bool is_contiguous = false;
        assert_ok(h5_is_contiguous(file, "x", &is_contiguous));
        assert_int_equal(is_contiguous, is_scratch);
        for (int i = 0; i < COUNT_OF(ENDS); i++) {
            int64_t first = ENDS[i][0], count = ENDS[i][1] - first;
            int32_t *read = NEW_ZEROED(int32_t, count);
            assert_ok(h5_read_box(file, "x", H5_I32, (H5Box){{first}, H5_VECTOR(count)}, read));
            assert_int_equal(memcmp(read, values + first, (size_t)count * sizeof *read), 0);
            free(read);
        }
        h5_close(file);
    }
    free(values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(attributes_come_back_and_are_checked),
        SCRATCH_TEST(arrays_of_every_shape_come_back),
        SCRATCH_TEST(chunks_are_equal_stretches_of_rows_or_of_edges),
        SCRATCH_TEST(chunks_written_whole_pass_the_librarys_check),
        SCRATCH_TEST(boxes_may_begin_and_end_within_chunks),
        SCRATCH_TEST(a_flipped_bit_in_a_whole_chunk_is_found),
        SCRATCH_TEST(boxes_of_many_arrays_interleave),
        SCRATCH_TEST(values_that_do_not_fit_are_refused),
        SCRATCH_TEST(the_types_of_h5py_are_read),
        SCRATCH_TEST(one_long_string_does_not_bloat_the_file),
        SCRATCH_TEST(other_files_are_named_for_what_they_are),
        SCRATCH_TEST(no_flipped_bit_is_misread),
        SCRATCH_TEST(a_full_disk_is_reported_wherever_it_strikes),
        SCRATCH_TEST(files_hold_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
