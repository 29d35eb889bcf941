#include "record/attach/read_only/watched.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "record/attach/read_only/cpu_samples.h"
#include "record/attach/read_only/looks.h"
#include "record/stacks/greenlet_stack.h"

#define TITLE_GAP_NS (125 * MILLISECOND)
#define LONGEST_VFORK_NS SECOND
#define EAGER_PERIOD_NS (5 * MILLISECOND)
enum {
    WAITS_IN_A_ROUND = 16, // new waits whose stacks are copied
    FIRST_LOOKS_IN_A_ROUND = 128,
    SLEEPERS_IN_A_ROUND = 128,
    SLEEPERS_IN_A_LOOK = 32,
    EAGER_SEARCHES = 30, // for an interpreter, which a new process may not have loaded yet
    MANY_THREADS = 8,
    TRIES_DURING_EXEC = 50,
    EXEC_PAUSE_US = 200,
};
enum {
    STAT_ENVIRONMENT_END = 48,
    FORKED_WITHOUT_EXEC = 0x40
}; // a field of a stat file, and one of its flags

static void announce_python(struct watched *process, const struct cpython_symbols *symbols, bool is_final)
{
    struct remote_memory *remote = &process->watch->remote;
    remote_memory_begin(remote, process->reading_tid, NULL);
    enum cpython_support support = cpython_identify(symbols, &remote->memory, &process->runtime);
    process->has_python = support == CPYTHON_SUPPORTED;
    process->has_announced_python = process->has_python || (is_final && support != CPYTHON_UNREADABLE);
    struct wire_python python = {true, process->runtime.version, process->runtime.free_threaded, support,
                                 *symbols};
    if (process->has_announced_python)
        feed_send(&process->feed, WIRE_PYTHON, &python, sizeof python);
}

// The recorder reads the mappings by itself when it meets a new address. Sending them here serves for a
// library that has taken another's place, and for a process that is gone by then.
static void read_objects(struct watched *process, int64_t now_ns)
{
    remote_objects_read(&process->objects, process->proc_fd, process->reading_tid);
    const buffer *lines = &process->objects.code_lines;
    uint64_t hash = lines->count ? hash_bytes(0, lines->at, lines->count) : process->code_hash;
    bool has_changed = hash != process->code_hash, is_young = process->object_reads++ < EAGER_SEARCHES;
    process->code_hash = hash;
    if (has_changed)
        feed_send(&process->feed, WIRE_MAPPINGS, lines->at, lines->count);
    vec_each (object, &process->objects.list)
        process->has_greenlets |= greenlet_stack_is_library(object->path);
    struct cpython_symbols symbols;
    if (!process->has_announced_python && (has_changed || process->object_reads <= EAGER_SEARCHES + 1) &&
        remote_objects_find_python(&process->objects, &symbols))
        announce_python(process, &symbols, !is_young || process->watch->is_dump);
    // A process with very many mappings is asked less often.
    process->objects_due_ns = now_ns + MAX(is_young && !process->has_python ? EAGER_PERIOD_NS : SECOND,
                                           200 * (clock_now_ns() - now_ns));
}

void watched_seek_python(struct watched *process)
{
    if (!process->has_announced_python && process->object_reads < EAGER_SEARCHES)
        read_objects(process, clock_now_ns());
}

// An interpreter may be linked into a program without exporting its symbols. The recorder then finds them in
// the symbol table, and offers them in shared memory. The generation is odd while it writes them.
static void take_offered_python(struct watched *process)
{
    struct wire_shared *shared = process->feed.shared;
    uint32_t generation = shared->python_generation;
    struct cpython_symbols symbols = shared->python;
    if (generation == process->python_generation || generation % 2 || shared->python_generation != generation)
        return;
    process->python_generation = generation;
    announce_python(process, &symbols, true);
}

struct matching {
    struct watched *process;
    struct idmap by_pthread;
};

static void match_state(void *context, uint64_t pthread, struct cpython_search search)
{
    struct matching *matching = context;
    uint32_t place = idmap_get(&matching->by_pthread, pthread);
    if (place && !matching->process->threads.at[place - 1]->search.thread_state)
        matching->process->threads.at[place - 1]->search = search;
}

// Finds the Python thread states of all threads in one pass. Otherwise each thread would search the whole
// list.
static void match_states(struct watched *process)
{
    struct matching matching = {process, {0}};
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.at[i]->pthread)
            idmap_put(&matching.by_pthread, process->threads.at[i]->pthread, (uint32_t)i + 1);
    remote_memory_begin(&process->watch->remote, process->reading_tid, NULL);
    cpython_list_threads(&process->runtime, &process->watch->remote.memory, match_state, &matching);
    idmap_fini(&matching.by_pthread);
}

static void add_new_threads(struct watched *process)
{
    SCOPED(drop_vec) id_vec tids = {0};
    SCOPED(idmap_fini) struct idmap known = {0};
    size_t before = process->threads.count;
    vec_each (thread, &process->threads)
        idmap_put(&known, (uint32_t)(*thread)->tid, 1);
    proc_list(process->proc_fd, "task", &tids);
    bool are_first = !process->slot_count;
    vec_each (tid, &tids) {
        if (idmap_get(&known, *tid))
            continue;
        struct watched_thread *thread = NEW(struct watched_thread);
        thread->tid = (pid_t)*tid;
        thread->slot = process->free_slots.count ? process->free_slots.at[--process->free_slots.count]
                                                 : process->slot_count++;
        vec_push(&process->threads, thread);
        looks_begin_thread(process, thread, are_first);
        // The look that finds a thread counts for it too.
        if (!are_first && !process->watch->is_dump && !process->feed.shared->is_paused)
            cpu_samples_look(process, thread, process->watch->look_spacing_ns);
    }
    if (process->has_python && process->threads.count - before >= MANY_THREADS)
        match_states(process);
}

// A first thread that has ended stays in /proc until the last one has, and so it does here.
static bool drop_gone_threads(struct watched *process)
{
    size_t kept = 0, count = process->threads.count;
    vec_each (place, &process->threads) {
        struct watched_thread *thread = *place;
        if (!thread->is_gone || thread->tid == process->pid) {
            process->threads.at[kept++] = thread;
            continue;
        }
        vec_push(&process->free_slots, thread->slot);
        looks_free_thread(thread);
    }
    process->threads.count = kept;
    return kept < count;
}

static bool open_memory(struct watched *process)
{
    SCOPED(drop_vec) id_vec tids = {0};
    proc_list(process->proc_fd, "task", &tids);
    vec_each (tid, &tids) {
        SCOPED(drop_memory) char *file = alloc_printf("task/%u/mem", *tid);
        process->reading_tid = (pid_t)*tid;
        process->memory_fd = openat(process->proc_fd, file, O_RDONLY | O_CLOEXEC);
        if (process->memory_fd >= 0 && pread(process->memory_fd, &(char){0}, 1, 0) != 0)
            return true;
        drop_fd(&process->memory_fd);
    }
    process->memory_fd = -1;
    return false;
}

// During an exec the new memory is there before its stack and its arguments are.
static struct proc_text read_stat_after_exec(const struct watched *process)
{
    struct proc_text stat = proc_read(process->proc_fd, "task/%d/stat", process->reading_tid);
    for (int tries = 0;
         *stat.text && !proc_number(stat.text, STAT_ENVIRONMENT_END) && tries < TRIES_DURING_EXEC; tries++) {
        usleep(EXEC_PAUSE_US);
        stat = proc_read(process->proc_fd, "task/%d/stat", process->reading_tid);
    }
    return stat;
}

static bool is_plain_fork(const struct watched *process)
{
    return proc_number(proc_read(process->proc_fd, "stat").text, PROC_FLAGS) & FORKED_WITHOUT_EXEC;
}

struct watched *watched_new(struct watch *watch, pid_t pid, bool was_running)
{
    struct watched *process = NEW(struct watched);
    *process = (struct watched){.watch = watch, .pid = pid, .proc_fd = proc_open(pid), .has_run = true};
    bool may_be_in_vfork = is_plain_fork(process);
    if (!open_memory(process)) {
        watched_free(process);
        return NULL;
    }
    struct proc_text stat = read_stat_after_exec(process);
    process->may_be_in_vfork_until_ns = may_be_in_vfork ? clock_now_ns() + LONGEST_VFORK_NS : 0;
    process->parent = (pid_t)proc_number(stat.text, PROC_PARENT);
    process->group = (pid_t)proc_number(stat.text, PROC_GROUP);
    process->reaped_faults = proc_number(stat.text, PROC_CHILDREN_FAULTS);
    process->stack_start = proc_number(stat.text, PROC_STACK_START);
    process->reaped_ns = proc_time_ns(stat.text, PROC_CHILDREN_USER_TICKS);
    process->explained_ns = was_running ? process->reaped_ns : 0;
    SCOPED(drop_memory) char *ours = proc_read_link(AT_FDCWD, "/proc/self/ns/pid");
    SCOPED(drop_memory) char *theirs = proc_read_link(process->proc_fd, "ns/pid");
    process->is_in_namespace = strcmp(ours, theirs) != 0;
    struct wire_hello hello = {.time_ns = clock_now_ns(),
                               .cpu_before_ns = was_running ? clock_read_ns(clock_of_process(pid)) : 0,
                               .pid = pid,
                               .parent_pid = process->parent,
                               .is_injected = was_running};
    if (!feed_open(&process->feed, watch->setting, hello, process->proc_fd)) {
        watched_free(process);
        return NULL;
    }
    add_new_threads(process);
    read_objects(process, hello.time_ns);
    if (process->has_python && process->threads.count >= MANY_THREADS)
        match_states(process);
    return process;
}

static bool has_new_threads(const struct watched *process)
{
    struct stat folder;
    return fstatat(process->proc_fd, "task", &folder, 0) == 0 &&
           folder.st_nlink != process->threads.count + 2;
}

// Fails if no reading is due.
static bool read_title(struct watched *process, int64_t now_ns, int64_t cpu_ns, struct wire_title *out)
{
    if (now_ns < process->title_due_ns || cpu_ns == process->title_at_cpu_ns)
        return false;
    process->title_due_ns = now_ns + TITLE_GAP_NS;
    process->title_at_cpu_ns = cpu_ns;
    return wire_title_read(process->proc_fd, out);
}

bool watched_refresh(struct watched *process)
{
    int64_t now_ns = clock_now_ns(), cpu_ns = clock_read_ns(clock_of_process(process->pid));
    // This comes before the checks for an exec, which show that the title was still this program's.
    struct wire_title title;
    bool has_title = read_title(process, now_ns, cpu_ns, &title);
    if (pread(process->memory_fd, &(char){0}, 1, 0) == 0) // address 0 of a live process is an error
        return false;
    // After a vfork the memory was the parent's, and outlives the exec.
    if (process->may_be_in_vfork_until_ns && !is_plain_fork(process))
        return false;
    if (now_ns > process->may_be_in_vfork_until_ns)
        process->may_be_in_vfork_until_ns = 0;
    if (has_title)
        feed_send(&process->feed, WIRE_TITLE, &title, sizeof title);
    bool has_run = cpu_ns != process->cpu_ns;
    process->cpu_ns = MAX(process->cpu_ns, cpu_ns);
    process->has_run |= has_run;
    process->has_run_in_round |= has_run;
    if (drop_gone_threads(process) || has_new_threads(process))
        add_new_threads(process);
    if (has_run && now_ns >= process->objects_due_ns)
        read_objects(process, now_ns);
    if (!process->has_announced_python)
        take_offered_python(process);
    return true;
}

static bool is_sleeper(const struct watched_thread *thread, int64_t now_ns)
{
    return !thread->active_at_ns || now_ns - thread->active_at_ns > SECOND;
}

void watched_glance_at_cpus(struct watched *process)
{
    vec_each (thread, &process->threads)
        presence_glance(&(*thread)->presence);
}

// The process's CPU clock cannot tell that a thread has just woken, since it lags by up to a tick. So each
// thread is asked, but of many that have long been asleep only some, by turns. When one of those is found on
// a CPU, it stands for that much more time.
void watched_look_at_cpus(struct watched *process)
{
    if (process->feed.shared->is_paused)
        return;
    int64_t now_ns = clock_now_ns(), spacing_ns = process->watch->look_spacing_ns;
    int64_t sleepers_spacing_ns =
        spacing_ns * (int64_t)MAX(process->sleepers, SLEEPERS_IN_A_LOOK) / SLEEPERS_IN_A_LOOK;
    size_t count = process->threads.count, first = process->next_sleeper;
    process->sleepers = 0;
    for (size_t step = 0; step < count; step++) {
        struct watched_thread *thread = process->threads.at[(first + step) % count];
        bool is_long_idle = is_sleeper(thread, now_ns);
        if (thread->is_gone || (is_long_idle && ++process->sleepers > SLEEPERS_IN_A_LOOK))
            continue;
        if (is_long_idle && process->sleepers == SLEEPERS_IN_A_LOOK)
            process->next_sleeper = (first + step + 1) % count;
        cpu_samples_look(process, thread, is_long_idle ? sleepers_spacing_ns : spacing_ns);
    }
}

// What one round of looks at waits has used up.
struct round {
    int64_t time_ns;
    bool has_run; // the process, since the last round
    int first_looks, waits, sleepers;
};

// Fails if the thread has to wait for the next round.
static bool look_in_round(struct watched *process, struct watched_thread *thread, struct round *round)
{
    if (process->watch->is_dump)
        return looks_at_thread(process, thread, true) != LOOK_PUT_OFF;
    // Threads that have been asleep since before the attach must not hold up the waits of the others.
    if (thread->is_new && !thread->active_at_ns) {
        if (++round->first_looks <= FIRST_LOOKS_IN_A_ROUND)
            looks_at_thread(process, thread, true);
        return true;
    }
    bool is_long_idle = is_sleeper(thread, round->time_ns);
    if (thread->is_asleep && !(is_long_idle ? process->unchecked_sleepers > 0 : round->has_run)) {
        looks_pass_over(process, thread, round->time_ns);
        return true;
    }
    if (thread->is_asleep && is_long_idle && ++round->sleepers > SLEEPERS_IN_A_ROUND)
        return false;
    enum look found = looks_at_thread(process, thread, round->waits < WAITS_IN_A_ROUND);
    round->waits += found == LOOK_NEW_WAIT;
    return found != LOOK_PUT_OFF;
}

void watched_look_at_waits(struct watched *process)
{
    struct round round = {.time_ns = clock_now_ns(), .has_run = process->has_run_in_round};
    size_t count = process->threads.count, first = process->next_thread % MAX(count, 1);
    process->has_run_in_round = false;
    if (round.has_run)
        process->unchecked_sleepers = count;

    // What does not fit into this round is first in the next.
    int gil_waiters = 0;
    bool is_behind = false;
    for (size_t step = 0; step < count; step++) {
        struct watched_thread *thread = process->threads.at[(first + step) % count];
        if (!thread->is_gone && !look_in_round(process, thread, &round) && !is_behind) {
            is_behind = true;
            process->next_thread = first + step;
        }
        gil_waiters += thread->waits_for_gil;
        if (!process->watch->is_dump)
            cpu_samples_tend(process, thread, round.time_ns);
    }
    process->unchecked_sleepers -= MIN(process->unchecked_sleepers, SLEEPERS_IN_A_ROUND);
    process->gil_waiters = gil_waiters;
}

bool watched_count_reaped(struct watched *process)
{
    struct proc_text stat = proc_read(process->proc_fd, "stat");
    uint64_t faults_before = process->reaped_faults;
    process->reaped_ns = MAX(process->reaped_ns, proc_time_ns(stat.text, PROC_CHILDREN_USER_TICKS));
    process->reaped_faults = MAX(faults_before, proc_number(stat.text, PROC_CHILDREN_FAULTS));
    if (*stat.text)
        process->group = (pid_t)proc_number(stat.text, PROC_GROUP);
    return process->reaped_faults > faults_before;
}

void watched_finish(struct watched *process, bool lives_on)
{
    int64_t cpu_ns = clock_read_ns(clock_of_process(process->pid));
    if (lives_on || proc_is_zombie(process->proc_fd))
        process->cpu_ns = MAX(process->cpu_ns, cpu_ns);
    watched_count_reaped(process);
    int64_t in_threads_ns = 0;
    vec_each (thread, &process->threads) {
        if (lives_on && (*thread)->is_new && !(*thread)->is_gone && !process->watch->is_dump)
            looks_at_thread(process, *thread, true);
        if (!(*thread)->is_gone)
            looks_end_thread(process, *thread, lives_on);
        in_threads_ns += (*thread)->last.cpu_ns;
    }
    process->cpu_ns = MAX(process->cpu_ns, in_threads_ns); // the threads' clocks were read later
    struct wire_process_cpu unseen = {clock_now_ns(), process->reaped_ns - process->explained_ns},
                            own = {unseen.time_ns, process->cpu_ns};
    if (process->watch->setting->follow_children)
        feed_send(&process->feed, WIRE_UNSEEN_CHILDREN, &unseen, sizeof unseen);
    feed_send(&process->feed, WIRE_PROCESS_CPU, &own, sizeof own);
}

void watched_free(struct watched *process)
{
    vec_each (thread, &process->threads)
        looks_free_thread(*thread);
    vec_fini(&process->threads);
    vec_fini(&process->free_slots);
    remote_objects_fini(&process->objects);
    feed_close(&process->feed);
    drop_fd(&process->memory_fd);
    drop_fd(&process->proc_fd);
    free(process);
}
