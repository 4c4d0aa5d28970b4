/* A failing call records one message and returns a status; only the command line prints it. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define MUST_CHECK __attribute__((warn_unused_result))

/* The values are the program's exit statuses. A stop on request is no error, but is handed up like
 * one, with a message. */
typedef enum { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_BAD_INPUT = 2, STATUS_STOPPED = 75 } Status;

enum { ERROR_MESSAGE_BYTES = 2048 };

/* Replaces this thread's message. The arguments may include error_message(). */
void error_record(const char *format, ...) PRINTF_LIKE(1, 2);
const char *error_message(void);

/* The user can mend it: name the file, the place, the value and the remedy. */
#define FAIL_INPUT(...) (error_record(__VA_ARGS__), STATUS_BAD_INPUT)
/* Something broke while running, such as a write to a full disk. */
#define FAIL_RUN(...) (error_record(__VA_ARGS__), STATUS_FAILED)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        Status try_status = (call);                                                                \
        if (try_status != STATUS_OK)                                                               \
            return try_status;                                                                     \
    } while (0)

/* For what cannot be handed up, such as exhausted memory. Prints the message, removes unfinished
 * outputs and exits with status 1. Any thread may call it. */
_Noreturn void error_fatal(const char *format, ...) PRINTF_LIKE(1, 2);
/* A job of several ranks sets a handler that does all this in its place, and ends every rank. */
void error_set_fatal_handler(void (*handler)(const char *message));

/* An invariant, checked in every build. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : error_fatal("internal error at %s:%d: %s", __FILE__, __LINE__, #condition))

#endif
