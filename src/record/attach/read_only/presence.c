#include "record/attach/read_only/presence.h"

#include <fcntl.h>
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"

enum { STAT_PROCESSOR = 36, MANY_TURNS = 4, GLANCES_AFTER_MANY_TURNS = 32 };

bool presence_is_exact(void)
{
    return access("/proc/self/sched", R_OK) == 0 &&
           task_state_parse_clock(proc_read(AT_FDCWD, "/proc/self/schedstat").text).runs;
}

static int open_file(const struct presence *presence, const char *name)
{
    SCOPED(drop_memory) char *path = alloc_printf("task/%d/%s", presence->tid, name);
    return openat(presence->proc_fd, path, O_RDONLY | O_CLOEXEC);
}

// Returns -1 once half of the allowed descriptors are in use. The rest are for files that must stay open.
static int keep_file(const struct presence *presence, const char *name)
{
    int fd = open_file(presence, name);
    if (fd < getdtablesize() / 2)
        return fd;
    close(fd);
    return -1;
}

void presence_init(struct presence *presence, int proc_fd, pid_t tid, bool keeps_files)
{
    *presence = (struct presence){.proc_fd = proc_fd, .tid = tid};
    presence->clock_fd = keeps_files ? keep_file(presence, "schedstat") : -1;
    presence->switches_fd = keeps_files ? keep_file(presence, "sched") : -1;
}

void presence_fini(struct presence *presence)
{
    drop_fd(&presence->clock_fd);
    drop_fd(&presence->switches_fd);
}

static void read_file(const struct presence *presence, int kept_fd, const char *name, char *out, size_t room)
{
    SCOPED(drop_fd) int own_fd = kept_fd < 0 ? open_file(presence, name) : -1;
    ssize_t size = pread(MAX(kept_fd, own_fd), out, room - 1, 0);
    out[MAX(size, 0)] = '\0';
}

// Without a schedstat file, the CPU time comes from the clock ticks in the stat file.
bool presence_read_clock(const struct presence *presence, struct task_clock *out)
{
    char text[96];
    read_file(presence, presence->clock_fd, "schedstat", text, sizeof text);
    *out = task_state_parse_clock(text);
    if (out->runs)
        return true;
    struct proc_text stat = proc_read(presence->proc_fd, "task/%d/stat", presence->tid);
    out->cpu_ns = proc_time_ns(stat.text, PROC_USER_TICKS);
    return *stat.text;
}

// The lines of a sched file are "NAME    :    NUMBER". Returns -1 if there is no such line.
static double sched_number(const char *text, const char *name)
{
    const char *line = strstr(text, name), *colon = line ? strchr(line, ':') : NULL;
    return colon ? strtod(colon + 1, NULL) : -1;
}

// Sets `left_cpu_ns` too. Returns -1 if the file cannot be read.
static int64_t read_switches(struct presence *presence)
{
    char text[4096];
    read_file(presence, presence->switches_fd, "sched", text, sizeof text);
    double started_ms = sched_number(text, "\nse.exec_start ");
    presence->left_cpu_ns = llround(MAX(started_ms, 0) * MILLISECOND);
    return llround(sched_number(text, "\nnr_switches "));
}

struct presence_place presence_find_place(const struct presence *presence)
{
    struct proc_text stat = proc_read(presence->proc_fd, "task/%d/stat", presence->tid);
    return (struct presence_place){proc_state(stat.text) == 'R', (int)proc_number(stat.text, STAT_PROCESSOR)};
}

// Returns whether the thread is on a CPU. `lead` is how often it was given one, less how often it left one.
// The kernel leaves a run uncounted now and then, so the lead that means "off the CPU" has to be learned.
static bool judge_lead(struct presence *presence, int64_t lead, bool is_surely_on)
{
    if (is_surely_on || lead > presence->lead_when_off + 1)
        presence->lead_when_off = lead - 1;
    presence->lead_when_off = MIN(presence->lead_when_off, lead);
    return lead > presence->lead_when_off;
}

bool presence_update(struct presence *presence)
{
    struct task_clock before = presence->clock, now;
    if (!presence_read_clock(presence, &now))
        return presence->is_on_cpu = false;
    if (before.runs && now.runs - before.runs >= MANY_TURNS)
        presence->glances_left = GLANCES_AFTER_MANY_TURNS;
    if (!presence->is_on_cpu && now.runs && now.runs == before.runs && now.cpu_ns == before.cpu_ns)
        return false;
    // The runs are read last, so that a thread that comes and goes in between seems to be on the CPU.
    int64_t switches = read_switches(presence), switches_before = presence->switches;
    if (!presence_read_clock(presence, &now))
        return presence->is_on_cpu = false;
    presence->clock = now;
    presence->switches = switches;
    bool has_stayed = switches == switches_before && now.runs == before.runs && now.cpu_ns > before.cpu_ns;
    presence->is_on_cpu = switches >= 0 && now.runs
                              ? judge_lead(presence, (int64_t)now.runs - switches, has_stayed)
                              : presence_find_place(presence).can_run;
    return true;
}

void presence_glance(struct presence *presence)
{
    presence->glanced = (struct task_clock){0};
    if (!presence->glances_left)
        return;
    bool is_there = presence_read_clock(presence, &presence->glanced);
    presence->glances_left = is_there ? presence->glances_left - 1 : 0;
}

// The kernel adds a turn's CPU time when the turn ends.
bool presence_was_on_cpu_at_glance(const struct presence *presence)
{
    const struct task_clock *then = &presence->glanced, *now = &presence->clock;
    return then->runs && now->runs == then->runs && now->cpu_ns > then->cpu_ns;
}

int64_t presence_arrival_ns(struct presence *own)
{
    read_switches(own);
    return own->left_cpu_ns;
}
