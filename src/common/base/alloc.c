#include "common/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int failure_status = 1;
static void (*on_failure)(void);

void alloc_set_failure_status(int status)
{
    failure_status = status;
}

void alloc_on_failure(void (*handler)(void))
{
    on_failure = handler;
}

void alloc_fail(void)
{
    if (on_failure)
        on_failure();
    fputs("plait: out of memory\n", stderr);
    _exit(failure_status);
}

static void *checked(void *block)
{
    if (!block)
        alloc_fail();
    return block;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *alloc_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *alloc_copy(const void *bytes, size_t size)
{
    char *copy = checked(malloc(size + 1));
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *alloc_text(const char *text)
{
    return checked(strdup(text));
}

char *alloc_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
