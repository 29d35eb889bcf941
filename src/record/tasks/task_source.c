#include "record/tasks/task_source.h"

#include <errno.h>

#include "common/base/proc.h"
#include "common/cpython/dicts.h"
#include "record/tasks/look_plan.h"
#include "record/tasks/task_reading.h"

static const struct task_library *const libraries[] = {&asyncio_library, &trio_library, &gevent_library};

// What is known of the program's modules and code is found anew after this time.
#define RENEW_AFTER_NS SECOND
// The recorder wakes for the looks at a process that has had tasks this recently.
#define WAKE_WITHIN_NS SECOND
// If the tasks of an attached process cannot be read for this long, later ones may be younger than the
// attach.
#define LONGEST_UNREADABLE_NS (2 * SECOND)
// About what it costs the recorder to wake for a look and to begin it.
#define OVERHEAD_NS (60 * MICROSECOND)
// Up to so many tasks are read in small pieces. More of them fill whole pages.
enum { FEW_TASKS = 128 };

struct recording_tasks {
    struct task_look *look; // NULL until it is needed
    struct task_samples samples;
};

struct process_tasks {
    struct cpython_runtime runtime;
    bool has_runtime, was_refused;
    // sys.modules, and its length when it was last searched.
    uint64_t modules, module_count;
    bool has_library;
    int64_t renewed_ns;

    struct look_plan plan;
    int64_t added_ns;       // when the recorder heard of the process
    int64_t had_tasks_ns;   // the last look that found a task in a running loop; or 0
    bool is_on_time;        // the recorder wakes for its looks
    int64_t cpu_ns, ran_ns; // while it has no tasks: its CPU clock, and when that was last seen to move
    struct task_reader readers[COUNT_OF(libraries)];
    struct known_codes codes;
    page_vec likely_pages; // the small ones that the last look has used
    struct event_loops loops;
};

static struct recording_tasks *tasks_of_recording(const struct recording *recording)
{
    return recording->states.of[task_source.index];
}

static struct process_tasks *tasks_of_process(const struct process *process)
{
    return process->states.of[task_source.index];
}

static struct task_look *shared_look(const struct recording *recording)
{
    struct recording_tasks *shared = tasks_of_recording(recording);
    if (!shared->look)
        shared->look = task_look_new();
    return shared->look;
}

// Fails unless the process has an interpreter whose tasks can be read.
static bool find_runtime(struct process *process, int64_t now_ns)
{
    struct process_tasks *tasks = tasks_of_process(process);
    if (tasks->has_runtime || !process->python_symbols.address[CPYTHON_CODE_TYPE] ||
        !cpython_has_trait(process->codes.minor, CPYTHON_HAS_TASK_SET) ||
        now_ns - tasks->renewed_ns < RENEW_AFTER_NS)
        return tasks->has_runtime;
    struct remote_memory *remote = &shared_look(process->recording)->remote;
    remote_memory_begin(remote, process->pid, NULL);
    enum cpython_support support =
        cpython_identify(&process->python_symbols, &remote->memory, &tasks->runtime);
    tasks->has_runtime = support == CPYTHON_SUPPORTED;
    tasks->was_refused = support == CPYTHON_UNREADABLE && (errno == EPERM || errno == ENOSYS);
    if (!tasks->has_runtime)
        tasks->renewed_ns = now_ns;
    return tasks->has_runtime;
}

// This is all that a program without tasks costs in most rounds. A dict begins with its length.
static bool has_same_modules(const struct process *process)
{
    const struct process_tasks *tasks = tasks_of_process(process);
    uint64_t count, address = tasks->modules + tasks->runtime.offsets.object_size;
    return tasks->modules && proc_read_memory(process->pid, address, &count, sizeof count) == sizeof count &&
           count == tasks->module_count;
}

// Going through all of sys.modules is slow, so that is done only where a look-up by hash does not work.
static void find_libraries(struct process_tasks *tasks, struct task_look *look)
{
    const struct cpython_objects *objects = &look->objects;
    tasks->modules = cpython_field(objects, look->interpreter, tasks->runtime.offsets.interpreter_modules);
    tasks->module_count = cpython_first_field(objects, tasks->modules);
    bool knows_hash = cpython_item_by_characters(objects, tasks->modules, "sys", strlen("sys"), 1) != 0;
    tasks->has_library = false;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        const char *name = libraries[i]->module;
        uint64_t module = knows_hash
                              ? cpython_item_by_characters(objects, tasks->modules, name, strlen(name), 1)
                              : cpython_item_by_name(objects, tasks->modules, name);
        // A search can miss while the dict grows.
        if (module)
            tasks->readers[i].module = module;
        tasks->has_library |= tasks->readers[i].module != 0;
    }
}

// A process that has not run has the same tasks. Its clock can lag a little, so a short list is read anyway.
static size_t list_tasks(struct process_tasks *tasks, struct task_look *look, bool renews, int64_t cpu_ns)
{
    enum { WORTH_KEEPING = 2048 };
    const struct look_cost *last = &tasks->plan.last;
    bool is_unchanged = cpu_ns == last->program_cpu_ns && last->task_count >= WORTH_KEEPING;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (!is_unchanged)
            task_reader_list(&tasks->readers[i], look, renews);
        count += tasks->readers[i].listed.count;
    }
    return count;
}

// Finds the loops of the samples from `first` up to `end`, which that reader has read.
static void place_samples(struct process_tasks *tasks, struct task_look *look,
                          const struct task_reader *reader, size_t first, size_t end)
{
    struct task_samples *samples = &tasks_of_recording(look->process->recording)->samples;
    int64_t now_ns = tasks->plan.looked_ns;
    for (size_t i = first; i < end; i++) {
        struct task_sample *sample = &samples->all.at[i];
        const struct event_loop *loop =
            event_loops_find(&tasks->loops, look, reader->library, reader->state, sample->task.loop, now_ns);
        if (!loop)
            continue;
        task_samples_place(samples, look->process, sample, loop);
        tasks->had_tasks_ns = now_ns;
    }
}

// The tasks are read as soon after their listing as can be, since some end meanwhile. Their loops come last.
static void take_look(struct process *process, struct task_look *look, bool renews, int64_t now_ns)
{
    struct process_tasks *tasks = tasks_of_process(process);
    struct task_samples *samples = &tasks_of_recording(process->recording)->samples;
    int64_t period_ns = look_plan_begin(&tasks->plan, now_ns, tasks->is_on_time);
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct look_cost cost = {.program_cpu_ns = clock_read_ns(clock_of_process(process->pid))};
    bool has_few_tasks = tasks->plan.last.task_count <= FEW_TASKS;
    if (has_few_tasks)
        task_look_use_small_pages(look, &tasks->likely_pages);
    cost.task_count = list_tasks(tasks, look, renews, cost.program_cpu_ns);

    double share = look_plan_share_of_tasks(cost.task_count);
    size_t firsts[COUNT_OF(libraries) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        task_reader_read(&tasks->readers[i], look, share, period_ns, samples);
        firsts[i + 1] = samples->all.count;
    }

    event_loops_begin_look(&tasks->loops, process, now_ns);
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        place_samples(tasks, look, &tasks->readers[i], firsts[i], firsts[i + 1]);
    if (has_few_tasks)
        remote_memory_list_used(&look->remote, &tasks->likely_pages);
    cost.cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns + OVERHEAD_NS;
    look_plan_end(&tasks->plan, now_ns, &cost);
    tasks->is_on_time = now_ns - tasks->had_tasks_ns < WAKE_WITHIN_NS + 2 * period_ns;
}

// A process without tasks gets none while it sleeps. The looks go on for a while after it has run, since one
// can come too early to find a new loop.
static bool sleeps_without_tasks(const struct process *process, int64_t now_ns)
{
    struct process_tasks *tasks = tasks_of_process(process);
    if (tasks->is_on_time)
        return false;
    int64_t cpu_ns = clock_read_ns(clock_of_process(process->pid));
    if (cpu_ns != tasks->cpu_ns)
        tasks->ran_ns = now_ns;
    tasks->cpu_ns = cpu_ns;
    return now_ns - tasks->ran_ns > RENEW_AFTER_NS + tasks->plan.until_ns - tasks->plan.from_ns;
}

// Returns false if there is nothing to look at.
static bool try_look(struct process *process, int64_t now_ns)
{
    struct process_tasks *tasks = tasks_of_process(process);
    if (process->told_of_pause)
        tasks->ran_ns = now_ns; // its tasks must be found again after the pause, even if it sleeps
    if (process->ended || process->told_of_pause || !find_runtime(process, now_ns))
        return false;
    if (tasks->has_library && sleeps_without_tasks(process, now_ns))
        return false;
    bool renews = now_ns - tasks->renewed_ns >= RENEW_AFTER_NS;
    bool searches = renews || !has_same_modules(process);
    struct task_look *look = shared_look(process->recording);
    if (!(searches || tasks->has_library) || !task_look_begin(look, process, &tasks->runtime, &tasks->codes))
        return false;
    if (renews) {
        tasks->renewed_ns = now_ns;
        known_codes_fini(&tasks->codes);
    }
    if (searches)
        find_libraries(tasks, look);
    if (tasks->has_library)
        take_look(process, look, renews, now_ns);
    return tasks->has_library;
}

// The recorder hears of an attached process some time before it knows its interpreter and its threads. The
// first look that has both stands for all that time.
static bool may_have_unread_tasks(const struct process *process, int64_t now_ns)
{
    const struct process_tasks *tasks = tasks_of_process(process);
    bool is_unreadable = !tasks->has_runtime || tasks->loops.has_met_unknown_thread;
    const struct gate *gate = &process->recording->gate;
    bool may_be_paused = gate->paused || gate->options.has_trigger;
    return is_unreadable && !tasks->had_tasks_ns && !may_be_paused &&
           now_ns - tasks->added_ns < LONGEST_UNREADABLE_NS;
}

static void begin_drain(struct process *process)
{
    struct process_tasks *tasks = tasks_of_process(process);
    if (!process->recording->options->records_waits)
        return;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= tasks->plan.due_ns && !try_look(process, now_ns)) {
        tasks->is_on_time = false;
        tasks->plan.looked_ns = now_ns;
    }
    if (!may_have_unread_tasks(process, now_ns))
        tasks->plan.unread_since_ns = 0;
}

void task_source_catch_up(struct process *process)
{
    task_samples_catch_up(&tasks_of_recording(process->recording)->samples, process, process->ring.position);
}

static void end_drain(struct process *process, int64_t now_ns)
{
    (void)now_ns;
    struct task_samples *samples = &tasks_of_recording(process->recording)->samples;
    if (samples->all.count)
        task_samples_flush(samples, process);
}

int64_t task_source_next_look_ns(const struct recording *recording)
{
    int64_t next_ns = INT64_MAX;
    vec_each (process, &recording->processes) {
        const struct process_tasks *tasks = tasks_of_process(*process);
        if (tasks->is_on_time)
            next_ns = MIN(next_ns, tasks->plan.due_ns);
    }
    return next_ns;
}

static void add_process(struct process *process)
{
    struct process_tasks *tasks = tasks_of_process(process);
    tasks->added_ns = clock_now_ns();
    look_plan_init(&tasks->plan, tasks->added_ns);
    if (process->hello.is_injected) // it was running before the attach, which may be a read-only one
        tasks->plan.unread_since_ns = MAX(process->hello.time_ns, process->recording->start_ns);
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        tasks->readers[i].library = libraries[i];
}

static void stop_process(struct process *process)
{
    struct process_tasks *tasks = tasks_of_process(process);
    struct recording *recording = process->recording;
    event_loops_finish(&tasks->loops, process);
    if (tasks->was_refused && python_codes_know_file(recording, "/asyncio/"))
        catalog_warn(recording->catalog, "waits_unreadable",
                     "plait may not read the memory of %s, so the time of its suspended tasks is missing.",
                     process->name);
}

static void fini_process(struct process *process)
{
    struct process_tasks *tasks = tasks_of_process(process);
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        task_reader_fini(&tasks->readers[i]);
    known_codes_fini(&tasks->codes);
    vec_fini(&tasks->likely_pages);
    event_loops_fini(&tasks->loops);
}

static void fini(struct recording *recording)
{
    task_look_free(tasks_of_recording(recording)->look);
    task_samples_fini(&tasks_of_recording(recording)->samples);
}

struct event_source task_source = {
    .recording_size = sizeof(struct recording_tasks),
    .process_size = sizeof(struct process_tasks),
    .fini = fini,
    .begin_drain = begin_drain,
    .end_drain = end_drain,
    .add_process = add_process,
    .stop_process = stop_process,
    .fini_process = fini_process,
};
