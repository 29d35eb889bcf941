#include "record/tasks/event_loops.h"

#include "common/cpython/frame_addresses.h"
#include "common/wire/pthread_of.h"
#include "record/waits/outer_tids.h"

#define FORGET_AFTER_NS (30 * SECOND)
// More CPU time than a forked child needs to return from os.fork.
#define FORK_HANDLERS_NS (20 * MILLISECOND)
enum { MOST_LOOPS = 4096, TRIES_FOR_A_CALLER = 3 };

// An agent reports the times between polls itself. Under a read-only attach they are known only from the
// looks.
static void end_turn(struct event_loop *loop, struct process *process)
{
    struct recording *recording = process->recording;
    int64_t from_ns = recording_time(recording, loop->turn.first_ns);
    int64_t length_ns = recording_time(recording, loop->turn.last_ns) - from_ns;
    if (loop->turn.identity && length_ns > 0)
        gate_put_event(
            &recording->gate, EVENT_UNPOLLED,
            &(struct event){
                .time_ns = from_ns, .duration_ns = length_ns, .thread = loop->thread, .value = length_ns});
    loop->turn.identity = 0;
}

// A number that changes whenever the loop polls, or 0 if it is polling or that is not known. `frames` has the
// addresses of the frames that the runner has called, innermost first.
static uint64_t identify_turn(struct task_look *look, const struct turn_frames *turn, const uint64_t *frames,
                              size_t count)
{
    if (count <= turn->depth)
        return 0;
    size_t outermost = count - 1;
    struct python_name function = task_look_name_frame(look, frames[outermost - turn->depth]);
    if (!python_name_is(function, turn->function, turn->end_of_path))
        return 0;
    return task_look_hash_floats(look, frames[outermost], turn->local_count);
}

static void note_turn(struct event_loop *loop, struct process *process, uint64_t identity, int64_t now_ns)
{
    if (identity != loop->turn.identity) {
        end_turn(loop, process);
        loop->turn = (struct loop_turn){.identity = identity, .first_ns = now_ns};
    }
    loop->turn.last_ns = now_ns;
}

void event_loops_begin_look(struct event_loops *loops, struct process *process, int64_t now_ns)
{
    loops->has_listed_threads = loops->has_met_unknown_thread = false;
    for (size_t i = loops->all.count; i-- > 0;) {
        struct event_loop *loop = &loops->all.at[i];
        if (now_ns - loop->looked_ns < FORGET_AFTER_NS)
            continue;
        end_turn(loop, process);
        caller_fini(&loop->caller);
        idmap_remove(&loops->by_key, loop->key);
        *loop = loops->all.at[--loops->all.count];
        if (i < loops->all.count)
            idmap_put(&loops->by_key, loop->key, (uint32_t)i + 1);
    }
}

// The slot in which a live thread publishes its waits, or NULL.
static const struct wire_wait_slot *find_slot(const struct process *process, uint64_t pthread)
{
    uint32_t count = MIN(process->shared->slots_used, wire_slot_count(process->ring.capacity));
    for (uint32_t index = 0; index < count; index++) {
        const struct wire_wait_slot *slot = wire_slot_at(&process->ring, index);
        if (slot->pthread == pthread && thread_set_running(&process->threads, slot->tid))
            return slot;
    }
    return NULL;
}

// Under a read-only attach, a thread has no slot before its first wait.
static const struct thread *find_thread(const struct process *process, uint64_t pthread)
{
    const struct wire_wait_slot *slot = find_slot(process, pthread);
    if (slot)
        return thread_set_running(&process->threads, slot->tid);
    vec_each (thread, &process->threads.threads) {
        pid_t outer_tid = thread->tid ? outer_tid_of(&process->threads, thread) : 0;
        if (outer_tid > 0 && pthread_of(outer_tid) == pthread)
            return thread;
    }
    return NULL;
}

// When the thread's present poll began, in ticks; 0 if it is in none.
static uint64_t polls_since(const struct wire_wait_slot *slot)
{
    return slot && wire_is_poll(slot->target.object) ? slot->since_ticks : 0;
}

static uint64_t find_thread_state(struct event_loops *loops, struct task_look *look,
                                  const struct task_library *library, void *state,
                                  const struct event_loop *loop)
{
    if (loop->thread_state && library->is_run_by(look, state, loop->key, loop->thread_state))
        return loop->thread_state;
    if (!loops->has_listed_threads)
        task_look_list_threads(look, &loops->threads);
    loops->has_listed_threads = true;
    vec_each (thread, &loops->threads) {
        task_look_make_room(look);
        if (library->is_run_by(look, state, loop->key, *thread))
            return *thread;
    }
    return 0;
}

// Sets the loop's thread. Fails if the recorder has not heard of it yet.
static bool place_on_thread(struct event_loop *loop, struct task_look *look, uint64_t thread_state)
{
    struct process *process = look->process;
    uint64_t pthread =
        cpython_field(&look->objects, thread_state, look->objects.runtime->offsets.thread_pthread);
    const struct thread *thread =
        pthread == loop->pthread ? thread_set_running(&process->threads, loop->tid) : NULL;
    if (!thread && pthread)
        thread = find_thread(process, pthread);
    if (!thread)
        return false;
    if (thread->id != loop->thread) {
        end_turn(loop, process);
        loop->caller.stack.count = 0;
    }
    loop->thread_state = thread_state;
    loop->pthread = pthread;
    loop->tid = thread->tid;
    loop->thread = thread->id;
    return true;
}

// Sets `out` to the locations of the frames. Fails if one cannot be read.
static bool locate(struct task_look *look, const uint64_t *frames, size_t count, id_vec *out)
{
    struct process *process = look->process;
    out->count = 0;
    for (size_t i = 0; i < count; i++) {
        cpython_clear_walk(&look->walk);
        if (!cpython_add_frame(&look->walk, frames[i]) || !look->walk.count)
            return false;
        vec_push(out, python_codes_locate(process->recording, &process->codes, &look->frames[0]));
    }
    return true;
}

static bool is_same_stack(const id_vec *a, const id_vec *b)
{
    return a->count == b->count && (!a->count || memcmp(a->at, b->at, a->count * sizeof *a->at) == 0);
}

// How many frames lead from the root to the innermost one that runs a loop; 0 if there is none.
static size_t count_up_to_runner(struct task_look *look, const struct task_library *library,
                                 const uint64_t *frames, size_t count)
{
    size_t inner = 0;
    while (inner < count && !library->is_runner(task_look_name_frame(look, frames[inner])))
        inner++;
    return count - inner;
}

// Reads the thread's frames. Those up to the runner stay as they are while the loop runs, but the way to them
// can be torn, and then this fails. A native loop may have no runner, and its caller is then the whole stack
// of the thread while it polls.
static bool read_caller(struct event_loop *loop, struct task_look *look, const struct task_library *library)
{
    struct process *process = look->process;
    const struct wire_wait_slot *slot = find_slot(process, loop->pthread);
    uint64_t poll_ticks = polls_since(slot);
    uint64_t frames[TASK_MOST_FRAMES];
    size_t count = cpython_list_frame_addresses(&look->objects, loop->thread_state, frames, COUNT_OF(frames));
    SCOPED(drop_vec) id_vec stack = {0};

    size_t depth = loop->caller.stack.count;
    bool is_unchanged = depth && depth <= count && locate(look, frames + count - depth, depth, &stack) &&
                        is_same_stack(&stack, &loop->caller.stack);
    // The poll must have begun before the frames were copied, and be going on still.
    bool polls = poll_ticks && poll_ticks == polls_since(slot) &&
                 tick_clock_time(&process->recording->clock, poll_ticks) <
                     look->refreshed_ns - process->recording->start_ns;
    if (!is_unchanged) {
        depth = count_up_to_runner(look, library, frames, count);
        if (!depth && polls)
            depth = count;
        if (!depth || !locate(look, frames + count - depth, depth, &stack))
            return false;
        caller_fini(&loop->caller);
        loop->caller = caller_make(stack.at, stack.count, 0);
    }
    if (!is_unchanged || polls)
        loop->outside_ns = recording_time(process->recording, look->refreshed_ns);
    if (process->hello.is_read_only && library->turn)
        note_turn(loop, process, identify_turn(look, library->turn, frames, count - depth),
                  look->refreshed_ns);
    return true;
}

// From Python 3.12 a forked child seems to run its parent's loop, until asyncio's handler for forks has run.
// On a busy machine that can take long, but it takes little CPU time and does not wait.
static bool may_be_in_fork(const struct event_loop *loop, const struct process *process)
{
    if (!process->hello.forked_from || loop->tid != process->hello.pid)
        return false;
    const struct wire_wait_slot *slot = find_slot(process, loop->pthread);
    bool is_waiting = slot && slot->since_ticks;
    return !is_waiting && clock_read_ns(clock_of_process(process->pid)) < FORK_HANDLERS_NS;
}

static void update(struct event_loops *loops, struct event_loop *loop, struct task_look *look,
                   const struct task_library *library, void *state)
{
    bool was_running = loop->is_running;
    uint64_t thread_state = find_thread_state(loops, look, library, state, loop);
    loop->is_running = thread_state && place_on_thread(loop, look, thread_state);
    loops->has_met_unknown_thread |= thread_state && !loop->is_running;
    if (loop->is_running && !was_running && may_be_in_fork(loop, look->process))
        loop->is_running = false;
    if (!loop->is_running)
        return;
    if (!was_running) {
        loop->caller.stack.count = 0;
        loop->start_ns = loop->outside_ns = recording_time(look->process->recording, look->refreshed_ns);
    }
    // gevent's loop has no runner. Its main greenlet can push a range around the others at any time.
    if (!library->is_runner)
        loop->outside_ns = recording_time(look->process->recording, look->refreshed_ns);
    for (int tries = 1; library->is_runner && !read_caller(loop, look, library) && tries < TRIES_FOR_A_CALLER;
         tries++)
        task_look_refresh(look);
}

const struct event_loop *event_loops_find(struct event_loops *loops, struct task_look *look,
                                          const struct task_library *library, void *state, uint64_t key,
                                          int64_t now_ns)
{
    uint32_t position = idmap_get(&loops->by_key, key);
    if (!position && (!key || loops->all.count == MOST_LOOPS))
        return NULL;
    if (!position) {
        vec_push(&loops->all, {.key = key});
        position = (uint32_t)loops->all.count;
        idmap_put(&loops->by_key, key, position);
    }
    struct event_loop *loop = &loops->all.at[position - 1];
    if (loop->looked_ns != now_ns)
        update(loops, loop, look, library, state);
    loop->looked_ns = now_ns;
    return loop->is_running ? loop : NULL;
}

void event_loops_finish(struct event_loops *loops, struct process *process)
{
    vec_each (loop, &loops->all)
        end_turn(loop, process);
}

void event_loops_fini(struct event_loops *loops)
{
    vec_each (loop, &loops->all)
        caller_fini(&loop->caller);
    vec_fini(&loops->all);
    idmap_fini(&loops->by_key);
    vec_fini(&loops->threads);
}
