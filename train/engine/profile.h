/* --profile: what each operation of a run cost, as a table and as a trace. */
#ifndef TRAIN_ENGINE_PROFILE_H
#define TRAIN_ENGINE_PROFILE_H

#include "kernels/device.h"
#include "train/engine/phases.h"

#define PROFILE_FILE_NAME "profile.csv"
#define TRACE_FILE_NAME "trace.json"

enum { NO_LAYER = -1 };

typedef struct Profile Profile;

/* Collective, since the ranks' clocks start together. */
Profile *profile_new(int layers);
/* Work that began at `start`, on timer_now's clock, and ends now. Local. */
void profile_add(Profile *profile, Phase phase, int layer, Work work, double start);
/* Prints the table, and writes profile.csv and trace.json to `folder`. `clock` tells how often each
 * phase ran. Collective, with the same status on every rank. */
MUST_CHECK Status profile_report(Profile *profile, const PhaseClock *clock, const char *folder);
/* Accepts NULL. */
void profile_free(Profile *profile);

#endif
