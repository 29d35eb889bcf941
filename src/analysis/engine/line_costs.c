#include "analysis/engine/line_costs.h"

#include "analysis/engine/filter.h"

static bool has_line_in_own_file(const struct result_frame *frame, const struct result_function *function)
{
    enum { LONGEST_FILE = 1 << 22 }; // lines
    return frame->file && frame->file == function->file && frame->line > 0 && frame->line <= LONGEST_FILE;
}

void line_costs_find(struct selection *selection, const custom_filter_vec *filters, struct line_costs *out)
{
    struct result *result = selection->result;
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        vec_each (frame, frames) {
            const struct result_function *function = frame_function(result, frame);
            if (!has_line_in_own_file(frame, function) ||
                !filter_keeps_custom(filters, result, &bucket->all_metrics->key, frame))
                continue;
            if (out->file && out->file != frame->file) {
                out->other_file = frame->file;
                return;
            }
            int32_t first_line = function->line > 0 ? MIN(function->line, frame->line) : frame->line;
            out->first_line = out->file ? MIN(out->first_line, first_line) : first_line;
            out->last_line = MAX(out->last_line, frame->line);
            out->file = frame->file;
            bool is_leaf = frame == &frames->at[frames->count - 1];
            tally_count(&out->tally, &(struct tally_key){.label.line = frame->line}, bucket, is_leaf);
        }
    }
}

struct tally_costs line_costs_at(const struct line_costs *lines, int32_t line)
{
    struct tally_key key = {.label.line = line};
    uint32_t id = interned_id(&lines->tally.keys, &key, sizeof key);
    return id ? lines->tally.costs.at[id - 1] : (struct tally_costs){0};
}

void line_costs_fini(struct line_costs *lines)
{
    tally_fini(&lines->tally);
}
