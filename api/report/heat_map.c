#include "api/report/charts.h"

#include <math.h>
#include <string.h>

/* The style sheet has a class hN for each shade from 1. */
enum { SHADES = 8, LONGEST_UPRIGHT_LABEL = 4 };

static double whole_of(const HeatMap *map, int row) {
    double whole = 0;
    for (int i = 0; map->shades_by_row && i < map->side; i++)
        whole += map->values[row * map->side + i];
    for (int i = 0; !map->shades_by_row && i < map->side * map->side; i++)
        whole = fmax(whole, map->values[i]);
    return whole;
}

static void put_row(Html *page, const HeatMap *map, int row) {
    const char *label = strings_at(map->labels, row);
    double whole = whole_of(map, row);
    html(page, "<tr><th scope=\"row\"><bdi title=\"%s\">%s</bdi></th>", label, label);
    for (int column = 0; column < map->side; column++) {
        double value = map->values[row * map->side + column];
        if (!(value > 0)) {
            html(page, "<td></td>");
            continue;
        }
        ShortText shown = map->show(value);
        html(page, "<td class=\"h%d\" title=\"%s %s, %s %s: %s\">%s</td>",
             (int)ceil(SHADES * value / whole), map->row_title, label, map->column_title,
             strings_at(map->labels, column), shown.text,
             map->side <= map->most_with_numbers ? shown.text : "");
    }
    html(page, "</tr>\n");
}

static void put_scale(Html *page, const HeatMap *map) {
    html(page, "<p class=\"scale\">above 0 ");
    for (int shade = 1; shade <= SHADES; shade++)
        html(page, "<i class=\"h%d\"></i>", shade);
    html(page, " %s; an empty cell is 0</p>\n",
         map->shades_by_row ? "all of the row" : map->show(whole_of(map, 0)).text);
}

void heat_map(Html *page, const HeatMap *map) {
    bool is_dense = map->side > map->most_with_numbers, is_turned = is_dense;
    for (int i = 0; i < map->side; i++)
        is_turned |= strlen(strings_at(map->labels, i)) > LONGEST_UPRIGHT_LABEL;
    html(page,
         "<div class=\"scroll\"><table class=\"heat%s%s\" style=\"--side:%d\"><thead><tr><td></td>"
         "<th class=\"title\" colspan=\"%d\">%s</th></tr><tr><th class=\"title\">%s</th>",
         is_dense ? " dense" : "", is_turned ? " turned" : "", map->side, map->side,
         map->column_title, map->row_title);
    for (int i = 0; i < map->side; i++)
        html(page, "<th scope=\"col\"><bdi title=\"%s\">%s</bdi></th>", strings_at(map->labels, i),
             strings_at(map->labels, i));
    html(page, "</tr></thead><tbody>\n");
    for (int row = 0; row < map->side; row++)
        put_row(page, map, row);
    html(page, "</tbody></table></div>");
    put_scale(page, map);
}
