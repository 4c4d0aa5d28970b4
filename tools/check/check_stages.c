#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "tools/check/check_stages.h"
#include "train/comm/comm.h"

Status check_open_quietly(Engine *engine, const MachineOptions *options) {
    bool silent = log_is_silent();
    log_set_silent(true);
    Status status = engine_open(engine, options);
    log_set_silent(silent);
    return status;
}

void check_report(Check *check, const char *group, Status status, const char *detail, ...) {
    if (comm_agree(status) != STATUS_OK) {
        check->failed++;
        log_result("FAILED  %-20s %s", group, error_message());
        return;
    }
    char text[100];
    va_list arguments;
    va_start(arguments, detail);
    (void)vsnprintf(text, sizeof text, detail, arguments);
    va_end(arguments);
    check->passed++;
    log_result("ok      %-20s %s", group, text);
}
