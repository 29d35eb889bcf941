// What a result holds, as both its writer and its readers see it. docs/format.md has the file.
// The numbers here are in files that users keep: add to them, and never change one.
#pragma once
#include <stdint.h>

enum { STORE_APPLICATION_ID = 0x504c4954, STORE_FORMAT = 1 }; // "PLIT"

enum event_kind {
    EVENT_SAMPLE = 1,    // value: CPU nanoseconds, spent within the duration if there is one
    EVENT_UNSAMPLED = 2, // value: CPU nanoseconds that no sample covers, spent within the duration
    EVENT_RESIDENT = 3,  // value: the bytes that the thread's process has resident from now on
    EVENT_TAIL = 4,      // value: CPU nanoseconds after a thread's last sample, on that sample's stack
    EVENT_KIND_END,
};

// Every kind of event has these columns. Times count from the start of the recording.
struct event {
    int64_t time_ns, duration_ns;
    int64_t thread;
    int64_t stack;   // 0 for none
    int64_t context; // the ranges that are open; 0 for none
    int64_t value;
};

enum { EVENT_COLUMNS = sizeof(struct event) / sizeof(int64_t) };

enum frame_kind { FRAME_PYTHON = 0, FRAME_NATIVE = 1, FRAME_JIT = 2, FRAME_MARKER = 3, FRAME_KIND_COUNT };

enum frame_origin {
    ORIGIN_USER = 0,
    ORIGIN_LIBRARY = 1,     // the standard library, installed packages and the system
    ORIGIN_INTERPRETER = 2, // CPython's own native code
    ORIGIN_AGENT = 3,       // plait's wrappers
    ORIGIN_COUNT,
};

// Frames that stand for something other than a function.
#define MARKER_GC "[gc]"
#define MARKER_UNSAMPLED "[unsampled]"
#define MARKER_UNWIND_FAILED "[unwind failed]"
#define MARKER_NATIVE_CUT "[native stack truncated]"
#define MARKER_PYTHON_CUT "[truncated]"
#define MARKER_UNKNOWN "[unknown]"
