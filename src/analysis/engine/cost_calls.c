#include "analysis/engine/cost_calls.h"

// A result that was recorded for its memory also has CPU time, which its trees leave out.
static bool is_in_trees(const struct costs *costs, const struct cost_entry *entry)
{
    return entry->cost.of[COST_CPU] == 0 || costs->metrics & 1U << COST_CPU;
}

// Returns the id of the node that the entry's frames go below.
static uint32_t count_heading(struct tally *tree, const char *text, uint32_t parent,
                              const struct cost_entry *entry)
{
    if (!text)
        return parent;
    struct tally_key key = {.label.function = text, .place = parent};
    return tally_id(tree, tally_count(tree, &key, &entry->bucket, false));
}

static struct call_path path_below_heading(struct costs *costs, struct tree_namer namer,
                                           const struct cost_entry *entry, uint32_t parent,
                                           struct tally *tree)
{
    const frame_vec *frames = costs_frames(costs, entry);
    const char *heading =
        namer.heading(namer.context, costs->selection->result, &entry->key, &frames->at[frames->count - 1]);
    return (struct call_path){.bucket = &entry->bucket,
                              .frames = frames,
                              .parent = count_heading(tree, heading, parent, entry),
                              .label = namer.label};
}

void cost_calls_top_down(struct costs *costs, struct tree_namer namer, const char *root, struct tally *out)
{
    vec_each (entry, &costs->entries) {
        if (!is_in_trees(costs, entry))
            continue;
        uint32_t root_id = count_heading(out, root, 0, entry);
        struct call_path path = path_below_heading(costs, namer, entry, root_id, out);
        call_tree_add(out, costs->selection->result, &path);
    }
}

// The same for stacks that have the same functions.
static uint32_t number_of_stack(struct interner *stacks, const frame_vec *frames)
{
    SCOPED(drop_vec) id_vec functions = {0};
    vec_each (frame, frames)
        vec_push(&functions, frame->function);
    return intern(stacks, functions.at, functions.count * sizeof *functions.at, NULL);
}

void cost_calls_by_leaf(struct costs *costs, struct tree_namer namer, struct tally *out)
{
    SCOPED(interner_fini) struct interner stacks = {0};
    vec_each (entry, &costs->entries) {
        if (!is_in_trees(costs, entry))
            continue;
        struct call_path leaf = path_below_heading(costs, namer, entry, 0, out);
        leaf.anchor = ANCHOR_LEAF;
        struct call_path callers = leaf;
        leaf.levels = 1;
        callers.parent = call_tree_add(out, costs->selection->result, &leaf);
        callers.skipped = 1;
        callers.group = number_of_stack(&stacks, callers.frames);
        call_tree_add(out, costs->selection->result, &callers);
    }
}

static int compare_cpu_totals(const void *left, const void *right, void *context)
{
    const struct tally *tally = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = COMPARE(tally->costs.at[b - 1].total.of[COST_CPU], tally->costs.at[a - 1].total.of[COST_CPU]);
    return order ? order : COMPARE(a, b);
}

static void rank_by_cpu(struct tally *tally, id_vec *out)
{
    vec_each (entry, &tally->entries)
        vec_push(out, tally_id(tally, entry));
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_cpu_totals, tally);
}

void cost_graph_make(struct costs *costs, frame_labeller *label, struct cost_graph *out)
{
    vec_each (entry, &costs->entries) {
        if (!entry->cost.of[COST_CPU])
            continue;
        const frame_vec *frames = costs_frames(costs, entry);
        uint32_t caller = 0;
        vec_each (frame, frames) {
            bool is_leaf = frame == &frames->at[frames->count - 1];
            struct tally_key function = {.label = label(costs->selection->result, frame)};
            uint32_t callee =
                tally_id(&out->functions, tally_count(&out->functions, &function, &entry->bucket, is_leaf));
            struct tally_key call = {.group = caller, .place = callee};
            if (caller)
                tally_count(&out->calls, &call, &entry->bucket, is_leaf);
            caller = callee;
        }
    }
    rank_by_cpu(&out->functions, &out->ranked_functions);
    rank_by_cpu(&out->calls, &out->ranked_calls);
    for (uint32_t i = 0; i < out->ranked_functions.count; i++)
        *vec_slot(&out->ranks, out->ranked_functions.at[i]) = i + 1;
}

void cost_graph_fini(struct cost_graph *graph)
{
    tally_fini(&graph->functions);
    tally_fini(&graph->calls);
    vec_fini(&graph->ranked_functions);
    vec_fini(&graph->ranked_calls);
    vec_fini(&graph->ranks);
}

static bool has_line_in_own_file(const struct result_frame *frame, const struct result_function *function)
{
    enum { LONGEST_FILE = 1 << 22 };
    return frame->file && frame->file == function->file && frame->line > 0 && frame->line <= LONGEST_FILE;
}

void cost_lines_find(struct costs *costs, const cost_filter_vec *filters, struct cost_lines *out)
{
    struct result *result = costs->selection->result;
    vec_each (entry, &costs->entries) {
        const frame_vec *frames = costs_frames(costs, entry);
        vec_each (frame, frames) {
            const struct result_function *function = frame_function(result, frame);
            if (!has_line_in_own_file(frame, function) ||
                !cost_filters_keep(filters, result, &entry->key, frame))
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
            tally_count(&out->tally, &(struct tally_key){.label.line = frame->line}, &entry->bucket, is_leaf);
        }
    }
}

struct tally_costs cost_lines_at(struct cost_lines *lines, int32_t line)
{
    struct tally_key key = {.label.line = line};
    uint32_t id = interned_id(&lines->tally.keys, &key, sizeof key);
    return id ? lines->tally.costs.at[id - 1] : (struct tally_costs){0};
}

void cost_lines_fini(struct cost_lines *lines)
{
    tally_fini(&lines->tally);
}
