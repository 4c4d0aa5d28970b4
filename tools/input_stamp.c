/* Tells cheaply that an input is as it was, as make does: by the sizes and times of its files. */
#include "tools/input.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "data/fingerprint.h"
#include "train/run_folder.h"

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

Fingerprint input_stamp(const Input *input) {
    const char *path = input->path;
    if (input_is_parts(input))
        return (Fingerprint){""};
    FingerprintState *hash = fingerprint_begin();
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    options_to_json(input->import, json);
    json_end_object(json);
    add_text(hash, json_text(json));
    json_free(json);

    InputFiles files = input_files(input);
    bool sure = true;
    for (int i = 0; i < files.count && sure; i++)
        sure = files.paths[i] == NULL || add_path(hash, files.paths[i], 0);
    /* Some sources are named by one of their files, and then it is not known which the rest are. */
    if (sure && path != NULL && !path_is_folder(path))
        sure = dataset_is_file(path) || import_is_one_file(path);
    Fingerprint stamp = fingerprint_end(hash);
    return sure ? stamp : (Fingerprint){""};
}
