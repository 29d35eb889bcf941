// `plait report`: prints one view, such as hotspots, of a result (a recorded profile). The result is opened
// as a "reading": the file, the query that the options make, and the "selection" of events that this keeps.
#include "cli/destination.h"
#include "cli/reading.h"
#include "common/base/text.h"

static const struct option options[] = {
    {"--format", NULL, "FORMAT", "text (the default), csv or json", OPTION_FORMAT},
    {"--function", NULL, "NAME", "The function that callers and source are about", OPTION_FUNCTION},
    {"--file", NULL, "NAME", "The file that source shows", OPTION_FILE},
    {"--range", NULL, "NAME", "The range that outliers is about", OPTION_RANGE},
    {"--slowest", NULL, "N", "For outliers: the N slowest instances, not those above p99", OPTION_SLOWEST},
    {"--slower-than", NULL, "TIME", "For outliers: the instances that took longer than this",
     OPTION_SLOWER_THAN},
    {"--sort", NULL, "COLUMN", "Order the rows by a column", OPTION_SORT},
    {"--limit", NULL, "N", "Show the top N rows; 0 shows all, with nothing folded", OPTION_LIMIT},
    {"--bin", NULL, "TIME", "The width of a timeline's bins", OPTION_BIN},
    {0},
};

static struct menu menu(void)
{
    static VEC(struct view) rows;
    while (rows.count < view_count) {
        const struct view *next = views[rows.count];
        vec_push(&rows, *next);
    }
    return MENU("Views", NULL, rows.at, rows.count);
}

static bool looks_like_a_result(const char *word)
{
    for (size_t i = 0; i < view_count; i++)
        if (strcmp(views[i]->name, word) == 0)
            return false;
    return strpbrk(word, "./") || access(word, F_OK) == 0;
}

static bool parse_operands(const text_vec *operands, const struct view **view, const char **path,
                           struct error *err)
{
    if (operands->count > 2)
        return error_wrong_call(err, "report takes a view and one result, so '%s' is one word too many",
                                operands->at[2]);
    bool has_view = false;
    vec_each (word, operands) {
        if (has_view || (!*path && looks_like_a_result(*word))) {
            *path = *word;
            continue;
        }
        *view = view_find(*word, err);
        if (!*view)
            return false;
        has_view = true;
    }
    return true;
}

static bool print_report(const struct call *call, struct error *err)
{
    SCOPED(reading_fini) struct reading reading = {0};
    struct report report = {.view = &summary_view, .selection = &reading.selection};
    const char *path = NULL;
    size_t format = 0;
    if (!parse_operands(&call->operands, &report.view, &path, err) || !reading_parse(&reading, call, err) ||
        !view_fit_query(report.view, &reading.query, err) ||
        (reading.format &&
         !choice_find(CHOICES(formats, format_count), "format", reading.format, &format, err)) ||
        !reading_open(&reading, path, err))
        return false;
    report.limit = reading.limit;
    if (destination_is_stdout(reading.output))
        destination_fit(STDOUT_FILENO, &report);
    SCOPED(drop_vec) buffer out = {0};
    if (!report_write(report, &formats[format], &out, err) || !destination_write(reading.output, &out, err))
        return false;
    if (formats[format].write == csv_write)
        reading_print_warnings(&reading.result->warnings);
    return true;
}

static int run(const struct call *call, struct error *err)
{
    return print_report(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command report_command = {
    .name = "report",
    .usage = " [VIEW] [RESULT] [OPTIONS]",
    .summary = "Print a view of a result",
    .description = "Prints a view, by default the summary, of a result, by default the newest here.",
    .examples = "  plait report hotspots\n"
                "  plait report top-down --frames user\n"
                "  plait report source --function train_step\n"
                "  plait report hotspots --filter 'module=numpy*' --group-by thread,function\n"
                "  plait report hotspots --filter range=forward\n"
                "  plait report outliers --range step\n"
                "  plait report memory --group-by line --metric live\n"
                "  plait report timeline run.plait --metric rss --format csv\n",
    .options = (const struct option *const[]){options, selection_options, NULL},
    .menu = menu,
    .takes_results = true,
    .run = run,
};
