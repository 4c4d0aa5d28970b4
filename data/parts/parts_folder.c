/* The folder of a partition set: whether it is one, and which of its files halograph wrote. */
#include "data/parts/parts.h"

#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/own_files.h"
#include "data/parts/parts_private.h"

static StringList list_quietly(const char *path) {
    StringList names = {0};
    return path_is_folder(path) && folder_list(path, &names) == STATUS_OK ? names : (StringList){0};
}

static bool holds_format(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    bool ours = h5_is_format(path, &MANIFEST_FORMAT) || h5_is_format(path, &PART_FILE_FORMAT);
    free(path);
    return ours;
}

bool parts_is_set(const char *path) {
    StringList names = list_quietly(path);
    bool has_intact_file = false, has_manifest_name = false, has_part_name = false;
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = strings_at(&names, i);
        if (!parts_is_file_name(name))
            continue;
        bool is_manifest = strcmp(name, MANIFEST_NAME) == 0;
        has_manifest_name |= is_manifest;
        has_part_name |= !is_manifest;
        has_intact_file = has_intact_file || holds_format(path, name);
    }
    strings_free(&names);
    return has_intact_file || (has_manifest_name && has_part_name);
}

/* What a file says of itself. */
typedef struct {
    int64_t number; /* -1 where it cannot be read */
    Fingerprint set;
} Label;

static Label read_label(const char *folder, const char *name, const H5Format *format,
                        const char *attribute) {
    char *path = path_join(folder, name), *set = NULL;
    H5File *file = NULL;
    Label label = {0};
    if (h5_open(path, format, &file) == STATUS_OK &&
        h5_get_integer(file, attribute, 0, MAX_PARTS, &label.number) == STATUS_OK &&
        h5_get_text(file, "set_fingerprint", &set) == STATUS_OK)
        (void)snprintf(label.set.text, sizeof label.set.text, "%s", set);
    else
        label.number = -1;
    h5_close(file);
    free(set);
    free(path);
    return label;
}

/* Without a manifest: the parts that bear their own number, and are of the same set as the first.
 */
static void add_labelled_parts(const char *path, StringList *own) {
    StringList names = list_quietly(path);
    Fingerprint set = {""};
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = strings_at(&names, i);
        Label label = parts_is_file_name(name) ? read_label(path, name, &PART_FILE_FORMAT, "part")
                                               : (Label){.number = -1};
        char *own_name = parts_file_path("", (int32_t)label.number);
        if (strcmp(name, own_name) == 0 && set.text[0] == '\0') {
            set = label.set;
            own_files_add(own, path, MANIFEST_NAME, false);
        }
        if (strcmp(name, own_name) == 0 && strcmp(label.set.text, set.text) == 0)
            own_files_add(own, path, name, false);
        free(own_name);
    }
    strings_free(&names);
}

StringList parts_own_files(const char *path) {
    StringList own = {0};
    int64_t parts = read_label(path, MANIFEST_NAME, &MANIFEST_FORMAT, "parts").number;
    if (parts < 0)
        add_labelled_parts(path, &own);
    else
        own_files_add(&own, path, MANIFEST_NAME, false);
    for (int32_t part = 0; part < parts; part++) {
        char *name = parts_file_path("", part);
        own_files_add(&own, path, name, false);
        free(name);
    }
    return own;
}

bool parts_is_replaceable(const char *path) {
    StringList own = parts_own_files(path);
    bool any = own.count > 0;
    strings_free(&own);
    return any;
}

Status parts_check_room(const char *path, int64_t parts) {
    StringList own = parts_own_files(path);
    Status status = STATUS_OK;
    for (int32_t part = 0; part < parts && status == STATUS_OK; part++) {
        char *name = parts_file_path("", part);
        status = own_files_check_room(&own, path, name, false);
        free(name);
    }
    strings_free(&own);
    return status;
}
