// Finds trio's tasks for a look (see task_library.h). Their event loop is a Runner (see trio_runners.h).
#include "common/cpython/awaits.h"
#include "common/cpython/dicts.h"
#include "common/cpython/members.h"
#include "record/tasks/task_library.h"
#include "record/tasks/trio_runners.h"

enum {
    LOCALS_OF_A_TURN = 13, // of unrolled_run, up to `now`, which it sets after each poll
    // Many programs import trio and never run it. The pause after a search for Runners is this many times as
    // long as the search.
    PAUSE_PER_SEARCH = 500,
};

// There are no pauses until the searches have cost so much, or have found a Runner. The first ones meet the
// deep stacks of imports, and a pause after those would miss the beginning of the run.
#define SEARCH_CREDIT_NS (50 * MILLISECOND)

// The offsets of the members that lead from a task to the deadline of its innermost cancel scope.
struct deadline_offsets {
    uint64_t task_status, status_scope, scope_deadline;
    uint64_t runner_clock, clock_offset;
};

struct runner {
    uint64_t address, thread_state;
};

struct trio_state {
    uint64_t task_type, runner_type, clock_type;
    uint64_t runner_tasks, task_coroutine, task_context, task_runner, task_resumer; // offsets of members
    struct deadline_offsets deadline;
    VEC(struct runner) runners;
    address_vec threads;
    int64_t search_at_ns, searches_cost_ns;
};

static bool prepare(struct task_look *look, void *untyped, uint64_t module)
{
    struct trio_state *state = untyped;
    const struct cpython_objects *objects = &look->objects;
    state->task_type = cpython_attribute(objects, module, "Task");
    state->runner_type = cpython_attribute(objects, module, "Runner");
    state->clock_type = cpython_attribute(objects, module, "SystemClock");
    state->runner_tasks = cpython_member_offset(objects, state->runner_type, "tasks");
    state->task_coroutine = cpython_member_offset(objects, state->task_type, "coro");
    state->task_context = cpython_member_offset(objects, state->task_type, "context");
    state->task_runner = cpython_member_offset(objects, state->task_type, "_runner");
    state->task_resumer = cpython_member_offset(objects, state->task_type, "_next_send_fn");
    uint64_t status_type = cpython_attribute(objects, module, "CancelStatus");
    uint64_t scope_type = cpython_attribute(objects, module, "CancelScope");
    state->deadline = (struct deadline_offsets){
        .task_status = cpython_member_offset(objects, state->task_type, "_cancel_status"),
        .status_scope = cpython_member_offset(objects, status_type, "_scope"),
        // This is infinite once the scope has been cancelled.
        .scope_deadline = cpython_member_offset(objects, scope_type, "_registered_deadline"),
        .runner_clock = cpython_member_offset(objects, state->runner_type, "clock"),
        .clock_offset = cpython_member_offset(objects, state->clock_type, "offset"),
    };
    return state->runner_tasks && state->task_coroutine && state->task_runner && state->task_resumer;
}

static void search_runners(struct task_look *look, struct trio_state *state)
{
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    task_look_list_threads(look, &state->threads);
    vec_each (thread, &state->threads) {
        task_look_make_room(look);
        uint64_t runner = trio_runner_of_thread(&look->objects, state->runner_type, *thread);
        bool is_new = runner != 0;
        vec_each (known, &state->runners) {
            if (known->address == runner) {
                known->thread_state = *thread;
                is_new = false;
            }
        }
        if (is_new)
            vec_push(&state->runners, {runner, *thread});
    }
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    state->searches_cost_ns += cost_ns;
    if (state->searches_cost_ns > SEARCH_CREDIT_NS || state->runners.count)
        state->search_at_ns = look->refreshed_ns + PAUSE_PER_SEARCH * cost_ns;
}

// A search can miss the Runner of a busy thread, so one is kept for as long as it has tasks.
static void list(struct task_look *look, void *untyped, address_vec *out)
{
    struct trio_state *state = untyped;
    const struct cpython_objects *objects = &look->objects;
    if (look->refreshed_ns >= state->search_at_ns)
        search_runners(look, state);
    size_t kept = 0;
    vec_each (runner, &state->runners) {
        size_t before = out->count;
        if (cpython_type_of(objects, runner->address) == state->runner_type)
            task_look_list_set(look, cpython_member(objects, runner->address, state->runner_tasks), 0, out);
        if (out->count > before)
            state->runners.at[kept++] = *runner;
    }
    state->runners.count = kept;
}

// trio.sleep waits for its cancel scope to expire. The clock is the monotonic one plus a random offset.
static int64_t find_due_ns(const struct cpython_objects *objects, const struct trio_state *state,
                           uint64_t task, uint64_t runner)
{
    const struct deadline_offsets *at = &state->deadline;
    uint64_t scope =
        cpython_member(objects, cpython_member(objects, task, at->task_status), at->status_scope);
    uint64_t clock = cpython_member(objects, runner, at->runner_clock);
    double deadline_s, offset_s;
    bool is_known =
        cpython_type_of(objects, clock) == state->clock_type &&
        cpython_read_float(objects, cpython_member(objects, scope, at->scope_deadline), &deadline_s) &&
        cpython_read_float(objects, cpython_member(objects, clock, at->clock_offset), &offset_s);
    return is_known ? task_due_ns(deadline_s - offset_s) : 0;
}

static bool read_task(struct task_look *look, void *untyped, uint64_t task, struct seen_task *out)
{
    const struct trio_state *state = untyped;
    const struct cpython_objects *objects = &look->objects;
    if (cpython_type_of(objects, task) != state->task_type)
        return false;
    out->loop = cpython_member(objects, task, state->task_runner);
    out->python_context = cpython_member(objects, task, state->task_context);
    uint64_t coroutine = cpython_member(objects, task, state->task_coroutine);
    if (cpython_walk_suspended(&look->walk, coroutine, look->frame_addresses)) {
        out->activity = TASK_RUNS;
        return true;
    }
    // A task has the function that resumes it exactly while it is scheduled.
    char resumer_type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, cpython_member(objects, task, state->task_resumer), resumer_type);
    out->activity = strcmp(resumer_type, "NoneType") == 0 ? TASK_AWAITS : TASK_IS_READY;
    out->due_ns = find_due_ns(objects, state, task, out->loop);
    return look->walk.count > 0;
}

// A Runner never changes its thread, and has tasks only while it runs. Remembering the thread spares a walk
// of its frames, which can fail while it is busy.
static bool is_run_by(struct task_look *look, void *untyped, uint64_t loop, uint64_t thread_state)
{
    (void)look;
    const struct trio_state *state = untyped;
    vec_each (runner, &state->runners)
        if (runner->address == loop)
            return runner->thread_state == thread_state;
    return false;
}

static bool is_runner(struct python_name function)
{
    return python_name_is(function, "run", "/trio/_core/_run.py");
}

// trio.run polls, and resumes the generator unrolled_run for all else.
static const struct turn_frames turn = {.function = "unrolled_run",
                                        .end_of_path = "/trio/_core/_run.py",
                                        .depth = 0,
                                        .local_count = LOCALS_OF_A_TURN};

static void fini(void *untyped)
{
    struct trio_state *state = untyped;
    vec_fini(&state->runners);
    vec_fini(&state->threads);
}

const struct task_library trio_library = {
    .module = TRIO_RUN_MODULE,
    .state_size = sizeof(struct trio_state),
    .prepare = prepare,
    .list = list,
    .read = read_task,
    .is_run_by = is_run_by,
    .is_runner = is_runner,
    .turn = &turn,
    .fini = fini,
};
