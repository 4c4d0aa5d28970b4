#include "api/job/ensemble.h"

#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/import/as_trained.h"
#include "data/import/table_form.h"
#include "train/run/folder/run_folder.h"

static int rising(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool holds(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    bool exists = path_exists(path);
    free(path);
    return exists;
}

/* Appends the paths of a folder's KIND-K, by K. A run with a model of its own has none. */
static Status list_members(const char *folder, const char *kind, StringList *members) {
    if (!path_is_folder(folder) || holds(folder, MODEL_FILE_NAME))
        return STATUS_OK;
    StringList names = {0};
    Status status = folder_list(folder, &names);
    int64_t *numbers = NEW_ARRAY(int64_t, names.count), count = 0;
    for (int64_t i = 0; i < names.count; i++)
        count += run_folder_names_member(strings_at(&names, i), kind, &numbers[count]);
    qsort(numbers, (size_t)count, sizeof *numbers, rising);
    for (int64_t i = 0; i < count; i++) {
        char *path = path_join(folder, run_folder_member_name(kind, numbers[i]).text);
        strings_adopt(members, path);
    }
    free(numbers);
    strings_free(&names);
    return status;
}

/* Appends the folder's seeds, or else the folder. */
static Status list_seeds(const char *folder, StringList *runs) {
    int64_t earlier = runs->count;
    TRY(list_members(folder, "seed", runs));
    if (runs->count == earlier)
        strings_append(runs, folder, strlen(folder));
    return STATUS_OK;
}

static Status list_runs(const char *from, StringList *runs, int64_t *split_count) {
    StringList splits = {0};
    Status status = list_members(from, "split", &splits);
    *split_count = splits.count;
    for (int64_t i = 0; i < splits.count && status == STATUS_OK; i++)
        status = list_seeds(strings_at(&splits, i), runs);
    strings_free(&splits);
    TRY(status);
    return *split_count > 0 ? STATUS_OK : list_seeds(from, runs);
}

static Status find_models(const char *from, const StringList *runs, StringList *paths) {
    if (strcmp(strings_at(runs, 0), from) != 0 && run_folder_is_run(from) &&
        !holds(from, SUMMARY_FILE_NAME))
        return FAIL_INPUT("%s has not finished all its runs; go on with --resume, or name one that "
                          "has, as in --from %s",
                          from, strings_at(runs, 0));
    for (int64_t i = 0; i < runs->count; i++) {
        char *path = NULL;
        Status status = run_folder_model_path(strings_at(runs, i), &path);
        if (status == STATUS_OK)
            strings_append(paths, path, strlen(path));
        free(path);
        TRY(status);
    }
    return STATUS_OK;
}

static Status check_classes(const Ensemble *ensemble, int64_t member) {
    const Schema *first = &ensemble->cards[0].schema, *other = &ensemble->cards[member].schema;
    if (first->labels == other->labels && first->classes == other->classes &&
        strings_equal(&first->class_names, &other->class_names))
        return STATUS_OK;
    return FAIL_INPUT("%s and %s have different classes, and so cannot be averaged; name one of "
                      "them with --from",
                      strings_at(&ensemble->paths, 0), strings_at(&ensemble->paths, member));
}

Status ensemble_read(const char *from, Ensemble *ensemble) {
    *ensemble = (Ensemble){0};
    StringList runs = {0};
    Status status = list_runs(from, &runs, &ensemble->splits);
    if (status == STATUS_OK)
        status = find_models(from, &runs, &ensemble->paths);
    strings_free(&runs);
    ensemble->cards = NEW_ZEROED(ModelCard, ensemble->paths.count);
    TRY(status);
    for (int64_t i = 0; i < ensemble->paths.count; i++) {
        TRY(model_file_read_card(strings_at(&ensemble->paths, i), &ensemble->cards[i]));
        TRY(check_classes(ensemble, i));
    }
    return STATUS_OK;
}

Status ensemble_guide_import(const Ensemble *ensemble, const char *from, const OptionValues *set) {
    ImportOptions *import = set->values;
    import->trained = &ensemble->cards[0].schema;
    import->ignores_weights = true;
    bool by_relation = false;
    for (const ModelCard *card = ensemble->cards; card < ensemble->cards + ensemble->paths.count;
         card++) {
        Aggregation aggregation = model_type(&card->spec)->aggregation;
        import->ignores_weights &= !card->weighted || !aggregation.uses_weights;
        /* A search for each split may leave only some of the models with edge features. */
        if (card->schema.edge_features > import->trained->edge_features)
            import->trained = &card->schema;
        import->shows_labels |= card->spec.label_input > 0;
        by_relation |= aggregation.by_relation;
    }
    if (!options_given(set, "missing"))
        import->missing = (int)trained_missing_rule(import->trained);
    return by_relation ? table_form_check_relations(from, import) : STATUS_OK;
}

void ensemble_free(Ensemble *ensemble) {
    for (int64_t i = 0; i < ensemble->paths.count; i++)
        model_card_free(&ensemble->cards[i]);
    free(ensemble->cards);
    strings_free(&ensemble->paths);
}
