#include "record/launch/rescue.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/limits.h"
#include "store/file/database.h"

enum { HANDLER_STACK_SIZE = 128 << 10 };
enum { PROGRAM, PROGRAM_ENDED, WAIT_CHILDREN, WAIT_STATUS, END_AT, NUMBER_COUNT };

static const int fatal_signals[] = {SIGSEGV, SIGILL, SIGFPE, SIGABRT};

static const struct rescue *_Atomic armed;
static const struct process_tracker *armed_tracker;
static const char *_Atomic first_cause;

// The tracker has the list of profiled processes. If it is corrupt this faults. The handler then comes here
// again, finds no tracker, and goes on.
static void turn_agents_off(void)
{
    const struct process_tracker *tracker = MOVE(armed_tracker);
    if (!tracker)
        return;
    vec_each (process, &tracker->recording->processes)
        (*process)->shared->off = true;
    if (tracker->listener.file)
        unlink(tracker->listener.file);
}

static _Noreturn void exec_plait_again(const struct rescue *rescue)
{
    turn_agents_off();
    const int64_t numbers[NUMBER_COUNT] = {[PROGRAM] = rescue->program,
                                           [PROGRAM_ENDED] = rescue->program_ended,
                                           [WAIT_CHILDREN] = rescue->wait_children,
                                           [WAIT_STATUS] = rescue->wait_status,
                                           [END_AT] = rescue->end_at_ns};
    char texts[NUMBER_COUNT][24];
    const char *arguments[NUMBER_COUNT + 5] = {"plait", RESCUE_OPTION, rescue->result, first_cause};
    for (int i = 0; i < NUMBER_COUNT; i++) {
        snprintf(texts[i], sizeof texts[i], "%" PRId64, numbers[i]);
        arguments[4 + i] = texts[i];
    }
    execv("/proc/self/exe", (char **)arguments);

    dprintf(STDERR_FILENO, "plait: %s\n", first_cause);
    int status = rescue->wait_status;
    if (!rescue->program_ended)
        waitpid(rescue->program, &status, 0);
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

// Only the main thread may exec, so any other signals it and waits. An exec in another thread would end the
// main one, and a program can ask to be killed when its parent thread ends (PR_SET_PDEATHSIG).
static void fail(const char *cause)
{
    const struct rescue *rescue = armed;
    if (!rescue)
        return;
    const char *none = NULL;
    atomic_compare_exchange_strong(&first_cause, &none, cause);
    if (syscall(SYS_gettid) == getpid())
        exec_plait_again(rescue);
    syscall(SYS_tgkill, getpid(), getpid(), SIGSEGV);
    for (;;)
        pause();
}

static void on_no_memory(void)
{
    fail("the recorder ran out of memory (see `ulimit -v`)");
}

// libdw exits when it cannot allocate.
static void on_exit_call(void)
{
    fail("a library ended the recorder, probably for lack of memory (see `ulimit -v`)");
}

static void on_fatal_signal(int signo, siginfo_t *info, void *context)
{
    (void)context;
    const struct rescue *rescue = armed;
    bool is_for_program = info->si_code <= 0 && info->si_pid != getpid();
    if (rescue && is_for_program) {
        if (!rescue->program_ended)
            kill(rescue->program, signo);
        return;
    }
    fail(limits_address_space() == UINT64_MAX
             ? "the recorder crashed"
             : "the recorder crashed, probably for lack of memory (see `ulimit -v`)");
    signal(signo, SIG_DFL);
    raise(signo);
}

void rescue_arm(const struct rescue *rescue, const struct process_tracker *tracker)
{
    static char stack[HANDLER_STACK_SIZE];
    armed_tracker = tracker;
    armed = rescue;
    alloc_on_failure(on_no_memory);
    atexit(on_exit_call);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);

    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    sigset_t faults;
    sigemptyset(&faults);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], &action, NULL);
        // A fault whose signal is blocked kills at once, whereas abort() unblocks its own.
        if (fatal_signals[i] != SIGABRT)
            sigaddset(&faults, fatal_signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}

void rescue_disarm(void)
{
    armed = NULL;
}

bool rescue_parse(char **arguments, struct rescue *out, struct error *err)
{
    for (int i = 0; i < 2 + NUMBER_COUNT; i++)
        if (!arguments[i])
            return error_wrong_call(err, RESCUE_OPTION " is for plait's own use");
    int64_t numbers[NUMBER_COUNT];
    for (int i = 0; i < NUMBER_COUNT; i++)
        numbers[i] = strtoll(arguments[2 + i], NULL, 10);
    *out = (struct rescue){.result = arguments[0],
                           .cause = arguments[1],
                           .program = (pid_t)numbers[PROGRAM],
                           .program_ended = numbers[PROGRAM_ENDED],
                           .wait_children = numbers[WAIT_CHILDREN],
                           .wait_status = (int)numbers[WAIT_STATUS],
                           .end_at_ns = numbers[END_AT]};
    return true;
}

static bool add_warning(const char *path, const char *message, struct error *err)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!database_open_to_write(path, &database, err))
        return false;
    SCOPED(drop_statement) sqlite3_stmt *put = database_prepare_put(database, STORE_WARNINGS);
    if (!put)
        return database_error(database, err);
    // The id stays NULL, so that SQLite takes the next.
    sqlite3_bind_text(put, 2, "recorder_failed", -1, SQLITE_STATIC);
    sqlite3_bind_text(put, 3, message, -1, SQLITE_STATIC);
    return sqlite3_step(put) == SQLITE_DONE || database_error(database, err);
}

void rescue_explain(const struct rescue *rescue, struct error *err)
{
    if (!*rescue->result) {
        error_set(err, "%s", rescue->cause);
        return;
    }
    SCOPED(drop_memory)
    char *warning = alloc_printf("This result ends early, because %s. %s", rescue->cause,
                                 rescue->program_ended
                                     ? "The last moments of the run, and some native names, may be missing."
                                     : "The program ran on, and the rest of its run is missing.");
    if (add_warning(rescue->result, warning, err))
        error_set(err, "%s", rescue->cause);
    else
        error_prefix(err, "%s", rescue->cause);
    error_prefix(err, "%s is incomplete", rescue->result);
}
