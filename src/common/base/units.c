#include "common/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"

#define DAY (SECOND * 24 * 3600)

bool units_parse_time(const char *text, int64_t *time_ns, struct error *err)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"us", MICROSECOND}, {"ms", MILLISECOND}, {"s", SECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}};

    char *unit;
    double number = strtod(text, &unit);
    if (unit != text && unit == text + strspn(text, "0123456789.")) {
        for (size_t i = 0; i < COUNT_OF(units); i++) {
            double exact = number * (double)units[i].ns;
            if (strcasecmp(unit, units[i].name) == 0 && exact < 4e18) {
                *time_ns = llround(exact);
                return true;
            }
        }
    }
    return error_wrong_call(err, "'%s' is not a time; write a number and us, ms, s, m or h, as in 4ms", text);
}

bool units_parse_size(const char *text, int64_t *bytes, struct error *err)
{
    static const char prefixes[] = "KMGT";
    char *unit;
    double number = strtod(text, &unit);
    bool is_number = unit != text && unit == text + strspn(text, "0123456789.");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = prefix ? unit + 1 : unit;
    bool is_decimal = strcasecmp(rest, "B") == 0;
    if (prefix)
        number *= pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
    bool has_known_unit = !*rest || is_decimal || (prefix && strcasecmp(rest, "iB") == 0);
    if (!is_number || number > 4e18 || !has_known_unit)
        return error_wrong_call(err, "'%s' is not a size; write a number and K, M or G, as in 512KiB", text);
    *bytes = llround(number);
    return true;
}

bool units_parse_count(const char *text, const char *option, int64_t least, int64_t *count, struct error *err)
{
    if (!*text || text[strspn(text, "0123456789")])
        return error_wrong_call(err, "%s needs a whole number, not '%s'", option, text);
    *count = strtoll(text, NULL, 10);
    return *count >= least || error_wrong_call(err, "%s must be at least %" PRId64, option, least);
}

// Reads ":SS" and its fraction, if they are there.
static const char *parse_seconds(const char *text, struct tm *time, int64_t *fraction_ns)
{
    if (*text != ':')
        return text;
    text = strptime(text, ":%S", time);
    if (text && (*text == '.' || *text == ',')) {
        int64_t place = SECOND;
        for (text++; isdigit((unsigned char)*text); text++) {
            place /= 10;
            *fraction_ns += (*text - '0') * place;
        }
    }
    return text;
}

bool units_parse_clock_time(const char *text, int64_t near_unix_ns, int64_t *unix_ns, struct error *err)
{
    time_t near = near_unix_ns / SECOND;
    struct tm time;
    localtime_r(&near, &time);
    struct tm dated = time;
    const char *after_date = strptime(text, "%Y-%m-%d", &dated);
    const char *rest = text;
    if (after_date) {
        time = dated;
        rest = after_date + (*after_date == 'T' || *after_date == ' ');
    }
    time.tm_hour = time.tm_min = time.tm_sec = 0;
    time.tm_isdst = -1;
    int64_t fraction_ns = 0;
    bool is_date_alone = after_date && !*after_date;
    if (!is_date_alone) {
        rest = strptime(rest, "%H:%M", &time);
        if (rest)
            rest = parse_seconds(rest, &time, &fraction_ns);
    }

    struct tm zone = {0};
    bool zoned = rest && *rest;
    if (zoned)
        rest = strptime(rest, "%z", &zone);
    if (!rest || *rest || time.tm_year < 70 || time.tm_year > 300)
        return error_wrong_call(err, "'%s' is not an ISO 8601 time, such as 2031-05-04T10:30:00", text);

    time_t seconds = zoned ? timegm(&time) - zone.tm_gmtoff : mktime(&time);
    *unix_ns = seconds * SECOND + fraction_ns;
    if (!after_date)
        *unix_ns += llround((double)(near_unix_ns - *unix_ns) / (double)(DAY)) * DAY;
    return true;
}

struct short_text units_format_time(double seconds)
{
    struct short_text out;
    double size = fabs(seconds);
    if (size == 0)
        snprintf(out.text, sizeof out.text, "0 s");
    else if (size < 0.9995e-6)
        snprintf(out.text, sizeof out.text, "%.0f ns", seconds * 1e9);
    else if (size < 0.9995e-3)
        snprintf(out.text, sizeof out.text, "%.*f us", size < 9.95e-6 ? 1 : 0, seconds * 1e6);
    else if (size < 0.9995)
        snprintf(out.text, sizeof out.text, "%.*f ms", size < 9.95e-3 ? 1 : 0, seconds * 1e3);
    else
        snprintf(out.text, sizeof out.text, "%.*f s", size < 99.995 ? 2 : 0, seconds);
    return out;
}

struct short_text units_format_size(double bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1024 && unit + 1 < COUNT_OF(names); unit++)
        bytes /= 1024;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit && bytes < 100 ? 1 : 0, bytes, names[unit]);
    return out;
}

struct short_text units_format_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct short_text out = {0};
    char *next = out.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}
