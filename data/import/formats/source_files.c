#include "data/import/formats/source_files.h"

#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"

static void add_stem(const char *path, const SourceLayout *layout, StringList *stems) {
    if (layout->prefix && !text_starts_with(basename(path), layout->prefix))
        return;
    size_t length = strlen(path) - (text_ends_with(path, ".gz") ? strlen(".gz") : 0);
    for (int i = 0; i < SOURCE_MAX_FILES && layout->files[i].ending; i++) {
        const SourceFile *file = &layout->files[i];
        size_t ending = strlen(file->ending);
        if (!file->telling || length < ending ||
            strncmp(path + length - ending, file->ending, ending) != 0)
            continue;
        for (int64_t known = 0; known < stems->count; known++)
            if (strlen(strings_at(stems, known)) == length - ending &&
                text_starts_with(path, strings_at(stems, known)))
                return;
        strings_append(stems, path, length - ending);
    }
}

static void add_stems_in(const char *folder, const SourceLayout *layout, StringList *stems) {
    StringList names = {0};
    if (!path_is_folder(folder) || folder_list(folder, &names) != STATUS_OK)
        return;
    for (int64_t i = 0; i < names.count; i++) {
        /* Archives made on a Mac have a ._NAME beside each file. */
        if (strings_at(&names, i)[0] == '.')
            continue;
        char *path = path_join(folder, strings_at(&names, i));
        add_stem(path, layout, stems);
        free(path);
    }
    strings_free(&names);
}

static StringList find_stems(const char *path, const SourceLayout *layout) {
    StringList stems = {0};
    bool is_folder = path_is_folder(path);
    char *other = is_folder ? path_join(path, "raw")
                            : text_format("%s%s", strchr(path, '/') ? "" : "./", path);
    if (is_folder)
        add_stems_in(path, layout, &stems);
    if (is_folder && stems.count == 0)
        add_stems_in(other, layout, &stems);
    if (!is_folder && path_exists(path))
        add_stem(other, layout, &stems);
    free(other);
    return stems;
}

bool source_detect(const char *path, const SourceLayout *layout) {
    StringList stems = find_stems(path, layout);
    bool found = stems.count > 0;
    strings_free(&stems);
    return found;
}

static char *find_file(const char *stem, const char *ending) {
    for (int packed = 0; packed < 2; packed++) {
        char *path = text_format("%s%s%s", stem, ending, packed ? ".gz" : "");
        if (path_exists(path))
            return path;
        free(path);
    }
    return NULL;
}

static Status find_paths(const char *path, const SourceLayout *layout, const StringList *stems,
                         SourcePaths *paths) {
    if (stems->count == 0)
        return FAIL_INPUT("%s changed while it was being read; try again", path);
    const char *stem = strings_at(stems, 0);
    if (stems->count > 1)
        return FAIL_INPUT("%s holds several %s graphs; name one by its file, such as %s%s or %s%s",
                          path, layout->name, stem, layout->files[0].ending, strings_at(stems, 1),
                          layout->files[0].ending);
    for (int i = 0; i < SOURCE_MAX_FILES && layout->files[i].ending; i++) {
        paths->of[i] = find_file(stem, layout->files[i].ending);
        if (!paths->of[i] && !layout->files[i].optional)
            return FAIL_INPUT("%s is in the format of %s, but %s%s%s is missing; copy or download "
                              "that file too",
                              path, layout->name, stem, layout->files[i].ending,
                              layout->packed ? ".gz" : "");
    }
    return STATUS_OK;
}

Status source_read(const char *path, const SourceLayout *layout,
                   Status (*read)(const SourcePaths *paths, Import *import), Import *import) {
    StringList stems = find_stems(path, layout);
    SourcePaths paths = {0};
    Status status = find_paths(path, layout, &stems, &paths);
    if (status == STATUS_OK)
        status = read(&paths, import);
    for (int i = 0; i < SOURCE_MAX_FILES; i++)
        free(paths.of[i]);
    strings_free(&stems);
    return status;
}

Status source_read_tables(const ImportOptions *tables, Import *import) {
    const ImportOptions *given = import->options;
    import->options = tables;
    Status status = tables_read(import);
    import->options = given;
    return status;
}

void source_drop_self_loops(const Import *import) {
    Dataset *dataset = import->dataset;
    const Schema *trained = import->options->trained;
    if (trained && !trained->loops_dropped)
        return;
    int64_t kept = 0, at = 0;
    for (Node node = 0; node < dataset->nodes; node++) {
        for (; at < dataset->offsets[node + 1]; at++) {
            dataset->sources[kept] = dataset->sources[at];
            if (dataset->weights)
                dataset->weights[kept] = dataset->weights[at];
            kept += dataset->sources[at] != node;
        }
        dataset->offsets[node + 1] = kept;
    }
    if (kept < dataset->edges)
        log_notice("left out %s self loops, as PyG does with this format",
                   text_count(dataset->edges - kept).text);
    dataset->edges = kept;
    dataset->schema.loops_dropped = true;
}
