#include "record/attach/read_only/orphans.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "record/attach/processes.h"

#define SPAN_NS (200 * MILLISECOND) // on a busy machine it can take that long until a child is reaped
enum { MOST_PIDS_IN_A_SEARCH = 256, INIT = 1 };

void orphans_init(struct orphans *orphans)
{
    pid_t newest = processes_newest_pid();
    *orphans = (struct orphans){.newest = {newest, newest}};
}

void orphans_fini(struct orphans *orphans)
{
    vec_fini(&orphans->found);
}

static void look_at(struct orphans *orphans, pid_t pid)
{
    struct proc_text stat = proc_read(AT_FDCWD, "/proc/%d/stat", pid);
    pid_t parent = (pid_t)proc_number(stat.text, PROC_PARENT),
          group = (pid_t)proc_number(stat.text, PROC_GROUP);
    if (!parent || (parent != INIT && getpgid(parent) == group))
        return;
    // /proc has a folder for each thread too.
    struct proc_text status = proc_read(AT_FDCWD, "/proc/%d/status", pid);
    if (strtol(proc_status_field(status.text, "Tgid"), NULL, 10) != pid)
        return;
    uint64_t stack_start = proc_number(stat.text, PROC_STACK_START);
    uint64_t parents_stack_start =
        proc_number(proc_read(AT_FDCWD, "/proc/%d/stat", parent).text, PROC_STACK_START);
    vec_push(&orphans->found, {pid, group, stack_start == parents_stack_start ? 0 : stack_start});
}

static void search(struct orphans *orphans)
{
    pid_t newest = processes_newest_pid();
    bool has_wrapped = newest < orphans->newest[0];
    pid_t after = MAX(has_wrapped ? INIT : orphans->newest[0], newest - MOST_PIDS_IN_A_SEARCH);
    orphans->found.count = 0;
    for (pid_t pid = after + 1; pid <= newest; pid++)
        look_at(orphans, pid);
    orphans->has_searched = true;
}

void orphans_list(struct orphans *orphans, pid_t group, uint64_t stack_start, id_vec *out)
{
    if (!orphans->has_searched)
        search(orphans);
    vec_each (orphan, &orphans->found)
        if (orphan->group == group || (stack_start && orphan->stack_start == stack_start))
            vec_push(out, (uint32_t)orphan->pid);
}

void orphans_end_round(struct orphans *orphans)
{
    int64_t now_ns = clock_now_ns();
    orphans->has_searched = false;
    if (now_ns - orphans->span_start_ns < SPAN_NS)
        return;
    orphans->span_start_ns = now_ns;
    orphans->newest[0] = orphans->newest[1];
    orphans->newest[1] = processes_newest_pid();
}
