#include "record/session/drain.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

// After more full buffers ("blocks") of NVTX ranges or more records than this, the ring is read again at
// once.
enum { BUSY_BLOCKS = 4, BUSY_RECORDS = 4096 };

// A process's CPU time is plausible up to this many times the machine's uptime.
enum { MOST_CPUS = 256 };

// Whether a Python process gave this one its command. A forked child has its parent's command, and so the
// same answer.
static bool is_started_by_python(const struct process *process)
{
    pid_t parent_pid = process->hello.forked_from ? process->hello.forked_from : process->hello.parent_pid;
    vec_each (other, &process->recording->processes) {
        const struct process *parent = *other;
        if (parent->hello.pid != parent_pid || !parent->command)
            continue;
        if (strcmp(parent->command, process->command) == 0)
            return parent->codes.command.is_bootstrap;
        // The parent's report of its interpreter may not have been read yet.
        return *parent->python || text_starts_with(parent->name, "python");
    }
    return false;
}

static bool take_command(struct process *process, const struct ring_record *record)
{
    if (process->first_folder)
        return false;
    process->codes.first_folder = process->first_folder = alloc_copy(record->payload, record->size);
    const char *arguments = process->first_folder + MIN(strlen(process->first_folder) + 1, record->size);
    buffer command = {0};
    for (const char *word = arguments; word < process->first_folder + record->size; word += strlen(word) + 1)
        buffer_add_next_shell_word(&command, word);
    buffer_add(&command, "", 0);
    process->command = command.at;
    size_t size = (size_t)(process->first_folder + record->size - arguments);
    process_name_begin(process, arguments, size);
    process->codes.command = python_command_find(arguments, size, is_started_by_python(process));
    process_put(process);
    return true;
}

static void warn_of_old_python(struct process *process)
{
    const struct recording *recording = process->recording;
    bool is_python_2 = cpython_has_trait(process->codes.minor, CPYTHON_IS_PYTHON_2);
    // A read-only attach does know who holds the GIL, and can tell Python 2's GIL from other locks.
    bool is_read_only = process->hello.is_read_only;
    if (!cpython_has_trait(process->codes.minor, CPYTHON_HAS_FOLLOWABLE_GIL) &&
        recording->options->records_waits && !(is_python_2 && is_read_only))
        catalog_warn(recording->catalog, "python_old",
                     "plait cannot follow the GIL of Python %s. %s for it are among those for %s.",
                     process->python, is_read_only ? "Waits" : "Who held it is not recorded, and waits",
                     is_python_2 ? "locks" : "condition variables");
    if (!cpython_has_trait(process->codes.minor, CPYTHON_HAS_ALLOCATOR_HOOKS) &&
        recording->options->memory_interval)
        catalog_warn(
            recording->catalog, "python_old",
            "Python %s has no hooks for its allocator. Its small objects are counted by arenas of 256 KiB, "
            "each under the line that needed a new one.",
            process->python);
    if (!cpython_has_trait(process->codes.minor, CPYTHON_CAN_FOLLOW_CALLS) &&
        recording->options->range_functions.count)
        catalog_warn(recording->catalog, "python_old", "--range-function needs Python 3.8 or later, not %s.",
                     process->python);
}

static void take_python(struct process *process, const struct wire_python *python)
{
    uint32_t minor = python->version >> 16 & 0xff;
    const char *suffix = python->free_threaded ? "t" : "";
    if (!python->version)
        snprintf(process->python, sizeof process->python, "%s or older",
                 python->symbols.address[CPYTHON_IF_PYTHON_2] ? "2.5" : "3.4");
    else if (!cpython_has_trait(minor, CPYTHON_HAS_PATCH_LEVEL))
        snprintf(process->python, sizeof process->python, "%u.%u", python->version >> 24, minor);
    else
        snprintf(process->python, sizeof process->python, "%u.%u.%u%s", python->version >> 24, minor,
                 python->version >> 8 & 0xff, suffix);
    process->codes.minor = cpython_minor_of(python->version);
    process->python_symbols = python->symbols;
    process->space.has_own_interpreter = !process->shared->python_generation;
    if (python->support != CPYTHON_SUPPORTED)
        catalog_warn(process->recording->catalog, "python_unsupported",
                     "Python %s is %s that plait does not know, so its stacks have native frames only.",
                     process->python,
                     python->support == CPYTHON_UNKNOWN_BUILD ? "built in a way" : "a version");
    else
        warn_of_old_python(process);
    process_put(process);
}

void drain_warn_not_profiled(struct recording *recording, const char *path, enum launch_obstacle obstacle)
{
    catalog_warn(recording->catalog, "not_profiled",
                 "%s ran without being profiled, as did anything that it started: %s.", path,
                 launch_obstacle_text(obstacle));
}

static void take_seccomp_filter(struct process *process)
{
    SOURCES_CALL(&process->recording->sources, agent_left, process);
    catalog_warn(process->recording->catalog, "not_profiled",
                 "%s set a seccomp filter that would kill it for plait's system calls. From then on it ran "
                 "without being profiled, as did anything that it started.",
                 process->name ? process->name : "A process");
}

static bool take_kill(struct process *process, const struct ring_record *record)
{
    struct wire_child_killed child;
    if (!ring_record_copy(record, &child, sizeof child) || child.pid <= 0 || child.pid > INT32_MAX)
        return false;
    struct event event = {.time_ns = recording_time(process->recording, child.time_ns),
                          .thread = process->threads.first_id,
                          .value = child.pid};
    if (process->threads.shares_our_pids)
        store_put_events(process->recording->writer, EVENT_CHILD_KILLED, &event, 1);
    return true;
}

static void take_thread_start(struct process *process, const struct wire_thread *start)
{
    if (start->tid == process->hello.pid && !process->hello.is_injected)
        memcpy(process->naming.first_kernel_name, start->kernel_name, sizeof start->kernel_name - 1);
    thread_set_start(&process->threads, start);
}

// Takes the kinds that no source claims: those about the process, its threads and its code.
static bool take_own_record(struct process *process, const struct ring_record *record)
{
    union {
        struct wire_thread thread;
        struct wire_title title;
        struct wire_python python;
        struct wire_process_cpu cpu;
        struct wire_left_alone left_alone;
        struct wire_pause pause;
    } copy;
    switch (record->kind) {
    case WIRE_CHILD_KILLED:
        return take_kill(process, record);
    case WIRE_CODE:
        return python_codes_add(process->recording, &process->codes, record);
    case WIRE_COMMAND:
        return take_command(process, record);
    case WIRE_MAPPINGS:
        address_space_set(&process->space, record->payload, record->size);
        return true;
    case WIRE_UNLOADED:
        address_space_set(&process->space, "", 0);
        return true;
    case WIRE_THREAD_START:
    case WIRE_THREAD_END:
        if (!ring_record_copy(record, &copy, sizeof copy.thread) || copy.thread.tid <= 0 ||
            !recording_is_plausible(copy.thread.time_ns) || !recording_is_plausible(copy.thread.cpu_ns))
            return false;
        if (!copy.thread.still_running)
            SOURCES_CALL_BACKWARDS(&process->recording->sources, release_tid, process, &copy.thread,
                                   recording_time(process->recording, copy.thread.time_ns));
        if (record->kind == WIRE_THREAD_START)
            take_thread_start(process, &copy.thread);
        else
            thread_set_end(&process->threads, &copy.thread);
        break;
    case WIRE_THREAD_NAME:
        if (!ring_record_copy(record, &copy, sizeof copy.thread))
            return false;
        thread_set_rename(&process->threads, &copy.thread);
        return true;
    case WIRE_TITLE:
        if (!ring_record_copy(record, &copy, sizeof copy.title))
            return false;
        process_name_take(process, &copy.title);
        return true;
    // The CPU time of children that ended before they could be attached to.
    case WIRE_UNSEEN_CHILDREN:
        if (!ring_record_copy(record, &copy, sizeof copy.cpu))
            return false;
        process->recording->unseen_children_ns += MIN(MAX(copy.cpu.cpu_ns, 0), INT64_C(1) << 50);
        return true;
    case WIRE_PYTHON:
        if (!ring_record_copy(record, &copy, sizeof copy.python))
            return false;
        take_python(process, &copy.python);
        break;
    // The final report, before an exit or an exec.
    case WIRE_PROCESS_CPU:
        if (!ring_record_copy(record, &copy, sizeof copy.cpu) || !recording_is_plausible(copy.cpu.time_ns) ||
            !recording_is_plausible(copy.cpu.cpu_ns / MOST_CPUS))
            return false;
        process->ended |= process->hello.is_read_only;
        process->cpu_ns = MAX(process->hello.is_read_only ? 0 : process->cpu_ns, copy.cpu.cpu_ns);
        process->cpu_while_alive_ns = copy.cpu.cpu_ns;
        process->has_final_report = true;
        process->last_seen_ns = MAX(process->last_seen_ns, copy.cpu.time_ns);
        return true;
    // A program runs without the agent, and `obstacle` says why.
    case WIRE_LEFT_ALONE:
        if (!ring_record_copy(record, &copy, sizeof copy.left_alone))
            return false;
        copy.left_alone.path[sizeof copy.left_alone.path - 1] = '\0';
        if (copy.left_alone.obstacle == LAUNCH_FILTERED)
            take_seccomp_filter(process);
        else
            drain_warn_not_profiled(process->recording, copy.left_alone.path, copy.left_alone.obstacle);
        return true;
    // The program pauses, resumes or stops the recording. The gate drops the events of a pause.
    case WIRE_PAUSE:
        if (!ring_record_copy(record, &copy, sizeof copy.pause) ||
            !recording_is_plausible(copy.pause.time_ns))
            return false;
        process->context_changes++;
        gate_change(&process->recording->gate,
                    MIN(copy.pause.time_ns, clock_now_ns()) - process->recording->start_ns,
                    copy.pause.steering == WIRE_REQUEST_RESUME ? GATE_RESUME : GATE_PAUSE, 0);
        process->recording->was_detached |= copy.pause.steering == WIRE_REQUEST_STOP;
        return true;
    default:
        return false;
    }
    // Naming the main thread needs both the interpreter and its first thread, which may be reported in either
    // order.
    if (*process->python)
        thread_set_name_main(&process->threads, process->hello.pid);
    return true;
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    const struct source_list *sources = &process->recording->sources;
    const struct event_source *source =
        record->kind < MOST_RECORD_KINDS ? sources->by_record_kind[record->kind] : NULL;
    return source ? source->take_record(process, record) : take_own_record(process, record);
}

static void count_losses(struct process *process)
{
    uint64_t samples = process->shared->lost_samples, records = process->shared->lost_records;
    process->recording->lost_samples += samples - process->lost_samples;
    process->recording->lost_records += records - process->lost_records;
    process->lost_samples = samples;
    process->lost_records = records;
}

void drain_process(struct process *process, int64_t now_ns, bool last)
{
    access_visit(process);
    const struct source_list *sources = &process->recording->sources;
    struct ring *ring = &process->ring;
    process->shared->heartbeat_ns = now_ns;
    SOURCES_CALL(sources, begin_drain, process);
    // Stopping at the present head leaves time for the other processes, however fast this one writes.
    uint64_t head = process->shared->ring.head, end = MIN(head, ring->position + ring->capacity);
    address_space_begin_pass(&process->space, now_ns);
    size_t blocks = 0, records = 0;
    while (ring->position < end) {
        struct ring_record record;
        uint64_t next = ring->position;
        if (ring_peek(ring, &next, &record)) {
            process->recording->lost_records += !take_record(process, &record);
            ring_release(ring, next);
            blocks += record.kind == WIRE_BLOCK;
            records++;
        } else if (last && ring_skip_abandoned(ring)) {
            process->recording->lost_samples++;
        } else {
            break;
        }
    }
    if (ring->position >= end)
        SOURCES_CALL(sources, caught_up, process);
    SOURCES_CALL_BACKWARDS(sources, end_drain, process, now_ns);
    process->recording->was_busy |= blocks > BUSY_BLOCKS || records > BUSY_RECORDS;
    ring_rewind(ring);
    count_losses(process);
}
