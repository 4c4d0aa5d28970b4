/* The options that say how a graph's files are read. A dataset records them, its models carry the
 * record, and a prediction reads its own files with them. */
#ifndef DATA_IMPORT_TABLE_FORM_H
#define DATA_IMPORT_TABLE_FORM_H

#include "data/import/format.h"

/* For Schema.table_form; NULL where none was given. */
char *table_form_record(const Import *import);

typedef struct {
    ImportOptions options;
    void *record; /* which their texts borrow */
} RecalledOptions;

/* For a prediction: `stated`, with each recorded option that it lacks and that fits its files.
 * `source` is NULL with tables. The result borrows `stated`. */
RecalledOptions *table_form_recall(const char *source, const ImportOptions *stated);
/* The same before any file is read, with all the recorded options and no notice. */
RecalledOptions *table_form_recall_all(const ImportOptions *stated);
/* Accepts NULL. */
void table_form_free(RecalledOptions *recalled);

/* Refuses a relation that joins other node types than in options->trained. `run` is for messages.
 */
MUST_CHECK Status table_form_check_relations(const char *run, const ImportOptions *options);

/* The rule for missing edge features, where auto stands for mean too. */
MissingRule table_form_missing_rule(const Schema *trained);

#endif
