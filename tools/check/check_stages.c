#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "tools/check/check_stages.h"
#include "train/comm/comm.h"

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
