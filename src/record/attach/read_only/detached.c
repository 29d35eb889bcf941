#include "record/attach/read_only/detached.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "record/attach/helper_warnings.h"
#include "record/attach/processes.h"

// A process's children are listed only once its CPU clock has moved, and that lags by up to a tick.
#define LISTING_LAG_NS (10 * MILLISECOND)
#define NEWEST_PID_PERIOD_NS (50 * MILLISECOND)
#define MEASURE_PERIOD_NS (50 * MILLISECOND)
#define WORTH_A_WARNING_NS (20 * MILLISECOND)
enum {
    STAT_SESSION = 3, // a field of a stat file
    MOST_ANCESTORS = 64,
    MOST_PIDS_IN_A_SEARCH = 16384,
    MOST_CANDIDATES = 64,
    MOST_TRIES = 100, // during an exec the environment is empty, and on a busy machine that can last
};

static void read_file_of(pid_t pid, const char *file, buffer *out)
{
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    proc_read_whole(proc_fd, file, out);
}

static struct proc_text read_stat(pid_t pid)
{
    return proc_read(AT_FDCWD, "/proc/%d/stat", pid);
}

void detached_init(struct detached *detached, pid_t target)
{
    pid_t newest = processes_newest_pid();
    int64_t now_unix_ns = clock_read_ns(CLOCK_REALTIME);
    *detached = (struct detached){.group = getpgid(target),
                                  .session = getsid(target),
                                  .listing_at_unix_ns = now_unix_ns,
                                  .newest_pids = {newest, newest},
                                  .newest_at_unix_ns = now_unix_ns};
    read_file_of(target, "environ", &detached->environment);
    read_file_of(target, "cgroup", &detached->control_group);
    pid_t ancestor = (pid_t)proc_number(read_stat(target).text, PROC_PARENT);
    while (ancestor && detached->ancestors.count < MOST_ANCESTORS) {
        vec_push(&detached->ancestors, (uint32_t)ancestor);
        ancestor = (pid_t)proc_number(read_stat(ancestor).text, PROC_PARENT);
    }
    // An ordinary user may not see all ancestors, but the last is always init.
    vec_push(&detached->ancestors, 1);
}

void detached_fini(struct detached *detached)
{
    vec_fini(&detached->environment);
    vec_fini(&detached->control_group);
    vec_fini(&detached->ancestors);
    vec_fini(&detached->candidates);
}

void detached_begin_listing(struct detached *detached, int64_t time_unix_ns)
{
    detached->listed_at_unix_ns = detached->listing_at_unix_ns;
    detached->listing_at_unix_ns = time_unix_ns;
    if (detached->listed_at_unix_ns - detached->newest_at_unix_ns < NEWEST_PID_PERIOD_NS)
        return;
    detached->newest_pids[0] = detached->newest_pids[1];
    detached->newest_pids[1] = processes_newest_pid();
    detached->newest_at_unix_ns = clock_read_ns(CLOCK_REALTIME);
}

// An older descendant would have been in the last listing.
static bool is_new(const struct detached *detached, const char *stat)
{
    return proc_start_unix_ns(stat) >= detached->listed_at_unix_ns - LISTING_LAG_NS;
}

void detached_note_end(struct detached *detached)
{
    detached->is_search_due = true;
}

void detached_note_zombie(struct detached *detached, const char *stat)
{
    detached->is_search_due |= !*stat || is_new(detached, stat);
}

static bool is_ancestor(const struct detached *detached, pid_t pid)
{
    vec_each (ancestor, &detached->ancestors)
        if ((pid_t)*ancestor == pid)
            return true;
    return false;
}

static bool is_in_control_group(const struct detached *detached, pid_t pid)
{
    SCOPED(drop_vec) buffer control_group = {0};
    read_file_of(pid, "cgroup", &control_group);
    return strcmp(control_group.at, detached->control_group.at) == 0;
}

// Whether it is the first process of its pid namespace.
static bool is_init(pid_t pid)
{
    if (pid == 1)
        return true;
    SCOPED(drop_vec) buffer status = {0};
    read_file_of(pid, "status", &status);
    const char *pids = proc_status_field(status.at, "NSpid"); // from the outermost namespace inwards
    size_t length = strcspn(pids, "\n");
    return length > 2 && text_starts_with(pids + length - 2, "\t1");
}

// A process group or a session goes by the pid of the process that made it. A descendant's is the target's,
// or was made by another descendant. That one is either known, or is new or gone by now.
static bool may_be_inherited(const struct detached *detached, const struct idmap *met, pid_t id,
                             pid_t targets)
{
    if (id == targets || idmap_get(met, (uint32_t)id))
        return true;
    struct proc_text stat = read_stat(id);
    return id && (!*stat.text || is_new(detached, stat.text));
}

static const struct detached_candidate *find_candidate(const struct detached *detached, pid_t pid)
{
    vec_each (candidate, &detached->candidates)
        if (candidate->pid == pid)
            return candidate;
    return NULL;
}

static void consider(struct detached *detached, const struct idmap *met, pid_t pid, const char *stat)
{
    pid_t parent = (pid_t)proc_number(stat, PROC_PARENT), group = (pid_t)proc_number(stat, PROC_GROUP),
          session = (pid_t)proc_number(stat, STAT_SESSION);
    // A daemon forks twice, so the child of a candidate may be about to be adopted too.
    const struct detached_candidate *elder = find_candidate(detached, parent);
    if (elder && elder->tries < MOST_TRIES)
        parent = elder->parent;
    // The kernel gives an orphan to init, or to an ancestor that has asked to be a *subreaper*. Which ones
    // have cannot be seen, but most of an ancestor's own children stay in its session.
    if (!is_ancestor(detached, parent) || (getsid(parent) == session && !is_init(parent)))
        return;
    if (!may_be_inherited(detached, met, group, detached->group) ||
        !may_be_inherited(detached, met, session, detached->session) || !is_in_control_group(detached, pid))
        return;
    if (!find_candidate(detached, pid) && detached->candidates.count < MOST_CANDIDATES)
        vec_push(&detached->candidates,
                 {.pid = pid, .parent = parent, .start_ticks = proc_number(stat, PROC_START_TICKS)});
}

static void search_between(struct detached *detached, const struct idmap *met, pid_t after, pid_t last)
{
    for (pid_t pid = MAX(after, last - MOST_PIDS_IN_A_SEARCH) + 1; pid <= last; pid++) {
        // Only a process has this clock, and asking for it is cheap. /proc has a folder for each thread too.
        if (idmap_get(met, (uint32_t)pid) || clock_getres(clock_of_process(pid), NULL) != 0)
            continue;
        struct proc_text stat = read_stat(pid);
        if (*stat.text && is_new(detached, stat.text))
            consider(detached, met, pid, stat.text);
    }
}

static void search(struct detached *detached, const struct idmap *met)
{
    pid_t after = detached->newest_pids[0], newest = processes_newest_pid();
    bool has_wrapped = newest < after;
    if (has_wrapped)
        search_between(detached, met, after, after + MOST_PIDS_IN_A_SEARCH);
    search_between(detached, met, has_wrapped ? 1 : after, newest);
    // Meanwhile a process may have passed on to a child, and ended.
    search_between(detached, met, newest, processes_newest_pid());
}

// An environment is a list of NAME=VALUE, each of which ends in a NUL.
static bool has_variable(const buffer *environment, const char *variable)
{
    const char *end = environment->at + environment->count;
    for (const char *entry = environment->at; entry < end; entry += strlen(entry) + 1)
        if (strcmp(entry, variable) == 0)
            return true;
    return false;
}

// A shell changes some variables by itself, and may drop those whose names it could not have set.
static bool survives_a_shell(const char *variable)
{
    static const char *const changed[] = {
        "_=", "SHLVL=", "PWD=", "OLDPWD=", "PS1=", "PS2=", "PS4=", "IFS=", "OPTIND=", "PPID="};
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        if (text_starts_with(variable, changed[i]))
            return false;
    size_t length = strspn(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return length && variable[length] == '=';
}

// Whether `environment` has all of the target's variables, and so one that `parent` cannot have passed on.
static bool has_inherited(const struct detached *detached, const buffer *environment, pid_t parent)
{
    SCOPED(drop_vec) buffer parents = {0};
    read_file_of(parent, "environ", &parents);
    bool differs_from_parent = false;
    const char *end = detached->environment.at + detached->environment.count;
    for (const char *variable = detached->environment.at; variable < end; variable += strlen(variable) + 1) {
        if (!survives_a_shell(variable))
            continue;
        if (!has_variable(environment, variable))
            return false;
        differs_from_parent = differs_from_parent || !has_variable(&parents, variable);
    }
    return differs_from_parent;
}

// An ancestor such as Jupyter's server may have started the candidate itself, in a new session and with the
// same variables as the target. That is unlikely of init, and of one that is in another control group.
static bool is_descendant(const struct detached *detached, struct detached_candidate *candidate)
{
    if (candidate->tries++ >= MOST_TRIES)
        return false;
    SCOPED(drop_vec) buffer environment = {0};
    read_file_of(candidate->pid, "environ", &environment);
    if (!environment.count)
        return false;
    // An exec that comes in the middle of the reading cuts it short.
    SCOPED(drop_vec) buffer again = {0};
    read_file_of(candidate->pid, "environ", &again);
    if (again.count != environment.count)
        return false;
    candidate->tries = MOST_TRIES;
    bool is_adopted = is_init(candidate->parent) || !is_in_control_group(detached, candidate->parent);
    return is_adopted && has_inherited(detached, &environment, candidate->parent);
}

// Returns false if it has ended.
static bool measure(struct detached_candidate *candidate)
{
    struct proc_text stat = read_stat(candidate->pid);
    if (!*stat.text || proc_number(stat.text, PROC_START_TICKS) != candidate->start_ticks)
        return false;
    candidate->cpu_ns =
        proc_time_ns(stat.text, PROC_USER_TICKS) + proc_time_ns(stat.text, PROC_CHILDREN_USER_TICKS);
    struct proc_text name = proc_read(AT_FDCWD, "/proc/%d/comm", candidate->pid);
    if (*name.text)
        snprintf(candidate->name, sizeof candidate->name, "%.*s", (int)strcspn(name.text, "\n"), name.text);
    return true;
}

static void count_as_missed(struct detached *detached, const struct detached_candidate *candidate)
{
    detached->missed_ns += candidate->cpu_ns;
    if (candidate->cpu_ns > detached->busiest.cpu_ns)
        detached->busiest = *candidate;
}

void detached_list(struct detached *detached, const struct idmap *met, id_vec *out)
{
    if (detached->is_search_due)
        search(detached, met);
    detached->is_search_due = false;
    int64_t now_ns = clock_now_ns();
    bool is_measure_due = now_ns >= detached->measure_at_ns;
    if (is_measure_due)
        detached->measure_at_ns = now_ns + MEASURE_PERIOD_NS;
    size_t kept = 0;
    vec_each (candidate, &detached->candidates) {
        if (idmap_get(met, (uint32_t)candidate->pid)) // it has been found in another way
            continue;
        // Until it is followed, nothing else would find the children that it leaves behind.
        detached->is_search_due |= candidate->tries < MOST_TRIES;
        if (is_descendant(detached, candidate))
            vec_push(out, (uint32_t)candidate->pid);
        else if (is_measure_due && !measure(candidate))
            count_as_missed(detached, candidate);
        else
            detached->candidates.at[kept++] = *candidate;
    }
    detached->candidates.count = kept;
}

void detached_warn(struct detached *detached, int link)
{
    vec_each (candidate, &detached->candidates) {
        measure(candidate);
        count_as_missed(detached, candidate);
    }
    detached->candidates.count = 0;
    if (detached->missed_ns >= WORTH_A_WARNING_NS)
        helper_warnings_send(
            link, "detached_processes",
            "Processes that may be the program's are not in this result, such as %s (pid %d). They used at "
            "least %s of CPU time. Each started just as one of the program's ended, as with `setsid job &`, "
            "but plait could not tell whose child it was. --inject follows all children.",
            detached->busiest.name, detached->busiest.pid,
            units_format_time((double)detached->missed_ns / 1e9).text);
}
