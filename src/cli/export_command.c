#include "cli/destination.h"
#include "cli/reading.h"
#include "export/exporters.h"

static const struct option options[] = {
    {"--format", NULL, "FORMAT", "One of the formats above", OPTION_FORMAT},
    {0},
};

static void print_formats(void)
{
    puts("\nFormats:");
    for (size_t i = 0; i < exporter_count; i++)
        command_print_row(exporters[i].name, exporters[i].summary);
}

static bool export_result(const struct call *call, struct error *err)
{
    SCOPED(reading_fini) struct reading reading = {0};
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
    SCOPED(drop_vec) buffer out = {0};
    if (!choice_find(CHOICES(exporters, exporter_count), "format", reading.format, &format, err) ||
        !reading_open(&reading, call->operands.count ? call->operands.at[0] : NULL, err) ||
        !exporters[format].write(&reading.selection, &out, err) ||
        !destination_write(reading.output, &out, err))
        return false;
    reading_print_warnings(&reading);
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
                "  plait export --format collapsed --frames python | flamegraph.pl > train.svg\n",
    .options = (const struct option *const[]){options, selection_options, NULL},
    .print_choices = print_formats,
    .run = run,
};
