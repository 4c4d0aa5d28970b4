#include "train/engine/profile.h"

#include <stdio.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/comm/comm.h"

/* Over all ranks. The trace has the start of a longer run; the table has all of it. */
enum { MOST_EVENTS = 200000 };

typedef struct {
    double calls, seconds, flops, bytes;
} Total;

typedef struct {
    double start, seconds;
    Work work;
    int32_t phase, layer;
} Event;

struct Profile {
    int layers;
    double origin;
    Total *totals; /* [PHASE_COUNT][layers + 1][WORK_KIND_COUNT] */
    Event *events;
    int64_t event_count, event_capacity;
};

static int64_t total_count(const Profile *profile) {
    return (int64_t)PHASE_COUNT * (profile->layers + 1) * WORK_KIND_COUNT;
}

static Total *total_at(const Profile *profile, Phase phase, int layer, WorkKind kind) {
    return &profile->totals[((int64_t)phase * (profile->layers + 1) + layer + 1) * WORK_KIND_COUNT +
                            kind];
}

Profile *profile_new(int layers) {
    Profile *profile = NEW_ZEROED(Profile, 1);
    profile->layers = layers;
    profile->totals = NEW_ZEROED(Total, total_count(profile));
    profile->event_capacity = divide_up(MOST_EVENTS, comm_size());
    profile->events = NEW_ARRAY(Event, profile->event_capacity);
    comm_barrier();
    profile->origin = timer_now();
    return profile;
}

void profile_add(Profile *profile, Phase phase, int layer, Work work, double start) {
    double seconds = timer_now() - start;
    Total *total = total_at(profile, phase, layer, work.kind);
    *total = (Total){total->calls + 1, total->seconds + seconds, total->flops + work.flops,
                     total->bytes + work.bytes};
    if (profile->event_count < profile->event_capacity)
        profile->events[profile->event_count++] = (Event){.start = start - profile->origin,
                                                          .seconds = seconds,
                                                          .work = work,
                                                          .phase = phase,
                                                          .layer = layer};
}

void profile_free(Profile *profile) {
    if (profile == NULL)
        return;
    free(profile->totals);
    free(profile->events);
    free(profile);
}

/* Prints a line, and adds it to the CSV text. `total` is over all ranks and passes. */
static void add_line(char **csv, Phase phase, int layer, WorkKind kind, Total total,
                     double passes) {
    char number[16] = "";
    if (layer != NO_LAYER)
        (void)snprintf(number, sizeof number, "%d", layer);
    double ranks = comm_size(), seconds = total.seconds / ranks;
    double gflops = total.flops / seconds / 1e9, gigabytes = total.bytes / seconds / 1e9;
    log_result("  %-11s %5s  %-24s %7.1f %10s %9.1f %7.1f", phase_name(phase), number,
               work_name(kind), total.calls / ranks / passes, text_seconds(seconds / passes).text,
               gflops, gigabytes);
    char *longer = text_format("%s%s,%s,%s,%.6g,%.6g,%.6g,%.6g\n", *csv, phase_name(phase), number,
                               work_name(kind), total.calls / ranks / passes, seconds / passes,
                               gflops, gigabytes);
    free(*csv);
    *csv = longer;
}

static Status report_table(const Profile *profile, const PhaseClock *clock, const char *folder) {
    char *csv = text_copy("phase,layer,operation,calls,seconds,gflop_per_s,gb_per_s\n");
    log_result("operations of one epoch or evaluation: mean time on a rank, rates of all ranks");
    log_result("  %-11s %5s  %-24s %7s %10s %9s %7s", "phase", "layer", "operation", "calls",
               "time", "GFLOP/s", "GB/s");
    for (Phase phase = PHASE_FORWARD; phase < PHASE_COUNT; phase++) {
        for (int turn = NO_LAYER; turn < profile->layers; turn++) {
            int layer = phase == PHASE_BACKWARD ? profile->layers - 2 - turn : turn;
            for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++) {
                Total total = *total_at(profile, phase, layer, kind);
                if (total.calls > 0)
                    add_line(&csv, phase, layer, kind, total, (double)clock->entries[phase]);
            }
        }
    }
    char *path = path_join(folder, PROFILE_FILE_NAME);
    Status status = file_write_text(path, csv);
    free(path);
    free(csv);
    return status;
}

static void add_lane(Json *json, int rank) {
    char name[24];
    (void)snprintf(name, sizeof name, "rank %d", rank);
    json_begin_object(json, NULL);
    json_string(json, "name", "thread_name");
    json_string(json, "ph", "M");
    json_integer(json, "pid", 1);
    json_integer(json, "tid", rank + 1);
    json_begin_object(json, "args");
    json_string(json, "name", name);
    json_end_object(json);
    json_end_object(json);
}

static void add_event(Json *json, int rank, const Event *event) {
    json_begin_object(json, NULL);
    json_string(json, "name", work_name(event->work.kind));
    json_string(json, "cat", phase_name((Phase)event->phase));
    json_string(json, "ph", "X");
    json_integer(json, "pid", 1);
    json_integer(json, "tid", rank + 1);
    /* Both ends are cut to whole microseconds, so that no two events overlap. */
    int64_t start = (int64_t)(event->start * 1e6),
            end = (int64_t)((event->start + event->seconds) * 1e6);
    json_integer(json, "ts", start);
    json_integer(json, "dur", end - start);
    json_begin_object(json, "args");
    if (event->layer != NO_LAYER)
        json_integer(json, "layer", event->layer);
    json_number(json, "flops", event->work.flops);
    json_number(json, "bytes", event->work.bytes);
    json_end_object(json);
    json_end_object(json);
}

/* In the Trace Event Format, which Perfetto and Chrome read. */
static Status write_trace(const Event *events, const int64_t *starts, const char *folder) {
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    json_begin_array(json, "traceEvents");
    for (int rank = 0; rank < comm_size(); rank++) {
        add_lane(json, rank);
        for (int64_t i = starts[rank]; i < starts[rank + 1]; i++)
            add_event(json, rank, &events[i]);
    }
    json_end_array(json);
    json_end_object(json);
    char *path = path_join(folder, TRACE_FILE_NAME);
    Status status = file_write_text(path, json_text(json));
    free(path);
    json_free(json);
    return status;
}

Status profile_report(Profile *profile, const PhaseClock *clock, const char *folder) {
    comm_sum_numbers((double *)profile->totals,
                     total_count(profile) * (int64_t)(sizeof(Total) / sizeof(double)));
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    Event *events = comm_collect_rows(profile->events, profile->event_count, sizeof(Event), starts);
    Status status = comm_rank() == 0 ? report_table(profile, clock, folder) : STATUS_OK;
    if (comm_rank() == 0 && status == STATUS_OK)
        status = write_trace(events, starts, folder);
    free(events);
    free(starts);
    return comm_agree(status);
}
