#include "cli/target.h"

#include "common/base/units.h"
#include "record/attach/permission.h"
#include "record/attach/processes.h"

const struct option target_options[] = {
    {"--pid", "-p", "PID", "A process that is running", OPTION_PID},
    {"--process", NULL, "NAME", "The same, by the name of its program, script or module", OPTION_PROCESS},
    {0},
};

static size_t count_targets(const struct call *call, const struct given **last)
{
    size_t count = 0;
    vec_each (given, &call->options) {
        if (given->option->id == OPTION_PID || given->option->id == OPTION_PROCESS) {
            *last = given;
            count++;
        }
    }
    return count;
}

bool target_is_given(const struct call *call)
{
    return count_targets(call, &(const struct given *){NULL});
}

static bool parse_pid(const char *text, pid_t *pid, struct error *err)
{
    int64_t number;
    if (!units_parse_count(text, "--pid", 1, &number, err))
        return false;
    if (number > INT32_MAX)
        return error_wrong_call(err, "--pid needs a process's id, not '%s'", text);
    *pid = (pid_t)number;
    return true;
}

bool target_find(const struct call *call, bool must_trace, pid_t *pid, char **name, struct error *err)
{
    const struct given *given = NULL;
    if (count_targets(call, &given) != 1)
        return error_wrong_call(err, "name one process, with --pid PID or --process NAME");
    bool is_found = given->option->id == OPTION_PROCESS ? processes_find(given->value, pid, err)
                                                        : parse_pid(given->value, pid, err);
    if (!is_found)
        return false;
    if (must_trace && !permission_check(pid, err))
        return false;
    *name = processes_result_name(*pid);
    return true;
}

bool target_parse_interval(const char *text, int64_t *interval_ns, struct error *err)
{
    return units_parse_time(text, interval_ns, err) &&
           (*interval_ns >= 100 * MICROSECOND || error_wrong_call(err, "--interval must be at least 100us"));
}
