#include "record/launch/oom_watch.h"

#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/proc.h"

#define PERIOD_NS (250 * MILLISECOND)
#define TIME_TO_DIE_NS SECOND // from the kill until the victim lets go of its memory

void oom_watch_poll(struct oom_watch *watch, pid_t pid)
{
    enum { RESIDENT = 1 };
    int64_t now_ns = clock_now_ns();
    if (now_ns < watch->looked_at_ns + PERIOD_NS)
        return;
    watch->looked_at_ns = now_ns;
    SCOPED(drop_fd) int proc_fd = proc_open(pid ? pid : getpid());
    SCOPED(drop_vec) buffer membership = {0};
    proc_read_whole(proc_fd, "cgroup", &membership);
    // A process that is ending leaves its groups, but only after it has let go of its memory.
    if (!proc_number(proc_read(proc_fd, "statm").text, RESIDENT))
        return;

    bool has_moved =
        !watch->counter_path || strcmp(buffer_text(&membership), buffer_text(&watch->membership)) != 0;
    if (has_moved) {
        SCOPED(cgroups_fini) struct cgroups groups;
        cgroups_init(&groups, pid);
        free(watch->counter_path);
        watch->counter_path = cgroups_find_oom_counter(&groups);
        watch->membership.count = 0;
        buffer_add_text(&watch->membership, buffer_text(&membership));
    }
    int64_t kills = cgroup_read_oom_kills(watch->counter_path);
    watch->killed_at_ns = kills > watch->kills && !has_moved ? now_ns : watch->killed_at_ns;
    watch->kills = kills;
    watch->alive_at_ns = now_ns;
}

bool oom_watch_saw_kill(const struct oom_watch *watch)
{
    return (watch->killed_at_ns && watch->killed_at_ns >= watch->alive_at_ns - TIME_TO_DIE_NS) ||
           (watch->counter_path && cgroup_read_oom_kills(watch->counter_path) > watch->kills);
}

void oom_watch_fini(struct oom_watch *watch)
{
    vec_fini(&watch->membership);
    free(watch->counter_path);
}
