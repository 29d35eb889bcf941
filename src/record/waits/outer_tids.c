#include "record/waits/outer_tids.h"

#include "common/base/proc.h"
#include "record/waits/wait_source.h"

enum { NOT_FOUND = -1 };

// The line has a number for each namespace, the innermost last.
static pid_t read_inner_tid(int proc_fd, uint32_t outer_tid)
{
    struct proc_text status = proc_read(proc_fd, "task/%u/status", outer_tid);
    const char *numbers = proc_status_field(status.text, "NSpid");
    const char *last = numbers + strcspn(numbers, "\n");
    while (last > numbers && last[-1] != '\t')
        last--;
    return (pid_t)strtol(last, NULL, 10);
}

void outer_tids_update(struct process *process)
{
    struct thread_set *set = &process->threads;
    if (set->shares_our_pids)
        return;
    SCOPED(idmap_fini) struct idmap known = {0};
    bool has_new_thread = false;
    vec_each (thread, &set->threads) {
        struct thread_waits *waits = waits_of_thread(thread);
        if (!thread->tid)
            continue;
        if (waits->outer_tid > 0)
            idmap_put(&known, (uint32_t)waits->outer_tid, 1);
        if (!waits->outer_tid) {
            has_new_thread = true;
            waits->outer_tid = NOT_FOUND;
        }
    }
    if (!has_new_thread)
        return;
    SCOPED(drop_vec) id_vec outer_tids = {0};
    proc_list(process->proc_fd, "task", &outer_tids);
    vec_each (outer_tid, &outer_tids) {
        if (idmap_get(&known, *outer_tid))
            continue;
        struct thread *thread = thread_set_running(set, read_inner_tid(process->proc_fd, *outer_tid));
        if (thread)
            waits_of_thread(thread)->outer_tid = (pid_t)*outer_tid;
    }
}

pid_t outer_tid_of(const struct thread_set *set, const struct thread *thread)
{
    return set->shares_our_pids ? thread->tid : waits_of_thread(thread)->outer_tid;
}
