#include "analysis/views/thread_tracks.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"

enum { LONGEST_PAYLOAD = 200 };

static const struct column thread_columns[] = {
    {.name = "id", .type = COLUMN_NUMBER},    {.name = "tid", .type = COLUMN_NUMBER},
    {.name = "pid", .type = COLUMN_NUMBER},   {.name = "thread", .type = COLUMN_TEXT},
    {.name = "process", .type = COLUMN_TEXT}, {.name = "host", .type = COLUMN_TEXT},
    {.name = "rank", .type = COLUMN_NUMBER},  {.name = "start_s", .type = COLUMN_MOMENT},
    {.name = "end_s", .type = COLUMN_MOMENT},
};
static const struct column wait_columns[] = {
    {.name = "start_s", .type = COLUMN_MOMENT},
    {.name = "end_s", .type = COLUMN_MOMENT},
    {.name = "kind", .type = COLUMN_TEXT},
    {.name = "object", .type = COLUMN_TEXT},
    {.name = "function", .type = COLUMN_TEXT},
    {.name = "releaser", .type = COLUMN_NUMBER},
    {.name = "releasing_thread", .type = COLUMN_TEXT},
    {.name = "released_by", .type = COLUMN_TEXT},
};
static const struct column piece_columns[] = {
    {.name = "start_s", .type = COLUMN_MOMENT}, {.name = "end_s", .type = COLUMN_MOMENT},
    {.name = "label", .type = COLUMN_NUMBER},   {.name = "count", .type = COLUMN_COUNT},
    {.name = "payload", .type = COLUMN_TEXT},
};
static const struct column label_columns[] = {
    {.name = "range", .type = COLUMN_NUMBER},
    {.name = "color", .type = COLUMN_NUMBER},
    {.name = "name", .type = COLUMN_TEXT},
    {.name = "domain", .type = COLUMN_TEXT},
};

static void add_cpu(void *cpu_ns, const struct event *sample)
{
    ((int64_t *)cpu_ns)[sample->thread] += sample->value;
}

static int compare_weights(const void *left, const void *right, void *weights)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = COMPARE(((const int64_t *)weights)[b], ((const int64_t *)weights)[a]);
    return order ? order : COMPARE(a, b);
}

static bool build_index(struct timeline_index *index, struct result *result, struct error *err)
{
    SCOPED(drop_memory) int64_t *weights = alloc_zeroed(result->threads.count, sizeof *weights);
    timeline_index_fini(index);
    if (!range_lanes_build(&index->lanes, result, err) ||
        !result_scan(result, EVENT_SAMPLE, 0, INT64_MAX, add_cpu, weights, err))
        return false;
    // The program's main thread comes first, and then the threads with ranges. CPU time decides the rest.
    const int64_t main_weight = INT64_C(1) << 62, ranges_weight = INT64_C(1) << 61;
    vec_each (lane, &index->lanes.all)
        weights[lane->thread] |= ranges_weight;
    for (thread_id thread = 1; thread < result->threads.count; thread++) {
        if (result->threads.at[thread].process == 1 && result_is_first_thread(result, thread))
            weights[thread] |= main_weight;
        if (result->threads.at[thread].tid)
            vec_push(&index->threads, thread);
    }
    if (index->threads.count)
        qsort_r(index->threads.at, index->threads.count, sizeof *index->threads.at, compare_weights, weights);
    index->is_built = true;
    return true;
}

void timeline_index_fini(struct timeline_index *index)
{
    range_lanes_fini(&index->lanes);
    vec_fini(&index->threads);
    index->is_built = false;
}

static int compare_tracks(const void *left, const void *right, void *result)
{
    const struct result_thread *threads = ((const struct result *)result)->threads.at;
    uint32_t a = ((const struct track *)left)->thread, b = ((const struct track *)right)->thread;
    return threads[a].process != threads[b].process ? COMPARE(threads[a].process, threads[b].process)
                                                    : COMPARE(a, b);
}

// Returns how many are left out.
static size_t choose_threads(const struct timeline_index *index, const struct selection *selection,
                             struct timeline_window window, track_vec *out)
{
    size_t left_out = 0;
    vec_each (id, &index->threads) {
        const struct result_thread *thread = &selection->result->threads.at[*id];
        if (!groups_have_thread(&selection->groups, *id) || thread->start_ns > window.to_ns ||
            thread->end_ns < window.from_ns)
            continue;
        if (out->count < (size_t)window.most_threads)
            vec_push(out, {.thread = *id});
        else
            left_out++;
    }
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_tracks, selection->result);
    return left_out;
}

bool thread_tracks_init(struct thread_tracks *out, struct timeline_index *index, struct selection *selection,
                        struct timeline_window window, struct error *err)
{
    if (!index->is_built && !build_index(index, selection->result, err))
        return false;
    int64_t length_ns = MAX(window.to_ns - window.from_ns, 1);
    int64_t bin_ns = (length_ns + window.bins - 1) / window.bins;
    size_t bin_count = (size_t)((length_ns + bin_ns - 1) / bin_ns);
    out->selection = selection;
    out->index = index;
    out->most_lanes = window.most_lanes;
    out->bins = (struct bins){window.from_ns, window.from_ns + length_ns, bin_ns, bin_count};
    out->left_out = choose_threads(index, selection, window, &out->tracks);
    table_add_columns(&out->labels, label_columns, COUNT_OF(label_columns));
    return tracks_fill(&out->tracks, selection, &out->bins, err);
}

static void put_thread(const struct result *result, uint32_t id, struct table *out)
{
    const struct result_thread *thread = &result->threads.at[id];
    const struct result_process *process = &result->processes.at[thread->process];
    table_add_columns(out, thread_columns, COUNT_OF(thread_columns));
    table_add_row(out, 0, 0);
    table_put_number(out, id);
    table_put_number(out, thread->tid);
    table_put_number(out, process->pid);
    table_put_text(out, thread->name);
    table_put_text(out, process->name);
    table_put_text(out, process->host);
    if (process->rank == RESULT_ABSENT)
        table_put_absent(out);
    else
        table_put_number(out, process->rank);
    table_put_number(out, thread->start_ns);
    table_put_number(out, thread->end_ns);
}

static const char *state_name(int state)
{
    if (state == TRACK_CPU)
        return "cpu";
    return state == TRACK_HOLDS_GIL ? "held" : wait_kind_names[state];
}

static int64_t rounded_percent(int64_t part, int64_t whole)
{
    int64_t half_a_percent = whole / 200;
    return MIN(part_of(100, part + half_a_percent, whole), 100);
}

static void put_states(const struct bins *bins, const struct track *track, struct table *out)
{
    for (int state = 0; state < TRACK_STATE_COUNT; state++)
        if (track->time_ns[state])
            table_add_column(out, state_name(state), COLUMN_COUNT);
    for (size_t bin = 0; out->columns.count && bin < bins->count; bin++) {
        int64_t width_ns = bins_end_ns(bins, bin) - bins_start_ns(bins, bin);
        table_add_row(out, 0, 0);
        for (int state = 0; state < TRACK_STATE_COUNT; state++)
            if (track->time_ns[state])
                table_put_number(out, rounded_percent(track->time_ns[state][bin], width_ns));
    }
}

static const char *function_of(struct selection *selection, stack_id stack)
{
    return stack ? frame_function(selection->result, selection_user_frame(selection, (uint32_t)stack))->name
                 : "";
}

static void put_waits(struct selection *selection, const struct track *track, struct table *out)
{
    const struct result *result = selection->result;
    table_add_columns(out, wait_columns, COUNT_OF(wait_columns));
    vec_each (wait, &track->waits) {
        const struct result_object *object = &result->objects.at[wait->object];
        table_add_row(out, 0, 0);
        table_put_number(out, wait->event.time_ns);
        table_put_number(out, wait->event.time_ns + wait->event.duration_ns);
        table_put_text(out, wait_kind_names[wait->kind]);
        table_put_text(out, *object->name ? object->name : object->type);
        table_put_text(out, function_of(selection, wait->event.stack));
        table_put_number(out, wait->releaser);
        table_put_text(out, result->threads.at[wait->releaser].name);
        table_put_text(out, function_of(selection, wait->release_stack));
    }
}

// Returns the index of the label's row, which it adds on first sight.
static uint32_t find_label(struct thread_tracks *all, uint32_t id)
{
    uint32_t row = idmap_get(&all->label_rows, id);
    if (!row) {
        const struct result *result = all->selection->result;
        const struct result_label *label = &result->labels.at[id];
        row = table_add_row(&all->labels, 0, 0);
        idmap_put(&all->label_rows, id, row);
        table_put_number(&all->labels, label->range);
        table_put_number(&all->labels, label->color);
        table_put_text(&all->labels, result->ranges.at[label->range].name);
        table_put_text(&all->labels, result->ranges.at[label->range].domain);
    }
    return row - 1;
}

// The piece belongs to the lane that was added last.
static void put_piece(struct thread_tracks *all, const struct range_lane *lane,
                      const struct range_piece *piece, struct track_tables *out)
{
    struct table *pieces = &out->pieces;
    table_add_row(pieces, 0, (uint32_t)out->lanes.rows.count - 1);
    table_put_number(pieces, piece->start_ns);
    table_put_number(pieces, piece->end_ns);
    table_put_number(pieces, find_label(all, lane->labels.at[piece->index]));
    table_put_number(pieces, (int64_t)piece->count);

    SCOPED(drop_vec) buffer payload = {0};
    if (piece->count == 1 && piece->index < lane->payloads.count)
        result_add_payload(all->selection->result, lane->payload_types.at[piece->index],
                           lane->payloads.at[piece->index], &payload);
    if (!payload.count)
        table_put_absent(pieces);
    else if (payload.count > LONGEST_PAYLOAD)
        table_put_text(pieces, "…");
    else
        table_put_text(pieces, intern_text(&out->payloads, payload.at));
}

static void put_lanes(struct thread_tracks *all, thread_id thread, struct track_tables *out)
{
    table_add_column(&out->lanes, "marks", COLUMN_TEXT);
    table_add_columns(&out->pieces, piece_columns, COUNT_OF(piece_columns));
    int64_t lane_count = 0;
    vec_each (lane, &all->index->lanes.all)
        lane_count += lane->thread == thread;
    SCOPED(drop_vec) range_piece_vec pieces = {0};
    vec_each (lane, &all->index->lanes.all) {
        if (lane->thread != thread)
            continue;
        range_lane_pieces(lane, all->bins.from_ns, all->bins.to_ns, all->bins.width_ns, &pieces);
        bool is_full = (int64_t)out->lanes.rows.count >= all->most_lanes + lane->has_marks;
        // While all lanes fit, the empty ones are shown too, so that the others stay in their places.
        bool is_dispensable = !pieces.count && lane_count > all->most_lanes;
        if (is_full || is_dispensable) {
            out->hidden_lanes += pieces.count > 0;
            continue;
        }
        table_add_row(&out->lanes, 0, 0);
        table_put_json(&out->lanes, lane->has_marks ? "true" : "false");
        vec_each (piece, &pieces)
            put_piece(all, lane, piece, out);
    }
}

void thread_tracks_tabulate(struct thread_tracks *all, const struct track *track, struct track_tables *out)
{
    put_thread(all->selection->result, track->thread, &out->thread);
    put_states(&all->bins, track, &out->states);
    put_waits(all->selection, track, &out->waits);
    put_lanes(all, track->thread, out);
}

void track_tables_fini(struct track_tables *tables)
{
    table_fini(&tables->thread);
    table_fini(&tables->states);
    table_fini(&tables->waits);
    table_fini(&tables->lanes);
    table_fini(&tables->pieces);
    interner_fini(&tables->payloads);
}

void thread_tracks_fini(struct thread_tracks *tracks)
{
    tracks_fini(&tracks->tracks);
    table_fini(&tracks->labels);
    idmap_fini(&tracks->label_rows);
}
