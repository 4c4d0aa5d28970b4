#include "api/options/recipes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/options/spelling.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/log.h"
#include "train/run/folder/run_folder.h"

static const char ENDING[] = ".conf";

typedef struct {
    char *folder;
    StringList names; /* without their ending */
} Recipes;

static size_t stem_length(const char *name) {
    return strlen(name) - (text_ends_with(name, ENDING) ? strlen(ENDING) : 0);
}

/* Leaves the list empty after a failure. */
static Status list_recipes(Recipes *recipes) {
    *recipes = (Recipes){0};
    TRY(installation_find("share/halograph", "recipes", &recipes->folder));
    StringList files = {0};
    Status status = folder_list(recipes->folder, &files);
    for (int64_t i = 0; status == STATUS_OK && i < files.count; i++) {
        const char *file = strings_at(&files, i);
        if (text_ends_with(file, ENDING))
            strings_append(&recipes->names, file, stem_length(file));
    }
    strings_free(&files);
    return status;
}

static void free_recipes(Recipes *recipes) {
    free(recipes->folder);
    strings_free(&recipes->names);
}

static char *path_of(const Recipes *recipes, int64_t index) {
    return text_format("%s/%s%s", recipes->folder, strings_at(&recipes->names, index), ENDING);
}

/* A path is never taken for a recipe, since it may mean the user's own changed copy. */
static Status refuse(const char *typed, int error, const Recipes *recipes) {
    const char *slash = strrchr(typed, '/'), *file = slash ? slash + 1 : typed;
    char *stem = text_format("%.*s", (int)stem_length(file), file);
    Spelling spelling = {.typed = stem};
    for (int64_t i = 0; i < recipes->names.count; i++)
        spelling_consider(&spelling, strings_at(&recipes->names, i));
    free(stem);
    if (spelling.closest)
        return FAIL_INPUT("cannot read %s: %s; did you mean the recipe %s?", typed, strerror(error),
                          spelling.closest);
    return FAIL_INPUT(
        "cannot read %s: %s; give a file of options, a run, or a name from 'halograph "
        "--recipes'",
        typed, strerror(error));
}

Status recipes_resolve(const char *typed, char **path) {
    *path = NULL;
    /* A run's folder may well be named after its recipe. */
    int error = access(typed, F_OK) != 0 ? errno : path_is_folder(typed) ? EISDIR : 0;
    if (error == 0) {
        *path = text_copy(typed);
        return STATUS_OK;
    }
    Recipes recipes;
    if (list_recipes(&recipes) == STATUS_OK)
        for (int64_t i = 0; i < recipes.names.count && !*path; i++)
            if (strcmp(typed, strings_at(&recipes.names, i)) == 0)
                *path = path_of(&recipes, i);
    if (!*path && run_folder_is_run(typed))
        *path = text_copy(typed);
    Status status = *path ? STATUS_OK : refuse(typed, error, &recipes);
    free_recipes(&recipes);
    return status;
}

bool recipes_is_shipped(const char *typed) {
    char *path = NULL;
    Recipes recipes = {0};
    bool is_shipped = false;
    if (recipes_resolve(typed, &path) == STATUS_OK && list_recipes(&recipes) == STATUS_OK) {
        for (int64_t i = 0; i < recipes.names.count && !is_shipped; i++) {
            char *shipped = path_of(&recipes, i);
            is_shipped = path_is_same(path, shipped);
            free(shipped);
        }
    }
    free_recipes(&recipes);
    free(path);
    return is_shipped;
}

static Status print_recipe(const Recipes *recipes, int64_t index) {
    char *path = path_of(recipes, index), *text = NULL;
    int64_t size = 0;
    Status status = file_read_all(path, &text, &size);
    if (status == STATUS_OK) {
        const char *comment = text[0] == '#' ? text + strspn(text, "# ") : "";
        log_result("%-17s %.*s", strings_at(&recipes->names, index), (int)strcspn(comment, "\r\n"),
                   comment);
    }
    free(text);
    free(path);
    return status;
}

Status recipes_print(void) {
    Recipes recipes;
    Status status = list_recipes(&recipes);
    for (int64_t i = 0; status == STATUS_OK && i < recipes.names.count; i++)
        status = print_recipe(&recipes, i);
    if (status == STATUS_OK)
        log_info("The files are in %s.", recipes.folder);
    free_recipes(&recipes);
    return status;
}
