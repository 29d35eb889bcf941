// Parses and formats times, sizes and counts as people write them.
#pragma once
#include <stdint.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

struct short_text {
    char text[32];
};

// "4ms", "1.5s": a number and one of us, ms, s, m and h, in any letter case.
MUST_USE bool units_parse_time(const char *text, int64_t *time_ns, struct error *err);
// "512KiB", "1.5GB", "4096": K and KiB are 1024, KB is 1000, and so on to T, in any letter case.
MUST_USE bool units_parse_size(const char *text, int64_t *bytes, struct error *err);
// A whole number, at least `least`. `option` is for the message.
MUST_USE bool units_parse_count(const char *text, const char *option, int64_t least, int64_t *count,
                                struct error *err);
// ISO 8601: "2031-05-04T10:30:00.5+02:00". Without a zone it is local time. A time of day alone
// is taken on the day that brings it nearest to `near_unix_ns`.
MUST_USE bool units_parse_clock_time(const char *text, int64_t near_unix_ns, int64_t *unix_ns,
                                     struct error *err);

struct short_text units_format_time(double seconds);
struct short_text units_format_size(double bytes);
// "1,234,567"
struct short_text units_format_count(int64_t count);
