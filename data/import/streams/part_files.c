#include "data/import/streams/part_files.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"

/* This also ends a loop of links. */
enum { MAX_KEYS = 16 };

typedef struct {
    PartFiles *parts;
    const char *names[MAX_KEYS]; /* of the folders that lead to the present one */
    int depth;
} Walk;

static bool is_no_data(const char *name) {
    return name[0] == '.' || (name[0] == '_' && !strchr(name, '=')) ||
           text_ends_with(name, ".crc") || text_ends_with(name, "_$folder$") ||
           text_ends_with(name, ":Zone.Identifier") || strcasecmp(name, "desktop.ini") == 0 ||
           strcasecmp(name, "Thumbs.db") == 0;
}

/* Writers escape some characters as URLs do. */
static void append_unescaped(StringList *list, const char *text, size_t length) {
    char *plain = text_format("%.*s", (int)length, text), *out = plain;
    for (const char *at = plain; *at; out++) {
        bool is_escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        int byte = is_escape ? (int)strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : 0;
        *out = (char)(byte >= ' ' ? byte : *at);
        at += byte >= ' ' ? 3 : 1;
    }
    strings_append(list, plain, (size_t)(out - plain));
    free(plain);
}

static Status add_part(const Walk *walk, const char *path) {
    PartFiles *parts = walk->parts;
    StringList keys = {0};
    for (int i = 0; i < walk->depth; i++) {
        const char *value = strchr(walk->names[i], '=') + 1;
        append_unescaped(&keys, walk->names[i], (size_t)(value - 1 - walk->names[i]));
        bool is_null = strcmp(value, "__HIVE_DEFAULT_PARTITION__") == 0;
        append_unescaped(&parts->values, value, is_null ? 0 : strlen(value));
    }
    if (parts->paths.count == 0)
        parts->keys = strings_copy(&keys);
    bool agrees = strings_equal(&keys, &parts->keys);
    strings_free(&keys);
    strings_append(&parts->paths, path, strlen(path));
    if (!text_is_utf8(parts->values.bytes, parts->values.used_bytes) ||
        !text_is_utf8(parts->keys.bytes, parts->keys.used_bytes))
        return FAIL_INPUT("%s lies in a folder whose name is not in UTF-8; rename it", path);
    return agrees ? STATUS_OK
                  : FAIL_INPUT("%s and %s lie in folders with different keys; keep the parts of "
                               "one table in a folder",
                               strings_at(&parts->paths, 0), path);
}

static Status find_iceberg_metadata(const char *folder, bool *found) {
    char *metadata = path_join(folder, "metadata");
    StringList names = {0};
    Status status = path_is_folder(metadata) ? folder_list(metadata, &names) : STATUS_OK;
    for (int64_t i = 0; i < names.count; i++)
        *found |= strstr(strings_at(&names, i), ".metadata.json") != NULL;
    strings_free(&names);
    free(metadata);
    return status;
}

/* Such a table's log says which rows count. Its parts lie in folders named KEY=VALUE or data. */
static Status check_no_log(const char *path) {
    char *folder = realpath(path, NULL);
    bool has_log = false;
    Status status = STATUS_OK;
    for (bool is_inner = folder != NULL; is_inner && !has_log && status == STATUS_OK;) {
        has_log = folder_holds(folder, "_delta_log") || folder_holds(folder, ".hoodie");
        status = find_iceberg_metadata(folder, &has_log);
        char *name = strrchr(folder, '/');
        is_inner = name > folder && (strchr(name, '=') || strcmp(name, "/data") == 0);
        *name = '\0';
    }
    free(folder);
    return has_log ? FAIL_INPUT("%s belongs to a Delta, Hudi or Iceberg table, whose files also "
                                "hold rows that were deleted; export it as plain Parquet",
                                path)
                   : status;
}

static Status check_whole(const char *folder) {
    TRY(check_no_log(folder));
    if (folder_holds(folder, "_temporary") && !folder_holds(folder, "_SUCCESS"))
        return FAIL_INPUT("%s has _temporary and no _SUCCESS, so parts may be missing; let the job "
                          "that writes it finish, or remove _temporary",
                          folder);
    return STATUS_OK;
}

static Status add_folder(Walk *walk, const char *folder);

static Status add_entry(Walk *walk, const char *path, const char *name) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && S_ISREG(info.st_mode) && info.st_size == 0)
        return STATUS_OK;
    if (!exists || !S_ISDIR(info.st_mode))
        return add_part(walk, path);
    if (!strchr(name + 1, '=') || name[0] == '=' || walk->depth == MAX_KEYS)
        return FAIL_INPUT("%s is a folder among the parts of a table, but is not named KEY=VALUE; "
                          "name a file, or a folder with the parts of one table",
                          path);
    walk->names[walk->depth++] = name;
    Status status = add_folder(walk, path);
    walk->depth--;
    return status;
}

static int compare_naturally(const void *one, const void *other, void *bytes) {
    static const char DIGITS[] = "0123456789";
    const char *first = (char *)bytes + *(const int64_t *)one;
    const char *second = (char *)bytes + *(const int64_t *)other;
    for (const char *a = first, *b = second; *a || *b;) {
        size_t length = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            if (length != strspn(b, DIGITS))
                return length < strspn(b, DIGITS) ? -1 : 1;
        }
        int order = strncmp(a, b, length);
        if (order != 0)
            return order;
        a += length;
        b += length;
    }
    return strcmp(first, second);
}

static Status add_folder(Walk *walk, const char *folder) {
    TRY(check_whole(folder));
    StringList names = {0};
    Status status = folder_list(folder, &names);
    if (names.count > 1)
        qsort_r(names.starts, (size_t)names.count, sizeof *names.starts, compare_naturally,
                names.bytes);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++) {
        const char *name = strings_at(&names, i);
        char *path = path_join(folder, name);
        status = is_no_data(name) ? STATUS_OK : add_entry(walk, path, name);
        free(path);
    }
    strings_free(&names);
    return status;
}

Status part_files_list(const char *path, PartFiles *parts) {
    *parts = (PartFiles){0};
    Walk walk = {.parts = parts};
    return add_folder(&walk, path);
}

const char *part_files_value(const PartFiles *parts, int64_t part, int64_t key) {
    return strings_at(&parts->values, part * parts->keys.count + key);
}

void part_files_free(PartFiles *parts) {
    strings_free(&parts->paths);
    strings_free(&parts->keys);
    strings_free(&parts->values);
}
