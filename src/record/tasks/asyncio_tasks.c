// Finds asyncio's tasks for a look (see task_library.h), whichever event loop runs them.
#include "common/base/proc.h"
#include "common/cpython/awaits.h"
#include "common/cpython/members.h"
#include "common/cpython/tasks.h"
#include "record/tasks/task_library.h"

enum {
    MOST_REPAIRS = 64,    // of one list in one look
    TIMER_IN_SLEEP = 4,   // the index of asyncio.sleep's local variable `h`
    LOCALS_OF_A_TURN = 8, // of _run_once, up to `end_time`, which it sets after each poll
};

struct asyncio_state {
    struct cpython_asyncio asyncio;
    int32_t own_pid; // as the process knows it
    // The type of the last timer that was met, and the offset of its deadline; 0 if it has none.
    uint64_t timer_type, timer_deadline;
    address_vec threads;
};

// The pid in a watcher's first message is that of the watcher's namespace. The kernel lists the innermost
// last.
static int32_t find_own_pid(const struct process *process)
{
    int32_t pid = process->hello.pid;
    SCOPED(drop_vec) buffer status = {0};
    if (!process->hello.is_read_only || !proc_read_whole(process->proc_fd, "status", &status))
        return pid;
    for (const char *next = proc_status_field(buffer_text(&status), "NSpid");;) {
        char *end;
        long inner_pid = strtol(next, &end, 10);
        if (end == next)
            return pid;
        pid = (int32_t)inner_pid;
        next = end;
    }
}

static bool prepare(struct task_look *look, void *untyped, uint64_t module)
{
    struct asyncio_state *state = untyped;
    if (!state->own_pid)
        state->own_pid = find_own_pid(look->process);
    state->timer_type = state->timer_deadline = 0;
    return cpython_find_asyncio(&look->objects, look->interpreter, module, &state->asyncio);
}

struct links {
    uint64_t next, previous;
};

// A node that does not point back has left the list, or was copied at another time. The walk then takes a new
// copy, and goes on from the last node that is still in the list.
static void list_linked(struct task_look *look, uint64_t head, uint64_t task_node, address_vec *out)
{
    size_t first = out->count;
    for (int repairs = 0; repairs < MOST_REPAIRS && out->count < TASK_MOST_LISTED;) {
        task_look_make_room(look);
        uint64_t last = out->count > first ? out->at[out->count - 1] + task_node : head;
        uint64_t node = cpython_field(&look->objects, last, offsetof(struct links, next));
        if (node == head || (!node && last == head))
            return;
        if (cpython_field(&look->objects, node, offsetof(struct links, previous)) == last) {
            vec_push(out, node - task_node);
            continue;
        }
        if (last != head)
            out->count--;
        task_look_refresh(look);
        repairs++;
    }
}

static void list(struct task_look *look, void *untyped, address_vec *out)
{
    struct asyncio_state *state = untyped;
    const struct cpython_asyncio *asyncio = &state->asyncio;
    // A task in the eager set is running its first step, and so is not suspended.
    task_look_list_set(look, asyncio->weak_set, TASK_IS_WEAK, out);
    if (!asyncio->task_node)
        return;
    list_linked(look, look->interpreter + asyncio->interpreter_tasks, asyncio->task_node, out);
    task_look_list_threads(look, &state->threads);
    vec_each (thread, &state->threads)
        list_linked(look, *thread + asyncio->thread_tasks, asyncio->task_node, out);
}

// uvloop's timer has its deadline as its last field, which it does not expose as a member.
static uint64_t find_deadline(const struct cpython_objects *objects, uint64_t type)
{
    static const char uvloop_timer[] = "uvloop.loop.TimerHandle";
    const struct cpython_offsets *at = &objects->runtime->offsets;
    char name[sizeof uvloop_timer];
    bool is_uvloops = cpython_copy(objects, cpython_field(objects, type, at->type_name), name, sizeof name) &&
                      memcmp(name, uvloop_timer, sizeof name) == 0;
    if (is_uvloops)
        return cpython_field(objects, type, at->type_size) - sizeof(uint64_t);
    return cpython_member_offset(objects, type, "_when");
}

// When the task that has just been read is to wake, if it is in asyncio.sleep; else 0.
static int64_t find_due_ns(struct task_look *look, struct asyncio_state *state)
{
    const struct cpython_objects *objects = &look->objects;
    if (!look->walk.count)
        return 0;
    struct python_name leaf =
        python_codes_name(look->process->recording, &look->process->codes, &look->frames[0]);
    if (!python_name_is(leaf, "sleep", "/asyncio/tasks.py"))
        return 0;
    uint64_t timer = cpython_local(objects, look->frame_addresses[0], TIMER_IN_SLEEP);
    uint64_t type = cpython_type_of(objects, timer);
    if (type != state->timer_type) {
        state->timer_type = type;
        state->timer_deadline = find_deadline(objects, type);
    }
    double due_s;
    bool is_known =
        cpython_read_float(objects, cpython_member(objects, timer, state->timer_deadline), &due_s);
    return is_known ? task_due_ns(due_s) : 0;
}

static bool read_task(struct task_look *look, void *untyped, uint64_t task, struct seen_task *out)
{
    struct asyncio_state *state = untyped;
    struct cpython_task_fields fields;
    if (!cpython_read_task(&look->objects, &state->asyncio, task, &fields) || !fields.coroutine)
        return false;
    out->loop = fields.loop;
    out->python_context = fields.context;
    bool is_running = cpython_walk_suspended(&look->walk, fields.coroutine, look->frame_addresses);
    bool awaits = fields.awaited && !cpython_future_is_done(&look->objects, &state->asyncio, fields.awaited);
    // A coroutine without frames, such as Cython's, does not show whether it is running.
    if (is_running || (!look->walk.count && !fields.awaited)) {
        out->activity = TASK_RUNS;
    } else if (awaits) {
        out->activity = TASK_AWAITS;
        out->due_ns = find_due_ns(look, state);
    } else {
        out->activity = TASK_IS_READY;
    }
    return true;
}

static bool is_run_by(struct task_look *look, void *untyped, uint64_t loop, uint64_t thread_state)
{
    const struct asyncio_state *state = untyped;
    return cpython_runs_loop(&look->objects, &state->asyncio, thread_state, loop, state->own_pid);
}

// uvloop's own run_forever has no Python frame.
static bool is_runner(struct python_name function)
{
    return python_name_is(function, "run_forever", "/asyncio/base_events.py") ||
           python_name_is(function, "run", "/asyncio/runners.py") ||
           python_name_is(function, "run", "/uvloop/__init__.py");
}

// run_forever calls _run_once, which polls and then calls Handle._run for each callback.
static const struct turn_frames turn = {
    .function = "_run", .end_of_path = "/asyncio/events.py", .depth = 1, .local_count = LOCALS_OF_A_TURN};

static void fini(void *untyped)
{
    struct asyncio_state *state = untyped;
    vec_fini(&state->threads);
}

const struct task_library asyncio_library = {
    .module = "asyncio.tasks",
    .state_size = sizeof(struct asyncio_state),
    .prepare = prepare,
    .list = list,
    .read = read_task,
    .is_run_by = is_run_by,
    .is_runner = is_runner,
    .turn = &turn,
    .fini = fini,
};
