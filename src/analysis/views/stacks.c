#include "analysis/engine/tally.h"
#include "analysis/views/views.h"

#include "analysis/engine/nodes.h"
#include "common/base/hash.h"
#include "common/base/text.h"

static bool leads_through(const struct selection *selection, const frame_vec *frames)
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

bool view_matches(struct selection *selection, struct table *out, struct error *err)
{
    (void)err;
    int64_t sum = 0;
    vec_each (bucket, &selection->buckets)
        sum += leads_through(selection, selection_frames(selection, bucket->stack)) ? bucket->value : 0;
    table_add_column(out, "value", selection_value_type(selection));
    table_add_row(out, 0, 0);
    table_put_number(out, sum);
    return true;
}

typedef VEC(struct frame_label) label_vec;

static void label_frames(const struct selection *selection, const frame_vec *frames, label_vec *out)
{
    const struct query *query = selection->query;
    unsigned keys = query->group_by & FRAME_KEYS && !query->node ? query->group_by : 1U << KEY_LINE;
    out->count = 0;
    vec_each (frame, frames) {
        struct frame_label label = frame_label(selection->result, frame, keys);
        if (!out->count || !node_goes_on(&label, &out->at[out->count - 1]))
            vec_push(out, label);
    }
}

typedef VEC(struct bucket) bucket_vec;

// Joins the buckets that would read the same.
static void find_distinct(struct selection *selection, bucket_vec *out)
{
    SCOPED(idmap_fini) struct idmap places = {0};
    SCOPED(drop_vec) label_vec labels = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        if (!leads_through(selection, frames) ||
            !node_is_on(selection, frames, bucket->group, selection->query->anchor, &(size_t){0}))
            continue;
        label_frames(selection, frames, &labels);
        uint64_t key = hash_bytes(hash_word(0, bucket->group), labels.at, labels.count * sizeof *labels.at);
        if (!idmap_get(&places, key)) {
            vec_push(out, {.group = bucket->group, .stack = bucket->stack});
            idmap_put(&places, key, (uint32_t)out->count);
        }
        struct bucket *sum = vec_slot(out, idmap_get(&places, key) - 1);
        sum->value += bucket->value;
        sum->idle += bucket->idle;
    }
}

static int compare_weights(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    int order = COMPARE(b->value - b->idle, a->value - a->idle);
    return order ? order : COMPARE(b->value, a->value);
}

bool view_stacks(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    selection_add_group_columns(selection, out);
    table_add_column(out, "frames", COLUMN_FRAMES);
    table_add_column(out, "value", selection_value_type(selection));
    tally_add_idle_column(selection, out, "idle_value");
    table_add_internal_column(out, "weight", selection_value_type(selection));

    SCOPED(drop_vec) bucket_vec distinct = {0};
    SCOPED(drop_vec) label_vec labels = {0};
    find_distinct(selection, &distinct);
    if (query->shown_stacks && !query->sort && selection->rows_wanted &&
        selection->rows_wanted < distinct.count) {
        vec_sort(&distinct, compare_weights);
        out->left_out = distinct.count - selection->rows_wanted;
        distinct.count = selection->rows_wanted;
    }
    vec_each (sum, &distinct) {
        label_frames(selection, selection_frames(selection, sum->stack), &labels);
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, sum->group);
        table_put_frames(out, labels.at, labels.count);
        table_put_number(out, sum->value);
        table_put_number(out, sum->idle);
        table_put_number(out, sum->value - sum->idle);
    }
    bool sorted = table_sort(out, "value", err);
    table_rank(out, "weight");
    return sorted;
}
