#include "web/api/timeline.h"

#include <inttypes.h>

#include "analysis/measures/tracks.h"
#include "common/base/alloc.h"
#include "common/base/json_text.h"
#include "output/report/report.h"

enum { LONGEST_PAYLOAD = 200 };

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
    vec_each (lane, &index->lanes.all)
        weights[lane->thread] |= INT64_C(1) << 61;
    for (uint32_t thread = 1; thread < result->threads.count; thread++) {
        weights[thread] |= result->threads.at[thread].process == 1 && result_is_first_thread(result, thread)
                               ? INT64_C(1) << 62
                               : 0;
        if (result->threads.at[thread].tid)
            vec_push(&index->threads, thread);
    }
    if (index->threads.count)
        qsort_r(index->threads.at, index->threads.count, sizeof *index->threads.at, compare_weights, weights);
    return index->is_built = true;
}

void timeline_index_fini(struct timeline_index *index)
{
    range_lanes_fini(&index->lanes);
    vec_fini(&index->threads);
    index->is_built = false;
}

struct writing {
    struct selection *selection;
    struct bins bins;
    int64_t most_lanes;
    buffer *out;
    struct idmap label_places;
    id_vec labels; // that the pieces name by their place here
    range_piece_vec pieces;
};

static void add_span(buffer *out, int64_t start_ns, int64_t end_ns)
{
    report_add_seconds(json_member(out, "start_s"), start_ns);
    report_add_seconds(json_member(out, "end_s"), end_ns);
}

// As percentages of each bin.
static void add_states(const struct writing *writing, const struct track *track)
{
    buffer *out = writing->out;
    buffer_add_text(json_member(out, "states"), "{");
    for (int state = 0; state < TRACK_STATE_COUNT; state++) {
        if (!track->time_ns[state])
            continue;
        buffer_add_text(json_member(out, state == TRACK_CPU         ? "cpu"
                                         : state == TRACK_HOLDS_GIL ? "held"
                                                                    : wait_kind_names[state]),
                        "[");
        for (size_t bin = 0; bin < writing->bins.count; bin++) {
            int64_t width_ns = bins_end_ns(&writing->bins, bin) - bins_start_ns(&writing->bins, bin);
            buffer_printf(json_element(out), "%d",
                          (int)MIN(part_of(100, track->time_ns[state][bin] + width_ns / 200, width_ns), 100));
        }
        buffer_add_text(out, "]");
    }
    buffer_add_text(out, "}");
}

static const char *function_of(struct selection *selection, int64_t stack)
{
    return stack ? frame_function(selection->result, selection_user_frame(selection, (uint32_t)stack))->name
                 : "";
}

static void add_waits(const struct writing *writing, const struct track *track)
{
    const struct result *result = writing->selection->result;
    buffer *out = writing->out;
    buffer_add_text(json_member(out, "waits"), "[");
    vec_each (wait, &track->waits) {
        const struct result_object *object = &result->objects.at[wait->object];
        buffer_add_text(json_element(out), "{");
        add_span(out, wait->event.time_ns, wait->event.time_ns + wait->event.duration_ns);
        json_add_string(json_member(out, "kind"), wait_kind_names[wait->kind]);
        json_add_string(json_member(out, "object"), *object->name ? object->name : object->type);
        json_add_string(json_member(out, "function"), function_of(writing->selection, wait->event.stack));
        buffer_printf(json_member(out, "releaser"), "%" PRId64, wait->releaser);
        json_add_string(json_member(out, "releasing_thread"), result->threads.at[wait->releaser].name);
        json_add_string(json_member(out, "released_by"),
                        function_of(writing->selection, wait->release_stack));
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

// [start, end, label, count], and the payload of a single one.
static void add_piece(struct writing *writing, const struct range_lane *lane, const struct range_piece *piece)
{
    buffer *out = writing->out;
    uint32_t label = lane->labels.at[piece->index];
    if (!idmap_get(&writing->label_places, label)) {
        vec_push(&writing->labels, label);
        idmap_put(&writing->label_places, label, (uint32_t)writing->labels.count);
    }
    buffer_add_text(json_element(out), "[");
    report_add_seconds(out, piece->start_ns);
    report_add_seconds(json_element(out), piece->end_ns);
    buffer_printf(out, ",%u,%zu", idmap_get(&writing->label_places, label) - 1, piece->count);
    SCOPED(drop_vec) buffer payload = {0};
    if (piece->count == 1 && piece->index < lane->payloads.count)
        result_add_payload(writing->selection->result, lane->payload_types.at[piece->index],
                           lane->payloads.at[piece->index], &payload);
    if (payload.count)
        json_add_string(json_element(out), payload.count > LONGEST_PAYLOAD ? "…" : payload.at);
    buffer_add_text(out, "]");
}

static void add_lanes(struct writing *writing, const struct range_lanes *lanes, uint32_t thread)
{
    buffer *out = writing->out;
    int shown = 0, hidden = 0, count = 0;
    vec_each (lane, &lanes->all)
        count += lane->thread == thread;
    buffer_add_text(json_member(out, "lanes"), "[");
    vec_each (lane, &lanes->all) {
        if (lane->thread != thread)
            continue;
        range_lane_pieces(lane, writing->bins.from_ns, writing->bins.to_ns, writing->bins.width_ns,
                          &writing->pieces);
        // While all fit, empty ones keep the others in their places.
        if (shown >= writing->most_lanes + lane->has_marks ||
            (count > writing->most_lanes && !writing->pieces.count)) {
            hidden += writing->pieces.count > 0;
            continue;
        }
        shown++;
        buffer_printf(json_element(out), "{\"marks\": %s, \"pieces\": [", lane->has_marks ? "true" : "false");
        vec_each (piece, &writing->pieces)
            add_piece(writing, lane, piece);
        buffer_add_text(out, "]}");
    }
    buffer_printf(out, "], \"hidden_lanes\": %d", hidden);
}

static void add_labels(const struct writing *writing)
{
    const struct result *result = writing->selection->result;
    buffer *out = writing->out;
    buffer_add_text(json_member(out, "labels"), "[");
    vec_each (id, &writing->labels) {
        const struct result_label *label = &result->labels.at[*id];
        buffer_printf(json_element(out), "{\"range\": %u, \"color\": %" PRId64, label->range, label->color);
        json_add_string(json_member(out, "name"), result->ranges.at[label->range].name);
        json_add_string(json_member(out, "domain"), result->ranges.at[label->range].domain);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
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

static void add_track(struct writing *writing, const struct timeline_index *index, const struct track *track)
{
    const struct result *result = writing->selection->result;
    const struct result_thread *thread = &result->threads.at[track->thread];
    buffer *out = writing->out;
    buffer_printf(json_element(out), "{\"id\": %u, \"tid\": %" PRId64 ", \"pid\": %" PRId64, track->thread,
                  thread->tid, result->processes.at[thread->process].pid);
    json_add_string(json_member(out, "thread"), thread->name);
    const struct result_process *process = &result->processes.at[thread->process];
    json_add_string(json_member(out, "process"), process->name);
    json_add_string(json_member(out, "host"), process->host);
    buffer_printf(json_member(out, "rank"), process->rank == RESULT_ABSENT ? "null" : "%" PRId64,
                  process->rank);
    add_span(out, thread->start_ns, thread->end_ns);
    add_states(writing, track);
    add_waits(writing, track);
    add_lanes(writing, &index->lanes, track->thread);
    buffer_add_text(out, "}");
}

bool timeline_write(struct timeline_index *index, struct selection *selection, struct timeline_window window,
                    buffer *out, struct error *err)
{
    if (!index->is_built && !build_index(index, selection->result, err))
        return false;
    int64_t length_ns = MAX(window.to_ns - window.from_ns, 1),
            width_ns = (length_ns + window.bins - 1) / window.bins;
    struct writing writing = {.selection = selection,
                              .bins = {window.from_ns, window.from_ns + length_ns, width_ns,
                                       (size_t)((length_ns + width_ns - 1) / width_ns)},
                              .most_lanes = window.most_lanes,
                              .out = out};
    SCOPED(tracks_fini) track_vec tracks = {0};
    size_t left_out = choose_threads(index, selection, window, &tracks);
    if (!tracks_fill(&tracks, selection, &writing.bins, err))
        return false;

    buffer_printf(out, "{\"left_out\": %zu", left_out);
    add_span(out, writing.bins.from_ns, writing.bins.to_ns);
    report_add_seconds(json_member(out, "bin_s"), width_ns);
    buffer_add_text(json_member(out, "tracks"), "[");
    vec_each (track, &tracks)
        add_track(&writing, index, track);
    buffer_add_text(out, "]");
    add_labels(&writing);
    buffer_add_text(out, "}");
    idmap_fini(&writing.label_places);
    vec_fini(&writing.labels);
    vec_fini(&writing.pieces);
    return true;
}
