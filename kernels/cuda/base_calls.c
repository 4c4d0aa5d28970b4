#include "kernels/cuda/base_calls.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/activity.h"
#include "base/memory.h"
#include "base/timer.h"

BaseCalls base_calls;

void error_record(const char *format, ...) {
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    base_calls.error_record("%s", text);
}

void error_fatal(const char *format, ...) {
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    base_calls.error_fatal("%s", text);
    __builtin_unreachable();
}

const char *error_message(void) {
    return base_calls.error_message();
}

void activity_wait_begin(void) {
    base_calls.activity_wait_begin();
}

void activity_wait_end(void) {
    base_calls.activity_wait_end();
}

void *memory_alloc(int64_t count, size_t size) {
    return base_calls.memory_alloc(count, size);
}

void *memory_zeroed(int64_t count, size_t size) {
    return base_calls.memory_zeroed(count, size);
}

void *memory_resize(void *block, int64_t count, size_t size) {
    return base_calls.memory_resize(block, count, size);
}

void *memory_copy(const void *block, int64_t count, size_t size) {
    return base_calls.memory_copy(block, count, size);
}

void *memory_reserve(void *block, int64_t *capacity, int64_t needed, size_t size) {
    return base_calls.memory_reserve(block, capacity, needed, size);
}

ShortText text_bytes(int64_t bytes) {
    return base_calls.text_bytes(bytes);
}

double timer_now(void) {
    return base_calls.timer_now();
}

void timer_sleep(double seconds) {
    base_calls.timer_sleep(seconds);
}
