// `plait dump`: attaches to a process for a moment, and prints what each of its threads is doing. It records
// into a temporary ("scratch") result file, and opens that as a "reading" for the stacks and their names.
#include <signal.h>

#include "cli/destination.h"
#include "cli/reading.h"
#include "cli/target.h"
#include "common/base/numbers.h"
#include "output/report/dump.h"
#include "record/attach/attachment.h"
#include "store/file/scratch.h"

enum { CHILDREN = OPTION_PROCESS + 1 };

static const struct option options[] = {
    {"--children", NULL, NULL, "Also the processes that it has started, and theirs", CHILDREN},
    {"--frames", NULL, "MODE", "mixed (the default), python, user, user-plus-one, native or all",
     OPTION_FRAMES},
    {"--format", NULL, "FORMAT", "text (the default) or json", OPTION_FORMAT},
    {"--output", "-o", "FILE", "Write there, not to stdout", OPTION_OUTPUT},
    {0},
};

static bool take_dump(const struct call *call, struct reading *reading, buffer *out, struct error *err)
{
    static const struct format dump_formats[] = {{"text", dump_write_text}, {"json", dump_write_json}};
    SCOPED(drop_memory) char *name = NULL;
    SCOPED(drop_scratch) char *path = NULL;
    SCOPED(drop_vec) dump_entry_vec dump_entries = {0};
    struct record_options chosen = {.interval_ns = TARGET_USUAL_INTERVAL_NS,
                                    .way = ATTACH_DUMP,
                                    .records_waits = true,
                                    .no_children = true,
                                    .force = true,
                                    .quiet = true};
    vec_each (given, &call->options)
        chosen.no_children &= given->option->id != CHILDREN;
    size_t format = 0;
    if (call->operands.count)
        return error_wrong_call(err, "dump takes no '%s'; did you mean --pid %s?", call->operands.at[0],
                                call->operands.at[0]);
    if (!reading_parse(reading, call, err) ||
        (reading->format && !choice_find(CHOICES(dump_formats, COUNT_OF(dump_formats)), "format",
                                         reading->format, &format, err)) ||
        !target_find(call, true, &chosen.pid, &name, err) || !scratch_make(&path, err))
        return false;
    chosen.output = path;
    if (!attachment_record(&chosen, &dump_entries, err) || !reading_open(reading, path, err))
        return false;
    if (!dump_entries.count)
        return error_set(err, "cannot attach to %d: it has already ended", chosen.pid);
    SCOPED(table_fini) struct table table = {0};
    struct report report = {.selection = &reading->selection, .table = &table};
    if (destination_is_stdout(reading->output))
        destination_fit(STDOUT_FILENO, &report);
    dump_build(&reading->selection, &dump_entries, &table);
    dump_formats[format].write(&report, out);
    return true;
}

static int run(const struct call *call, struct error *err)
{
    SCOPED(reading_fini) struct reading reading = {0};
    SCOPED(drop_vec) buffer out = {0};
    sigset_t inherited; // attaching blocks signals, which must be able to end the output again
    sigprocmask(SIG_BLOCK, NULL, &inherited);
    bool taken = take_dump(call, &reading, &out, err);
    sigprocmask(SIG_SETMASK, &inherited, NULL);
    return taken && destination_write(reading.output, &out, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command dump_command = {
    .name = "dump",
    .usage = " --pid PID | --process NAME [OPTIONS]",
    .summary = "Print what each thread of a running process is doing",
    .description = "Prints each thread's Python and native stack, what it waits on and who has the\n"
                   "GIL, and where each task of asyncio or trio is suspended. It only reads the\n"
                   "process.",
    .examples = "  plait dump --pid 4242\n"
                "  plait dump --process gunicorn --children --frames python\n"
                "  plait dump --pid 4242 --format json\n",
    .options = (const struct option *const[]){target_options, options, NULL},
    .run = run,
};
