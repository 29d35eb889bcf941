#include "record/attach/read_only/shortfalls.h"

#include <errno.h>
#include <string.h>

#include "record/attach/helper_warnings.h"
#include "record/attach/read_only/presence.h"

enum { FEWEST_TO_MENTION = 20 };
enum warning { NO_PROBE = 1, IN_KERNEL = 2, NO_INNER_FRAMES = 4, LATE = 8, NO_COUNTS = 16 };

void shortfalls_count_look(struct shortfalls *shortfalls, bool is_late)
{
    shortfalls->looks++;
    shortfalls->late_looks += is_late;
}

void shortfalls_count_sample(struct shortfalls *shortfalls, bool is_in_kernel, bool lacks_inner_frames)
{
    shortfalls->samples++;
    shortfalls->samples_in_kernel += is_in_kernel;
    shortfalls->samples_lacking_inner_frames += lacks_inner_frames;
}

void shortfalls_note_no_probe(struct shortfalls *shortfalls, int failure)
{
    if (!shortfalls->probe_failure)
        shortfalls->probe_failure = failure;
}

static bool is_over_a_fifth(int64_t part, int64_t whole)
{
    return part >= FEWEST_TO_MENTION && 5 * part > whole;
}

bool shortfalls_are_some_looks_late(const struct shortfalls *shortfalls)
{
    return shortfalls->late_looks >= 3 && 50 * shortfalls->late_looks > shortfalls->looks;
}

static bool is_new(struct shortfalls *shortfalls, enum warning warning)
{
    bool was_sent = shortfalls->warned & warning;
    shortfalls->warned |= warning;
    return !was_sent;
}

static void warn_of_no_probe(int link, int failure)
{
    const char *remedy = failure == ERANGE ? "Try `sudo sysctl kernel.perf_event_max_sample_rate=100000`"
                                           : "Run plait with sudo, in a container with --cap-add PERFMON";
    helper_warnings_send(
        link, "no_native_frames",
        "Running threads have no native frames, so native code that keeps the GIL counts as the Python line "
        "that calls it. Those frames need a perf event, which failed: %s. %s, or use --inject.",
        strerror(failure), remedy);
}

void shortfalls_warn(struct shortfalls *shortfalls, int link)
{
    if (shortfalls->probe_failure && is_new(shortfalls, NO_PROBE))
        warn_of_no_probe(link, shortfalls->probe_failure);
    if (is_over_a_fifth(shortfalls->samples_in_kernel, shortfalls->samples) && is_new(shortfalls, IN_KERNEL))
        helper_warnings_send(
            link, "no_kernel_callers",
            "Time in the kernel shows as [kernel] under its Python line, without the native frames in "
            "between. Those need sudo, `sysctl kernel.perf_event_paranoid=1` or --inject.");
    if (is_over_a_fifth(shortfalls->samples_lacking_inner_frames, shortfalls->samples) &&
        is_new(shortfalls, NO_INNER_FRAMES))
        helper_warnings_send(
            link, "watcher_late",
            "The scheduler often did not let plait hold a thread still, so Python calls of a few "
            "microseconds count for their callers. Run plait with sudo, or use --inject.");
    if (is_over_a_fifth(shortfalls->late_looks, shortfalls->looks) && shortfalls->samples &&
        is_new(shortfalls, LATE))
        helper_warnings_send(
            link, "watcher_late",
            "plait often had to wait for a CPU, so the shares of work that lasts a few milliseconds may be "
            "off. Run plait with sudo, or use --inject.");
    if (shortfalls->samples && is_new(shortfalls, NO_COUNTS) && !presence_is_exact())
        helper_warnings_send(
            link, "no_scheduler_counts",
            "This kernel does not say whether a thread is on a CPU or waits for one, so shares are off "
            "while all CPUs are busy. --inject does not need that.");
}
