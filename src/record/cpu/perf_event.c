#include "record/cpu/perf_event.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"

enum {
    SPREAD_PERCENT = 25, // by which a period can differ from the interval
    // An event is replaced after few samples, however long its thread has run. One that fell into step with
    // a loop would otherwise decide the shares of a whole phase of the program.
    SAMPLES_BEFORE_NEXT = 24,
    SAMPLES_WHILE_NEXT_IS_SILENT = 7,
};

static int open_event(pid_t tid, int64_t period_ns)
{
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .exclude_kernel = true,
        .exclude_hv = true,
        .remove_on_exec = true,
    };
    long fd = SYSTEM_CALL(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == EINVAL) { // then the program after an exec gets a few signals, and ignores them
        event.remove_on_exec = false;
        fd = SYSTEM_CALL(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
    return (int)fd;
}

bool perf_event_shortest_period(int64_t *interval_ns, struct error *err)
{
    SCOPED(drop_fd) int fd = open_event(0, SECOND);
    if (fd < 0)
        return error_from_errno(err, "perf events are not available");
    SCOPED(drop_vec) buffer limit = {0};
    long long rate = buffer_add_file(&limit, "/proc/sys/kernel/perf_event_max_sample_rate", 64)
                         ? strtoll(buffer_text(&limit), NULL, 10)
                         : 0;
    *interval_ns = rate > 0 ? SECOND / rate * 100 / (100 - SPREAD_PERCENT) : 0;
    return true;
}

static void close_event(struct perf_event *event)
{
    drop_fd(&event->fd);
    event->fd = -1;
}

// Perf events leave half of the recorder's descriptors to what it cannot do without.
static bool is_descriptor_spare(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

// Steps of the golden ratio cover the range evenly. So few of a thread's events have a period near the length
// of any one loop, and their mean soon is the interval.
static int64_t next_period_ns(struct perf_sampler *sampler, int64_t interval_ns)
{
    const uint32_t golden_step = 0x9e3779b9;
    sampler->place_in_range += golden_step;
    int64_t spread_ns = interval_ns / 100 * SPREAD_PERCENT;
    return interval_ns - spread_ns + part_of(2 * spread_ns, sampler->place_in_range, UINT32_MAX);
}

static struct perf_event open_silent_event(pid_t tid, int64_t period_ns)
{
    struct perf_event event = {.fd = open_event(tid, period_ns), .period_ns = period_ns};
    if (event.fd >= 0 && !is_descriptor_spare(event.fd)) {
        close_event(&event);
        errno = EMFILE;
    }
    event.since_ns = clock_now_ns();
    return event;
}

static bool raise_signals(struct perf_event *event, pid_t tid)
{
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    event->since_ns = clock_now_ns();
    if (event->fd >= 0 &&
        (fcntl(event->fd, F_SETOWN_EX, &owner) != 0 || fcntl(event->fd, F_SETSIG, SIGURG) != 0 ||
         fcntl(event->fd, F_SETFL, O_ASYNC) != 0))
        close_event(event);
    return event->fd >= 0;
}

bool perf_sampler_start(struct perf_sampler *sampler, pid_t tid, int64_t interval_ns)
{
    sampler->earlier_period_ns = sampler->current.period_ns;
    sampler->place_in_range = (uint32_t)hash_word((uint64_t)tid, (uint64_t)clock_now_ns());
    sampler->current = open_silent_event(tid, next_period_ns(sampler, interval_ns));
    sampler->samples_since_change = 0;
    return raise_signals(&sampler->current, tid);
}

void perf_sampler_stop(struct perf_sampler *sampler)
{
    close_event(&sampler->current);
    close_event(&sampler->next);
}

static void change_to_next(struct perf_sampler *sampler, pid_t tid)
{
    sampler->earlier_period_ns = sampler->current.period_ns;
    close_event(&sampler->current);
    sampler->current = sampler->next;
    sampler->next.fd = -1;
    raise_signals(&sampler->current, tid);
}

void perf_sampler_see_sample(struct perf_sampler *sampler, pid_t tid, int64_t interval_ns, int64_t time_ns)
{
    bool has_next = sampler->next.fd >= 0;
    // Samples that were taken but not yet read at the last change say nothing about the time since.
    if (sampler->current.fd < 0 || time_ns < (has_next ? sampler->next.since_ns : sampler->current.since_ns))
        return;
    sampler->samples_since_change++;
    if (sampler->samples_since_change < (has_next ? SAMPLES_WHILE_NEXT_IS_SILENT : SAMPLES_BEFORE_NEXT))
        return;
    sampler->samples_since_change = 0;
    if (has_next)
        change_to_next(sampler, tid);
    else
        sampler->next = open_silent_event(tid, next_period_ns(sampler, interval_ns));
}

int64_t perf_sampler_period_at(const struct perf_sampler *sampler, int64_t time_ns)
{
    return time_ns < sampler->current.since_ns ? sampler->earlier_period_ns : sampler->current.period_ns;
}
