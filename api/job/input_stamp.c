#include "api/job/input_stamp.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/fingerprint.h"
#include "train/run/folder/run_folder.h"

/* No format reads further down than OGB's split/time/train.csv.gz. */
enum { DEEPEST = 5 };

static void add_text(FingerprintState *hash, const char *text) {
    fingerprint_add(hash, text, (int64_t)strlen(text) + 1);
}

static bool add_path(FingerprintState *hash, const char *path, int depth);

/* Hidden entries and runs are no data, and change while a job runs. */
static bool add_folder(FingerprintState *hash, const char *folder, int depth) {
    StringList names = {0};
    bool sure = folder_list(folder, &names) == STATUS_OK;
    for (int64_t i = 0; i < names.count && sure; i++) {
        char *path = path_join(folder, strings_at(&names, i));
        if (strings_at(&names, i)[0] != '.' && !run_folder_is_run(path))
            sure = add_path(hash, path, depth + 1);
        free(path);
    }
    strings_free(&names);
    return sure;
}

/* Returns false for what times say nothing about, such as a pipe. */
static bool add_path(FingerprintState *hash, const char *path, int depth) {
    struct stat entry;
    add_text(hash, path);
    if (stat(path, &entry) != 0 || depth > DEEPEST)
        return depth > 0;
    if (S_ISDIR(entry.st_mode))
        return add_folder(hash, path, depth);
    int64_t marks[] = {entry.st_size, entry.st_mtim.tv_sec, entry.st_mtim.tv_nsec,
                       entry.st_ctim.tv_sec, entry.st_ctim.tv_nsec};
    fingerprint_add(hash, marks, sizeof marks);
    return S_ISREG(entry.st_mode);
}

/* Some sources are named by one of their files, and then it is not known which the rest are. */
static bool has_unnamed_files(const Input *input) {
    const char *path = input->path;
    return path != NULL && !path_is_folder(path) && !dataset_is_file(path) &&
           !import_is_one_file(path);
}

/* `opening` is hashed before the files, unless it is NULL. */
static Fingerprint stamp_of(const Input *input, const char *opening) {
    if (input_is_parts(input))
        return (Fingerprint){""};
    FingerprintState *hash = fingerprint_begin();
    if (opening != NULL)
        add_text(hash, opening);
    InputFiles files = input_files(input);
    bool sure = true;
    for (int i = 0; i < files.count && sure; i++)
        sure = files.paths[i] == NULL || add_path(hash, files.paths[i], 0);
    Fingerprint stamp = fingerprint_end(hash);
    return sure && !has_unnamed_files(input) ? stamp : (Fingerprint){""};
}

Fingerprint input_stamp(const Input *input) {
    return stamp_of(input, NULL);
}

/* The stamps of release 0.1.0 */

/* They open with these options of import, as the run's record has them or else with these values.
 */
static const char FIRST_OPTIONS[] =
    "{\"edges\":null,\"features\":null,\"labels\":null,\"split\":null,\"nodes\":null,\"train\":"
    "null,"
    "\"val\":null,\"test\":null,\"undirected\":false,\"directed\":false,\"header\":null,"
    "\"no_reverse_relations\":false,\"edge_columns\":null,\"weight_column\":null,"
    "\"type_column\":null,\"id_column\":null,\"first_id\":null,\"unknown_nodes\":\"error\","
    "\"label_column\":null,\"feature_columns\":null,\"drop_columns\":null,\"missing\":\"error\","
    "\"lists\":\"auto\",\"unlisted\":\"unlabelled\",\"decimal\":\"auto\",\"encoding\":null,"
    "\"split_column\":null,\"split_at\":null,\"split_index\":null,\"split_fractions\":null,"
    "\"split_seed\":null}";

static void copy_value(Json *json, const char *key, JsonValue value) {
    if (tree_is_array(value)) {
        json_begin_array(json, key);
        for (size_t i = 0; i < tree_child_count(value); i++)
            json_string(json, NULL, tree_text(tree_child(value, i)));
        json_end_array(json);
    } else if (tree_is_true(value) || tree_is_false(value)) {
        json_bool(json, key, tree_is_true(value));
    } else {
        json_string(json, key, tree_string(value));
    }
}

static Fingerprint first_release_stamp(const Input *input, JsonValue record) {
    JsonValue defaults = tree_parse_object(FIRST_OPTIONS, sizeof FIRST_OPTIONS - 1);
    REQUIRE(defaults != NULL);
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    for (size_t i = 0; i < tree_child_count(defaults); i++) {
        const char *key = tree_key(defaults, i);
        JsonValue value = tree_member(record, key);
        copy_value(json, key, value != NULL ? value : tree_child(defaults, i));
    }
    json_end_object(json);
    Fingerprint stamp = stamp_of(input, json_text(json));
    json_free(json);
    tree_free(defaults);
    return stamp;
}

/* Sources without a stamp */

/* The time of the last change cannot be set back, as that of the last write can. */
static bool is_older(const char *path, struct timespec time) {
    struct stat entries[2];
    bool older = stat(path, &entries[0]) == 0 && lstat(path, &entries[1]) == 0 &&
                 (S_ISREG(entries[0].st_mode) || S_ISDIR(entries[0].st_mode));
    for (int i = 0; i < COUNT_OF(entries) && older; i++) {
        struct timespec own = entries[i].st_ctim;
        older = own.tv_sec != time.tv_sec ? own.tv_sec < time.tv_sec : own.tv_nsec < time.tv_nsec;
    }
    return older;
}

/* Logs and scripts beside a source are no part of it. */
static bool may_hold_data(const char *name) {
    static const char *const PATTERNS[] = {"ind.*",  "*.gz",     "*.content", "*.cites",
                                           "*.json", "*.np[yz]", "*.[ct]sv",  "*.nt"};
    for (int i = 0; i < COUNT_OF(PATTERNS); i++)
        if (fnmatch(PATTERNS[i], name, FNM_PERIOD) == 0)
            return true;
    return false;
}

/* Of the data in a folder, and so many levels of folders below it. */
static bool holds_older_data(const char *folder, int levels, struct timespec time) {
    StringList names = {0};
    bool older = folder_list(folder, &names) == STATUS_OK;
    for (int64_t i = 0; i < names.count && older; i++) {
        char *path = path_join(folder, strings_at(&names, i));
        if (path_is_folder(path))
            older = levels == 0 || holds_older_data(path, levels - 1, time);
        else
            older = !may_hold_data(strings_at(&names, i)) || is_older(path, time);
        free(path);
    }
    strings_free(&names);
    return older;
}

static bool predates(const Input *input, const char *copy) {
    struct stat made;
    if (!has_unnamed_files(input) || stat(copy, &made) != 0)
        return false;
    char *folder = path_parent(input->path), *ogb_splits = path_join(folder, "../split");
    bool older = holds_older_data(folder, 0, made.st_mtim) &&
                 (!path_is_folder(ogb_splits) || holds_older_data(ogb_splits, 1, made.st_mtim));
    free(folder);
    free(ogb_splits);
    InputFiles files = input_files(input);
    for (int i = 0; i < files.count; i++)
        older &= files.paths[i] == NULL || is_older(files.paths[i], made.st_mtim);
    return older;
}

bool input_is_unchanged(const Input *input, JsonValue marker, const char *copy) {
    const char *then = tree_string(tree_member(marker, "input_stamp"));
    if (then == NULL || then[0] == '\0')
        return predates(input, copy);
    return strcmp(then, input_stamp(input).text) == 0 ||
           strcmp(then, first_release_stamp(input, tree_member(marker, "options")).text) == 0;
}
