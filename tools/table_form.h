/* The options of import without which a table may still be read, but as another graph. A dataset
 * records them, and a prediction from tables is held against its model's record. */
#ifndef TOOLS_TABLE_FORM_H
#define TOOLS_TABLE_FORM_H

#include "tools/options.h"
#include "train/model_file.h"

/* For Schema.table_form; NULL where none was given. `import` is IMPORT_OPTIONS as parsed. */
char *table_form_record(const OptionValues *import);
/* Tells of a forgotten option, and refuses a relation that now joins other node types. `run` is as
 * the user named it. */
MUST_CHECK Status table_form_compare(const char *run, const ModelCard *card,
                                     const OptionValues *import);

#endif
