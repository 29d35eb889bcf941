// Parses a Python call's positional and keyword arguments, and checks their types. Nothing is allocated.
#pragma once
#include "target/annotate/annotate.h"

enum parameter {
    MESSAGE,
    COLOR,
    DOMAIN,
    CATEGORY,
    PAYLOAD,
    ATTRIBUTES,
    NAME,
    STRING,
    RANGE_ID,
    MSG,
    PARAMETER_COUNT
};

struct signature {
    const char *function;
    int required, positional, count;
    enum parameter order[5];
};

#define RANGE_SIGNATURE(function) \
    { \
        function, 0, 5, 5, \
        { \
            MESSAGE, COLOR, DOMAIN, CATEGORY, PAYLOAD \
        } \
    }

// Borrowed; NULL for one that was left out.
struct arguments {
    PyObject *of[PARAMETER_COUNT];
};

MUST_USE bool arguments_init(void);

// These raise TypeError and fail. `out` is all zeros.
MUST_USE bool argument_check(enum parameter parameter, PyObject *value);
MUST_USE bool arguments_parse_slowly(const struct signature *signature, FAST_PARAMETERS,
                                     struct arguments *out);
MUST_USE bool arguments_parse_tuple(const struct signature *signature, PyObject *args, PyObject *keywords,
                                    struct arguments *out);

MUST_USE static inline bool arguments_parse(const struct signature *signature, FAST_PARAMETERS,
                                            struct arguments *out)
{
    enum parameter first = signature->order[0];
    if (keywords || count > 1 || count < signature->required ||
        (count && !(PyUnicode_CheckExact(args[0]) && first != ATTRIBUTES && first != RANGE_ID)))
        return arguments_parse_slowly(signature, args, count, keywords, out);
    if (count)
        out->of[first] = args[0];
    return true;
}
