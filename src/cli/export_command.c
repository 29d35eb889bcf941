// `plait export`: writes a result (a recorded profile) in another tool's format. It is opened as a "reading",
// whose "selection" is the events that the user's filters keep. An "outlet" buffers the output.
#include "cli/destination.h"
#include "cli/exporters.h"
#include "cli/reading.h"

static const struct option options[] = {
    {"--format", NULL, "FORMAT", "One of the formats above", OPTION_FORMAT},
    {"--keep-secrets", NULL, NULL, "Do not mask the passwords and tokens that the result holds",
     OPTION_KEEP_SECRETS},
    {0},
};

static struct menu menu(void)
{
    return MENU("Formats", "--format", exporters, exporter_count);
}

struct job {
    const struct exporter *exporter;
    struct selection *selection;
    struct error refusal; // the exporter's own, which is no fault of the destination
};

static bool write_export(void *context, int fd, struct error *err)
{
    struct job *job = context;
    SCOPED(outlet_fini) struct outlet outlet = {.fd = fd};
    return job->exporter->write(job->selection, &outlet, &job->refusal) && outlet_finish(&outlet, err);
}

static bool export_result(const struct call *call, struct error *err)
{
    SCOPED(reading_fini) struct reading reading = {.masks_secrets = true};
    if (call->operands.count > 1)
        return error_wrong_call(err, "export takes one result, so '%s' is one word too many",
                                call->operands.at[1]);
    if (!reading_parse(&reading, call, err))
        return false;
    if (!reading.format)
        return error_wrong_call(err, "export needs a format, as in --format %s", exporters[0].name);
    if (!metric_has_stacks(reading.query.metric))
        return error_wrong_call(err, "--metric %s is for the timeline view only",
                                metric_names[reading.query.metric]);
    size_t format;
    if (!choice_find(CHOICES(exporters, exporter_count), "format", reading.format, &format, err))
        return false;
    struct job job = {.exporter = &exporters[format], .selection = &reading.selection};
    if (job.exporter->is_binary && destination_is_stdout(reading.output) && isatty(STDOUT_FILENO))
        return error_wrong_call(err, "%s is not text; name a file with -o", job.exporter->name);
    // FRAME_KEYS are the keys that describe a frame, such as function, rather than a thread or a range.
    if (!(reading.query.group_by & ~(unsigned)FRAME_KEYS))
        reading.query.group_by |= job.exporter->usual_groups;
    if (!reading_open(&reading, call->operands.count ? call->operands.at[0] : NULL, err))
        return false;
    if (!destination_stream(reading.output, (struct producer){write_export, &job}, err)) {
        if (*job.refusal.message)
            *err = job.refusal;
        return false;
    }
    if (reading.result->masker)
        reading_print_masked(reading.result->masker->count);
    reading_print_warnings(&reading.result->warnings);
    return true;
}

static int run(const struct call *call, struct error *err)
{
    return export_result(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command export_command = {
    .name = "export",
    .usage = " [RESULT] --format FORMAT [-o FILE] [OPTIONS]",
    .summary = "Write a result for another tool",
    .description = "Writes a result, by default the newest here, in a format that other tools read.",
    .examples = "  plait export --format collapsed -o train.folded\n"
                "  plait export --format pprof -o train.pb.gz\n"
                "  plait export --format collapsed --frames python | flamegraph.pl > train.svg\n",
    .options = (const struct option *const[]){options, selection_options, NULL},
    .menu = menu,
    .takes_results = true,
    .run = run,
};
