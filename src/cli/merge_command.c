// `plait merge`: joins several results (recorded profiles), such as those of a distributed job's ranks, into
// one.
#include <sys/stat.h>

#include "analysis/engine/warnings.h"
#include "cli/reading.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "record/session/output.h"
#include "store/merge/merge.h"

enum { OUTPUT, FORCE, ALIGN, KEEP_SECRETS, QUIET };

static const struct option options[] = {
    {"--output", "-o", "FILE", "The merged result", OUTPUT},
    {"--force", NULL, NULL, "Replace FILE if it exists", FORCE},
    {"--align", NULL, "RANGE",
     "Set the hosts' clocks by a range that ends everywhere at once, as one around a barrier does", ALIGN},
    {"--keep-secrets", NULL, NULL, "Do not mask the passwords and tokens that the results hold",
     KEEP_SECRETS},
    {"--quiet", "-q", NULL, "Print nothing but errors", QUIET},
    {0},
};

static bool describe(const char *path, struct error *err)
{
    SCOPED(drop_result) struct result *result = NULL;
    if (!result_open(path, &result, err))
        return false;
    SCOPED(drop_vec) buffer name = {0};
    text_add_printable(&name, path);
    fprintf(stderr, "plait: wrote %s from %s result%s. ", name.at,
            units_format_count(result->result_count).text, text_plural(result->result_count));
    if (result->clock_error_ns > 0)
        fprintf(stderr, "Times on different hosts agree within %s.\n",
                units_format_time((double)result->clock_error_ns / 1e9).text);
    else
        fputs(result->clock_error_ns ? "The error of their clocks is not known.\n"
                                     : "They share one clock.\n",
              stderr);
    reading_print_masked(result->secrets_masked);
    warnings_complete(result);
    reading_print_warnings(&result->warnings);
    return true;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_ino == b.st_ino && a.st_dev == b.st_dev;
}

// Appends the results that an operand stands for. A folder may hold the output of an earlier merge, which is
// left out.
static void list_inputs(const char *operand, const char *output, struct interner *texts, text_vec *out)
{
    SCOPED(drop_vec) text_vec found = {0};
    reading_list(operand, texts, &found);
    vec_each (path, &found)
        if (strcmp(*path, operand) == 0 || !is_same_file(*path, output))
            vec_push(out, *path);
}

static bool merge_as_asked(const struct call *call, struct error *err)
{
    const char *values[QUIET + 1] = {0}; // by option; "" for a flag that is given
    vec_each (given, &call->options)
        values[given->option->id] = given->option->value ? given->value : "";
    if (!values[OUTPUT] || !*values[OUTPUT] || !call->operands.count)
        return error_wrong_call(err,
                                "merge needs -o and the results, as in `plait merge -o job.plait ranks/`");
    SCOPED(interner_fini) struct interner texts = {0};
    SCOPED(drop_vec) text_vec paths = {0};
    vec_each (operand, &call->operands)
        list_inputs(*operand, values[OUTPUT], &texts, &paths);
    if (access(values[OUTPUT], F_OK) == 0 && !output_check_replacing(values[OUTPUT], values[FORCE], err))
        return false;
    struct merge_options chosen = {
        .output = values[OUTPUT], .range = values[ALIGN], .keeps_secrets = values[KEEP_SECRETS] != NULL};
    return merge(&paths, chosen, err) && (values[QUIET] || describe(chosen.output, err));
}

static int run(const struct call *call, struct error *err)
{
    return merge_as_asked(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command merge_command = {
    .name = "merge",
    .usage = " -o FILE RESULT... [OPTIONS]",
    .summary = "Join the results of a job's ranks or hosts",
    .description = "Joins results into one, which every view takes. A folder stands for all results\n"
                   "in it. Hosts are aligned by their wall clocks, or with --align by a range.",
    .examples = "  plait merge -o job.plait train-rank*-1.plait\n"
                "  plait merge -o job.plait --align barrier results/\n",
    .options = (const struct option *const[]){options, NULL},
    .takes_results = true,
    .run = run,
};
