/* What the sections on time, traffic and memory share. Of a run with seeds, they show the last
 * finished seed. */
#ifndef API_REPORT_COSTS_H
#define API_REPORT_COSTS_H

#include "api/report/sections.h"

/* A fact of the run, or NaN. */
double run_number(const Run *run, const char *name);
/* Above 1 where the run was resumed on another number of ranks. */
int64_t traffic_first_epoch(const Run *run);
/* Whether this is a list of so many sizes or times. */
bool is_amounts(JsonValue list, int64_t length);

/* Consecutive ranks, which share a bar where there are many. */
typedef struct {
    int64_t ranks, size, count;
} Groups;

Groups groups_of(const Run *run);
Groups all_in_one(Groups groups);
ShortText group_label(Groups groups, int64_t group);
/* Of a list of amounts by rank. */
double group_mean(Groups groups, int64_t group, JsonValue list);
double group_most(Groups groups, int64_t group, JsonValue list);

/* Opens a paragraph, which names the seed if there are several. */
void begin_lead(Html *page, const Run *run);
/* Opens a table's row, and the bar in it. */
void begin_bar(Html *page, Groups groups, int64_t group);

#endif
