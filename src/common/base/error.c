#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void compose(struct error *err, const char *cause,
                                                          const char *format, va_list arguments)
{
    // A very long name must not push the cause out of the message.
    size_t room = cause ? sizeof err->message / 2 : sizeof err->message;
    vsnprintf(err->message, room, format, arguments);
    size_t length = strlen(err->message);
    if (cause)
        snprintf(err->message + length, sizeof err->message - length, ": %.500s", cause);
}

#define COMPOSE(cause) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        compose(err, cause, format, arguments); \
        va_end(arguments); \
    } while (0)

bool error_set(struct error *err, const char *format, ...)
{
    COMPOSE(NULL);
    return false;
}

bool(error_wrong_call)(struct error *err, const char *format, ...)
{
    COMPOSE(NULL);
    err->wrong_call = true;
    return false;
}

bool error_from_errno(struct error *err, const char *format, ...)
{
    COMPOSE(strerror(errno));
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    COMPOSE(cause.message);
    return false;
}
