// `plait doctor`: tries what plait needs from the machine, rather than guess it from versions and settings.
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "cli/reading.h"
#include "cli/target.h"
#include "common/arch/arch.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/preload/program.h"
#include "record/attach/permission.h"
#include "record/cpu/perf_event.h"
#include "record/session/agent_file.h"
#include "store/file/scratch.h"

enum verdict { FINE, LIMITED, BROKEN };

// Prints one line of the report. Returns false if the verdict is that plait cannot work.
__attribute__((format(printf, 3, 4))) static bool say(enum verdict verdict, const char *subject,
                                                      const char *format, ...)
{
    static const char *const words[] = {"ok", "limited", "broken"};
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    SCOPED(drop_vec) buffer printable = {0};
    text_add_printable(&printable, text);
    SCOPED(drop_memory) char *term = alloc_printf("%-7s %s", words[verdict], subject);
    command_print_row(term, printable.at);
    return verdict != BROKEN;
}

// The agent is the library that plait loads into a program.
static bool check_agent(void)
{
    struct error err;
    SCOPED(drop_memory) char *path = NULL;
    SCOPED(drop_memory) char *for_memory = NULL;
    return agent_file_find(false, &path, &err) && agent_file_find(true, &for_memory, &err)
               ? say(FINE, "agent", "%s", path)
               : say(BROKEN, "agent", "%s. Install plait again.", err.message);
}

static void check_rates(void)
{
    struct short_text tick = units_format_time((double)clock_tick_ns() / 1e9);
    say(FINE, "CPU timer", "Samples can be %s apart, the kernel's tick, with no permission.", tick.text);
    struct error err;
    int64_t shortest_ns;
    if (perf_event_shortest_period(&shortest_ns, &err))
        say(FINE, "perf events",
            "Samples of user mode are fair to any rhythm, and --interval can go down to %s.",
            units_format_time((double)MAX(shortest_ns, 100 * MICROSECOND) / 1e9).text);
    else
        say(LIMITED, "perf events",
            "Shares can be off for a loop that a clock paces, or on overloaded CPUs, and "
            "--interval cannot go below %s: %s. `sysctl kernel.perf_event_paranoid=2` permits them; "
            "a container also needs --cap-add PERFMON, or a seccomp profile that allows perf_event_open.",
            tick.text, err.message);
}

static void check_reading_memory(void)
{
    int probe = 0, copy;
    struct iovec to = {&copy, sizeof copy}, from = {&probe, sizeof probe};
    SCOPED(drop_vec) buffer scope = {0};
    bool yama_forbids = buffer_add_file(&scope, "/proc/sys/kernel/yama/ptrace_scope", 16) &&
                        strtol(buffer_text(&scope), NULL, 10) > (geteuid() == 0 ? 2 : 1);
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof probe && !yama_forbids)
        say(FINE, "JIT code", "Stacks can be unwound through generated code.");
    else
        say(LIMITED, "JIT code",
            "Stacks stop at generated code that has no frame pointers, because plait may not read the "
            "program's memory. "
            "It needs kernel.yama.ptrace_scope at 0 or 1, and process_vm_readv allowed by seccomp.");
}

static void check_attaching(void)
{
    struct error err;
    if (permission_check_machine(&err))
        say(FINE, "attaching", "--pid, dump and top work on %s.",
            permission_is_wide() ? "any process" : "your own processes");
    else
        say(LIMITED, "attaching", "--pid, dump and top do not work: %s.", err.message);
}

static bool check_target(const struct call *call)
{
    struct error err;
    pid_t pid;
    SCOPED(drop_memory) char *name = NULL;
    return target_find(call, true, &pid, &name, &err)
               ? say(FINE, "process", "plait can attach to %d (%s).", pid, name)
               : say(BROKEN, "process", "%s.", err.message);
}

static bool record_quietly(const char *result, const char *program, const char *script)
{
    char *const words[] = {"plait", "record",        "-q", "-o",           (char *)result,
                           "--",    (char *)program, "-c", (char *)script, NULL};
    pid_t pid;
    int status;
    fflush(stdout);
    return posix_spawn(&pid, "/proc/self/exe", NULL, NULL, words, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

static bool judge_recording(const char *path, const char *python)
{
    struct error err;
    // This opens the result file. With no filters, its selection has all events.
    SCOPED(reading_fini) struct reading reading = {0};
    if (!reading_open(&reading, path, &err))
        return say(BROKEN, "recording", "%s", err.message);
    const struct result *result = reading.result;
    const char *warning = result->warnings.count ? result->warnings.at[0].message : "";
    if (!reading.selection.totals.samples)
        return say(BROKEN, "recording", "A trial recording has no samples. %s", warning);
    say(FINE, "recording", "A trial recording has %d samples.", (int)reading.selection.totals.samples);
    bool has_python_frames = false;
    vec_each (function, &result->functions)
        has_python_frames |= function->kind == FRAME_PYTHON;
    const char *version = "";
    vec_each (process, &result->processes)
        if (*process->python)
            version = process->python;
    if (!python)
        return say(LIMITED, "Python",
                   "There is none in PATH. Name an interpreter: `plait record /path/to/python app.py`.");
    if (has_python_frames)
        return say(FINE, "Python", "%s is %s, and its frames can be read.", python, version);
    return say(LIMITED, "Python",
               "%s gives native frames only; plait reads CPython 2.6, 2.7 and 3.5 to 3.15. %s", python,
               warning);
}

static bool check_recording(void)
{
    struct error err;
    SCOPED(drop_scratch) char *result = NULL;
    if (!scratch_make(&result, &err))
        return say(BROKEN, "recording", "%s.", err.message);
    char python[PATH_MAX];
    bool has_python =
        launch_search("python", getenv("PATH"), python) || launch_search("python3", getenv("PATH"), python);
    bool recorded =
        has_python ? record_quietly(result, python, "for i in range(3000000): pass")
                   : record_quietly(result, "/bin/sh", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done");
    return recorded ? judge_recording(result, has_python ? python : NULL)
                    : say(BROKEN, "recording", "A trial recording failed.");
}

static int run(const struct call *call, struct error *err)
{
    if (call->operands.count) {
        error_wrong_call(err, "doctor takes no arguments");
        return EXIT_WRONG_CALL;
    }
    struct utsname system = {0};
    uname(&system);
    printf("plait " PLAIT_VERSION " on " ARCH_NAME ", Linux %s\n\n", system.release);
    bool has_agent = check_agent();
    check_rates();
    check_reading_memory();
    check_attaching();
    bool can_record = has_agent && check_recording();
    return (!target_is_given(call) || check_target(call)) && can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = " [--pid PID | --process NAME]",
    .summary = "Say what this machine permits, and how to get the rest",
    .description = "Tries what plait needs from this machine, and makes a short trial recording.\nExits 1 if "
                   "plait cannot record here, or cannot attach to the process named.",
    .examples = "  plait doctor\n  plait doctor --pid 4242\n",
    .options = (const struct option *const[]){target_options, NULL},
    .run = run,
};
