#include "analysis/views/matches.h"

#include "analysis/views/views.h"
#include "common/base/text.h"

static const struct view_column columns[] = {
    {.name = "value", .heading = "sum", .type = COLUMN_METRIC},
};

bool stack_matches(const struct selection *selection, const frame_vec *frames)
{
    const struct query *query = selection->query;
    if (!query->through)
        return true;
    vec_each (frame, frames) {
        const struct result_function *function = frame_function(selection->result, frame);
        const char *const *files = selection->result->files.at;
        if (text_matches(query->through, function->name) &&
            (!query->through_file || query_path_matches(query->through_file, files[function->file]) ||
             query_path_matches(query->through_file, files[frame->file])))
            return true;
    }
    return false;
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    (void)err;
    int64_t sum = 0;
    vec_each (bucket, &selection->buckets)
        sum += stack_matches(selection, selection_frames(selection, bucket->stack)) ? bucket->value : 0;
    table_add_row(out, 0, 0);
    table_put_number(out, sum);
    return true;
}

const struct view matches_view = {
    .name = "matches",
    .summary = "the sum of the stacks that pass through a function",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
};
