// An error message for the user. It holds nothing that must be freed.
// Every function here returns false, so that a caller can fail with `return error_set(...)`.
#pragma once
#include <stdbool.h>

struct error {
    char message[1024];
    bool wrong_call; // the user's command line is at fault
};

#define ERROR_FORMAT __attribute__((format(printf, 2, 3)))

ERROR_FORMAT bool error_set(struct error *err, const char *format, ...);
ERROR_FORMAT bool error_wrong_call(struct error *err, const char *format, ...);
// "<format>: <what errno means>"
ERROR_FORMAT bool error_from_errno(struct error *err, const char *format, ...);
// "<format>: <the message so far>"
ERROR_FORMAT bool error_prefix(struct error *err, const char *format, ...);

// Clang's static analyser sees one file at a time, and would follow the path on which this returns true.
#ifdef __clang_analyzer__
#define error_wrong_call(...) \
    ({ \
        (error_wrong_call)(__VA_ARGS__); \
        false; \
    })
#endif
