/* The option tables: parsing, help, the man page, completion and the record of a run all come from
 * them. */
#ifndef API_OPTIONS_OPTIONS_H
#define API_OPTIONS_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

typedef enum {
    OPTION_FLAG,    /* bool; --name=false turns it off */
    OPTION_INTEGER, /* int64_t in [low, high] */
    OPTION_NUMBER,  /* double in [low, high], less the ends that are open */
    OPTION_CHOICE,  /* int, an index into `choices` */
    OPTION_CHOICES, /* unsigned, with bit i for choices[i]; typed as a list with commas */
    OPTION_TEXT,    /* const char *, borrowed from the command line or from an options file */
    OPTION_CONFIG,  /* const char *, a file with more options, or a recipe; one to a command */
} OptionKind;

typedef struct {
    const char *name; /* "weight-decay" */
    OptionKind kind;
    size_t offset; /* of its field in the group's struct */
    /* Its name in help: "RATE". A text with FILE, FOLDER, PATH, RUN or PARTS in it is completed as
     * a path. */
    const char *value;
    const char *fallback; /* the default as typed; NULL leaves the field as it is */
    const char *help;
    double low, high;
    bool open_low, open_high;
    const char *const *choices; /* ends with NULL */
    bool takes_auto;            /* lets an OPTION_INTEGER be "auto", which is OPTION_AUTO */
    char letter;                /* short form, or 0 */
    /* Lets an OPTION_TEXT be repeated: the offset, never 0, of a TextValues that gets all its
     * values. Its own field gets the first. */
    size_t repeats;
    bool required; /* it has no default to go back to, so "default" is a value like any other */
} Option;

enum { MAX_GROUP_OPTIONS = 96 };
enum { OPTION_AUTO = -1 };

typedef struct {
    const char *title;
    const Option *options;
    int count;
} OptionGroup;

/* A group with the struct that it fills. */
typedef struct {
    const OptionGroup *group;
    void *values;
    bool given[MAX_GROUP_OPTIONS];
    bool typed[MAX_GROUP_OPTIONS]; /* on the command line, be it only as NAME=default */
    char *file_text;               /* of the options file, in the set that has the OPTION_CONFIG */
} OptionValues;

/* Sets the defaults, then reads `--name value` and `--name=value`. Refuses an unknown option, a
 * repeated one that is not meant to be, and a bad value. *operand is the one word that is no
 * option, or NULL; pass NULL where the command takes none. argv[0] is the command's name. Then
 * reads the file that an OPTION_CONFIG names (api/options/config_file.h). Its options count
 * as given, and yield to the command line. In a command that takes such a file, an option with the
 * value "default" counts as not given, unless that word can be the name of a file or a column: then
 * it only undoes the file's value. */
MUST_CHECK Status options_parse(int argc, char **argv, OptionValues *sets, int set_count,
                                const char **operand);
/* The same for a command that takes any number of operands. They need room for `argc`. */
MUST_CHECK Status options_parse_list(int argc, char **argv, OptionValues *sets, int set_count,
                                     const char **operands, int *count);
/* Ends the life of text values from an options file. Call it also after a failed parse. */
void options_free(OptionValues *sets, int set_count);
/* The place of an option in its group, or -1. */
int options_find(const OptionGroup *group, const char *name);
/* A flag that was turned off counts as not given, here and in the next. */
bool options_given(const OptionValues *set, const char *name);
/* The first option of the set that was given, or NULL. */
const char *options_first_given(const OptionValues *set);
/* Of two flags that contradict each other, lets the one that was typed undo the file's. */
void options_prefer_typed(OptionValues *set, const char *flag, const char *opposite);
/* Gives an option another default, unless the user set it. A flag takes "true". */
void options_default(OptionValues *set, const char *name, const char *value);
/* Makes it an option that was left out. One without a default becomes zero. */
void options_reset(OptionValues *set, const char *name);
/* Sets a value, which is borrowed if it is a text. A flag counts as given by that, and any other
 * option as it did. */
MUST_CHECK Status options_replace(OptionValues *set, const char *name, const char *value);
/* Adds each option to an open object, with _ for - in its name. */
void options_to_json(const OptionValues *set, Json *json);

/* Lists the commands other than `except` that have the option, or returns NULL. The program sets
 * one, for the refusal of an unknown option, which frees the list. */
typedef char *OwnerFinder(const char *option, const char *except);
void options_set_owner_finder(OwnerFinder *finder);

#endif
