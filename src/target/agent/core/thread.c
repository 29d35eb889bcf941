#include "target/agent/core/thread.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/wire/sample_signal.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/pages.h"
#include "target/agent/core/ticks.h"
#include "target/agent/jobs/job_hooks.h"
#include "target/agent/signals/alternate_stack.h"
#include "target/agent/signals/signal_mask.h"
#include "target/agent/waits/gil.h"
#include "target/agent/waits/waiters.h"

// The program's own SA_ONSTACK handlers run here too.
enum { HANDLER_STACK_SIZE = 1 << 20 };

__thread struct agent_thread *this_thread;
// Stays set after the thread's end has been reported, when destructors of the program's may still run.
static __thread bool has_met_thread;

static struct agent_thread *_Atomic all_threads;
static atomic_int spare_threads;
static _Atomic uint32_t threads_made;
static pthread_key_t exit_key;
static size_t page_size;
// Counts the threads that are in the agent's part of their start or their end.
static atomic_int threads_starting_or_ending;
static atomic_bool has_detached;

struct agent_thread *thread_claim(void)
{
    for (struct agent_thread *thread = all_threads; thread && spare_threads > 0; thread = thread->next) {
        if (!thread->taken && !atomic_exchange(&thread->taken, true)) {
            spare_threads--;
            return thread;
        }
    }
    size_t size = page_size + HANDLER_STACK_SIZE + sizeof(struct agent_thread);
    char *memory = pages_map(size, -1);
    if (!memory)
        return NULL;
    mprotect(memory, page_size, PROT_NONE);
    struct agent_thread *thread = (struct agent_thread *)(memory + page_size + HANDLER_STACK_SIZE);
    thread->taken = true;
    thread->timer = -1;
    thread->number = threads_made++;
    thread->alternate.ours = (stack_t){.ss_sp = memory + page_size, .ss_size = HANDLER_STACK_SIZE};
    thread->next = all_threads;
    while (!atomic_compare_exchange_weak(&all_threads, &thread->next, thread)) {
    }
    return thread;
}

static void give_back(struct agent_thread *thread)
{
    thread->taken = false;
    spare_threads++;
}

void thread_start_timer_after(struct agent_thread *self, int64_t cpu_ns)
{
    if (self->timer >= 0 || !channel_is_open())
        return;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, .sigev_value.sival_ptr = SAMPLE_TIMER_VALUE};
    event._sigev_un._tid = self->tid;
    // The timer runs on the thread's tick-based CPU clock. That advances by a whole scheduler tick whenever a
    // tick finds the thread running, however briefly it has run.
    int64_t first_ns = cpu_ns ? cpu_ns + agent.tick_ns : MICROSECOND;
    struct itimerspec period = {clock_timespec(MICROSECOND), clock_timespec(first_ns)};
    int timer;
    if (SYSTEM_CALL(SYS_timer_create, clock_of_thread(self->tid, CPU_CLOCK_TICKS), &event, &timer) != 0) {
        channel_shared()->untimed_threads += errno != EINVAL; // else it has just ended
        return;
    }
    self->timer = timer;
    sample_clock_skip_ticks(&self->sample_clock, self->tid);
    SYSTEM_CALL(SYS_timer_settime, timer, 0, &period, NULL);
}

void thread_start_timer(struct agent_thread *self)
{
    thread_start_timer_after(self, 0);
}

void thread_stop_timer(struct agent_thread *self)
{
    int timer = atomic_exchange(&self->timer, -1);
    if (timer >= 0)
        SYSTEM_CALL(SYS_timer_delete, timer);
}

void thread_detach_all(void)
{
    // The wait has a limit, since the caller may be a signal handler in one of those threads.
    has_detached = true;
    struct timespec pause = clock_timespec(MILLISECOND);
    for (int64_t limit_ns = clock_now_ns() + SECOND;
         threads_starting_or_ending > 0 && clock_now_ns() < limit_ns;)
        SYSTEM_CALL(SYS_nanosleep, &pause, NULL);
    thread_stop_all_timers();
}

void thread_stop_all_timers(void)
{
    for (struct agent_thread *thread = all_threads; thread; thread = thread->next)
        thread_stop_timer(thread);
}

struct agent_thread *thread_with_id(pid_t tid)
{
    struct agent_thread *thread = all_threads;
    while (thread && thread->tid != tid)
        thread = thread->next;
    return thread;
}

void thread_forget_ended(void)
{
    for (struct agent_thread *thread = all_threads; thread; thread = thread->next) {
        pid_t tid = thread->tid;
        if (tid && SYSTEM_CALL(SYS_tgkill, agent.pid, tid, 0) != 0 && errno == ESRCH &&
            atomic_compare_exchange_strong(&thread->tid, &tid, 0))
            give_back(thread);
    }
}

void thread_clear(struct agent_thread *thread)
{
    thread->has_set_this_thread = false;
    thread->python_thread_object = 0;
    thread->stack_low = thread->stack_high = thread->stack_end = 0;
    thread->mask = (__typeof__(thread->mask)){0};
    thread->python.search = (struct cpython_search){0};
    thread->ranges = (struct range_stream){0};
    thread->waits = (struct wait_state){0};
}

// The key may be beyond those that glibc keeps in a thread's descriptor, above all in an injected agent.
// Setting it would then allocate.
static bool can_watch_exit_anywhere(void)
{
    enum { KEYS_IN_DESCRIPTOR = 32 };
    return exit_key < KEYS_IN_DESCRIPTOR;
}

void thread_watch_exit(struct agent_thread *self)
{
    if (can_watch_exit_anywhere())
        pthread_setspecific(exit_key, self);
}

void thread_announce(struct agent_thread *self, pid_t tid)
{
    self->tid = self->start.tid = tid;
    self->start.time_ns = clock_now_ns();
    self->start.kernel_name[0] = '\0';
    if (tid == gettid())
        prctl(PR_GET_NAME, self->start.kernel_name);
    sample_clock_begin(&self->sample_clock, tid, self->start.cpu_ns, self->start.time_ns);
    self->call_clock = (struct call_clock){0};
    self->deferred = (__typeof__(self->deferred)){0};
    channel_send(WIRE_THREAD_START, &self->start, sizeof self->start);
}

static void begin(struct agent_thread *self, bool inherits_blocking)
{
    self->python.search = (struct cpython_search){0};
    self->ranges = (struct range_stream){.recording_number = agent.recording_number};
    self->has_set_this_thread = true;
    has_met_thread = true;
    self->recording_number = agent.recording_number;
    self->pthread = pthread_self();
    thread_announce(self, gettid());
    wait_timer_begin_thread(self);
    pthread_setspecific(exit_key, self);
    alternate_stack_begin(self, NULL);
    this_thread = self;
    signal_mask_begin(self, inherits_blocking);
    thread_start_timer(self);
}

static void report(const struct agent_thread *thread, pid_t tid, bool still_running)
{
    struct wire_thread end = {
        .time_ns = clock_now_ns(),
        .cpu_ns = clock_read_ns(clock_of_thread(tid, CPU_CLOCK_EXACT)),
        .unsampled_ns = sample_clock_unsampled_ns(&thread->sample_clock, tid),
        .run_delay_ns = wait_timer_run_delay_ns(tid),
        .gil = gil_sums(&thread->waits.gil),
        .tid = tid,
        .still_running = still_running,
    };
    if (tid == gettid())
        prctl(PR_GET_NAME, end.name);
    if (tid == gettid() && thread->waits.slot) // a call that still shows as blocking was left by a jump
        end.cancelled_wait = atomic_exchange(&thread->waits.slot->since_ticks, 0);
    channel_send(WIRE_THREAD_END, &end, sizeof end);
}

static void end(struct agent_thread *self)
{
    thread_stop_timer(self);
    // The thread's end wakes any thread that is joining it.
    waiters_before_release(pthread_self());
    signal_mask_apply_program_mask(self);
    this_thread = NULL;
    thread_renaming_check_last(self);
    report(self, self->tid, false);
    wait_timer_end_thread(self);
    self->tid = 0;
    if (alternate_stack_end(self))
        give_back(self);
}

static void on_thread_exit(void *thread)
{
    threads_starting_or_ending++;
    if (!has_detached && agent_owns_process())
        end(thread);
    threads_starting_or_ending--;
}

void thread_report_all(void)
{
    for (struct agent_thread *thread = all_threads; thread; thread = thread->next) {
        pid_t tid = thread->tid;
        if (tid)
            report(thread, tid, true);
    }
}

bool thread_prepare(void)
{
    page_size = getauxval(AT_PAGESZ);
    return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

void thread_find_first_stack(struct agent_thread *thread)
{
    extern void *__libc_stack_end;
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) == 0) {
        // The kernel keeps other mappings at least 128 MiB below the first stack.
        thread->stack_high = (uint64_t)__libc_stack_end;
        thread->stack_low = thread->stack_high - MIN(limit.rlim_cur, 64 << 20);
    }
}

// `run_delay_ns` is the thread's time in the scheduler's queue that is not to be counted.
static void adopt_caller(int64_t run_delay_ns)
{
    struct agent_thread *self = thread_claim();
    if (!self)
        return;
    self->stack_low = self->stack_high = self->stack_end = 0;
    self->start = (struct wire_thread){.run_delay_ns = run_delay_ns};
    self->python_thread_object = 0;
    if (gettid() == agent.pid)
        thread_find_first_stack(self);
    // No sample stands for the CPU time before the agent started, which includes that of an earlier program.
    self->start.cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    begin(self, false);
}

void thread_adopt_caller(void)
{
    adopt_caller(0);
}

struct agent_thread *thread_adopt_if_unknown(void)
{
    if (has_met_thread || !agent.started)
        return NULL;
    has_met_thread = true;
    int target_errno = errno;
    threads_starting_or_ending++;
    if (!has_detached && channel_is_open() && agent_owns_process() && can_watch_exit_anywhere())
        adopt_caller(wait_timer_run_delay_ns(gettid()));
    threads_starting_or_ending--;
    errno = target_errno;
    return this_thread;
}

void thread_restart_in_child(void)
{
    struct agent_thread *self = this_thread;
    all_threads = self;
    spare_threads = threads_starting_or_ending = 0;
    threads_made = self != NULL;
    if (!self) {
        if (channel_is_open() || !agent.is_injected_mid_run)
            thread_adopt_caller();
        return;
    }
    self->next = NULL;
    range_stream_restart_in_child(&self->ranges);
    self->start = (struct wire_thread){.cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID)};
    self->timer = -1;
    thread_announce(self, gettid());
    bool holds_gil = self->waits.gil.held_since;
    self->number = 0;
    wait_timer_begin_thread(self);
    self->waits.gil.held_since = holds_gil ? ticks_now() : 0;
    if (!self->mask.held)
        thread_start_timer(self);
}

// glibc puts a thread's descriptor at the top of its stack, and its thread-locals under that.
// pthread_getattr_np would give the bounds, but it allocates, and so makes a malloc arena.
static void find_stack_bounds(struct agent_thread *self, uint64_t frame)
{
    uint64_t descriptor = pthread_self(), margin = 3 * page_size;
    bool as_expected =
        self->stack_size > margin && descriptor > frame && descriptor - frame < self->stack_size;
    self->stack_high = as_expected ? MIN(descriptor, frame + 1024) : 0;
    self->stack_end = as_expected ? descriptor - self->stack_size : 0;
    self->stack_low = as_expected ? self->stack_end + margin : 0;
}

static void *run_thread(void *thread)
{
    struct agent_thread *self = thread;
    find_stack_bounds(self, (uint64_t)__builtin_frame_address(0));
    threads_starting_or_ending++;
    // Another library's wrapper of pthread_create may have made the thread wait, and so had it adopted.
    if (!has_detached && this_thread) {
        end(this_thread);
        self->start.cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        self->start.run_delay_ns = wait_timer_run_delay_ns(gettid());
    }
    if (!has_detached)
        begin(self, self->mask.blocked);
    threads_starting_or_ending--;
    errno = 0;
    return self->routine(self->argument);
}

static size_t stack_size_in(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t size = 0;
    if (attributes) {
        pthread_attr_getstacksize(attributes, &size);
    } else if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &size);
        pthread_attr_destroy(&defaults);
    }
    return size;
}

WRAPPER int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *),
                           void *argument)
{
    const struct libc *next = libc();
    int target_errno = errno;
    struct agent_thread *child = agent_owns_process() ? thread_claim() : NULL, *self = this_thread;
    if (!child) {
        errno = target_errno;
        return next->pthread_create(id, attributes, routine, argument);
    }
    child->routine = routine;
    child->argument = argument;
    child->stack_size = stack_size_in(attributes);
    child->mask.blocked = self && self->mask.blocked;
    child->start = (struct wire_thread){.creator = self ? self->tid : 0, .start_function = (uint64_t)routine};
    child->python_thread_object = 0;
    if (self && channel_is_open()) {
        // This uses the child's working memory, so that this thread can be sampled meanwhile.
        child->python.search = self->python.search;
        child->python_thread_object =
            python_name_of_starting_thread(&child->python, child->start.name, sizeof child->start.name);
        if (child->python_thread_object)
            job_hooks_see_new_thread();
        else if (python_runtime())
            wait_timer_note_thread_start();
    }
    errno = target_errno;
    int failure = next->pthread_create(id, attributes, run_thread, child);
    if (failure)
        give_back(child);
    return failure;
}
