#include "data/import/lookalikes.h"

#include <ctype.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"
#include "data/import/rows/table.h"

/* Names beyond these were not typed by anyone. */
enum { MAX_COMPARED_NAMES = 1 << 18 };

enum { NO_BREAK_SPACE = 0xa0, FIRST_ACCENTED = 0xc0, FIRST_MARK = 0x300, LAST_MARK = 0x36f };
enum { FIRST_WIDE = 0xff01, LAST_WIDE = 0xff5e, WIDE_TO_ASCII = 0xfee0 };

/* The letter under each accented one from U+00C0 to U+017F, or a stop where there is none. */
static const char BASE_LETTERS[] =
    "aaaaaa.ceeeeiiii.nooooo..uuuuy..aaaaaa.ceeeeiiii.nooooo..uuuuy.y"
    "aaaaaaccccccccdd..eeeeeeeeeegggggggghh..iiiiiiiii...jjkk.llllll."
    "...nnnnnn...oooooo..rrrrrrsssssssstttt..uuuuuuuuuuuuwwyyyzzzzzz.";

/* The ASCII character that a code point resembles, or 0. */
static int plain_form(uint32_t code) {
    if (code < 0x80)
        return (int)code;
    if (code == NO_BREAK_SPACE)
        return ' ';
    if (code >= FIRST_WIDE && code <= LAST_WIDE)
        return (int)(code - WIDE_TO_ASCII);
    bool is_latin = code >= FIRST_ACCENTED && code - FIRST_ACCENTED < sizeof BASE_LETTERS - 1;
    return is_latin && BASE_LETTERS[code - FIRST_ACCENTED] != '.'
               ? BASE_LETTERS[code - FIRST_ACCENTED]
               : 0;
}

/* The caller frees the result. */
static char *fold(const char *name) {
    char *folded = text_copy(name), *out = folded;
    while (*name) {
        int bytes = (int)max_i64(1, text_character_bytes(name));
        uint32_t code = text_code_point(name, bytes);
        if (plain_form(code))
            *out++ = (char)tolower(plain_form(code));
        else if (code < FIRST_MARK || code > LAST_MARK)
            out = mempcpy(out, name, (size_t)bytes);
        name += bytes;
    }
    out -= out > folded && out[-1] == '.';
    *out = '\0';
    return folded;
}

void lookalikes_notice(const StringList *names, const char *origin, const char *plural) {
    IdTable seen = {0};
    for (int64_t i = 0; i < min_i64(names->count, MAX_COMPARED_NAMES); i++) {
        char *folded = fold(strings_at(names, i));
        int32_t earlier = id_table_add(&seen, (Id){.text = folded});
        free(folded);
        if (earlier == i)
            continue;
        log_notice("%s: '%s' and '%s' are two %s, since letter case, accents and punctuation "
                   "count; if they are one, spell them alike",
                   origin, table_excerpt(strings_at(names, earlier)).text,
                   table_excerpt(strings_at(names, i)).text, plural);
        break;
    }
    id_table_free(&seen);
}
