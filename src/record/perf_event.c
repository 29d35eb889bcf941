#include "record/perf_event.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/system_call.h"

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
    if (fd < 0 && errno == EINVAL) { // before Linux 5.13; the next program ignores a few signals
        event.remove_on_exec = false;
        fd = SYSTEM_CALL(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
    return (int)fd;
}

bool perf_event_shortest_period(int64_t *period_ns, struct error *err)
{
    SCOPED(drop_fd) int fd = open_event(0, SECOND);
    if (fd < 0)
        return error_from_errno(err, "perf events are not available");
    SCOPED(drop_vec) buffer limit = {0};
    long long rate = buffer_add_file(&limit, "/proc/sys/kernel/perf_event_max_sample_rate", 64)
                         ? strtoll(buffer_text(&limit), NULL, 10)
                         : 0;
    *period_ns = rate > 0 ? SECOND / rate : 0;
    return true;
}

int perf_event_start(pid_t tid, int64_t period_ns)
{
    int fd = open_event(tid, period_ns);
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    if (fd >= 0 && (fcntl(fd, F_SETOWN_EX, &owner) != 0 || fcntl(fd, F_SETSIG, SIGURG) != 0 ||
                    fcntl(fd, F_SETFL, O_ASYNC) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}
