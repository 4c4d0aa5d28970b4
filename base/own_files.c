#include "base/own_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"

/* S_IFREG, S_IFDIR and so on, following no link; 0 where there is nothing. */
static mode_t kind_of(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    struct stat entry;
    mode_t kind = lstat(path, &entry) == 0 ? entry.st_mode & S_IFMT : 0;
    free(path);
    return kind;
}

bool own_files_add(StringList *own, const char *folder, const char *name, bool is_folder) {
    bool fits = kind_of(folder, name) == (is_folder ? S_IFDIR : S_IFREG);
    if (fits)
        strings_append(own, name, strlen(name));
    return fits;
}

static void append_joined(StringList *paths, const char *folder, const char *name) {
    char *path = path_join(folder, name);
    strings_adopt(paths, path);
}

void own_files_add_inner(StringList *own, const char *name, StringList inner) {
    for (int64_t i = 0; i < inner.count; i++)
        append_joined(own, name, strings_at(&inner, i));
    strings_free(&inner);
}

/* Appends the relative paths of what `inner` holds. It is "" for the folder itself. */
static Status list_inner(const char *folder, const char *inner, StringList *paths) {
    char *path = path_join(folder, inner);
    StringList names;
    Status status = folder_list(path, &names);
    free(path);
    own_files_add_inner(paths, inner, names);
    return status;
}

bool own_files_are_all(const StringList *own, const char *folder) {
    StringList found = {0};
    bool all = list_inner(folder, "", &found) == STATUS_OK;
    for (int64_t i = 0; i < found.count && all; i++) {
        char *name = text_copy(strings_at(&found, i));
        all = strings_hold(own, name) &&
              (kind_of(folder, name) != S_IFDIR || list_inner(folder, name, &found) == STATUS_OK);
        free(name);
    }
    strings_free(&found);
    return all;
}

Status own_files_check_room(const StringList *own, const char *folder, const char *name,
                            bool is_folder) {
    mode_t kind = kind_of(folder, name);
    if (kind == 0 || (is_folder ? kind == S_IFDIR : kind == S_IFREG && strings_hold(own, name)))
        return STATUS_OK;
    char *path = path_join(folder, name);
    error_record("%s is in the way, and halograph has no record of writing it, so it is never "
                 "replaced; move it, or choose another output",
                 path);
    free(path);
    return STATUS_BAD_INPUT;
}

/* Lists all that the draft holds, a folder before its content. */
static Status plan_moves(const StringList *own, const char *folder, const char *draft,
                         StringList *moves) {
    Status status = list_inner(draft, "", moves);
    for (int64_t i = 0; i < moves->count && status == STATUS_OK; i++) {
        char *name = text_copy(strings_at(moves, i));
        bool is_folder = kind_of(draft, name) == S_IFDIR;
        status = own_files_check_room(own, folder, name, is_folder);
        if (status == STATUS_OK && is_folder)
            status = list_inner(draft, name, moves);
        free(name);
    }
    return status;
}

Status own_files_check_draft(const StringList *own, const char *folder, const char *draft) {
    StringList moves = {0};
    Status status = plan_moves(own, folder, draft, &moves);
    strings_free(&moves);
    return status;
}

static Status remove_one(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    Status status = STATUS_OK;
    if (remove(path) != 0 && errno != ENOENT && errno != ENOTEMPTY && errno != EEXIST)
        status = FAIL_RUN("cannot remove %s: %s", path, strerror(errno));
    free(path);
    return status;
}

/* What has moved already, as with its folder, is passed over. */
static Status move_one(const char *folder, const char *draft, const char *name) {
    if (kind_of(draft, name) == 0 || kind_of(folder, name) == S_IFDIR)
        return STATUS_OK;
    char *from = path_join(draft, name), *to = path_join(folder, name);
    Status status = rename(from, to) == 0 ? path_sync_entry(to)
                                          : FAIL_RUN("cannot write %s: %s", to, strerror(errno));
    free(from);
    free(to);
    return status;
}

Status own_files_replace(const StringList *own, const char *folder, const char *draft) {
    StringList moves = {0};
    Status status = plan_moves(own, folder, draft, &moves);
    const char *first = own->count > 0 ? strings_at(own, 0) : "";
    bool is_renewed = kind_of(draft, first) == S_IFREG;
    for (int64_t i = own->count - 1; i >= is_renewed && status == STATUS_OK; i--)
        status = remove_one(folder, strings_at(own, i));
    if (status == STATUS_OK && is_renewed)
        status = move_one(folder, draft, first);
    for (int64_t i = 0; i < moves.count && status == STATUS_OK; i++)
        status = move_one(folder, draft, strings_at(&moves, i));
    strings_free(&moves);
    return status;
}
