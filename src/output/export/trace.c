#include "output/export/trace.h"

#include <math.h>

#include "common/base/alloc.h"

// What a track shows. RANGES are pushed and popped by a thread, so they nest. Ranges of asyncio tasks, and
// those made by NVTX's start and end calls, need not nest, and are OVERLAPPING. MARKS are NVTX's instants.
enum content { RANGES, OVERLAPPING, MARKS, WAITS, CPU, UNSAMPLED, COUNTER };

// Has no padding, so that it can be hashed.
struct track_key {
    int64_t kind;
    int64_t owner; // a pid, or an index into the result's threads
    int64_t content;
    int64_t lane; // slices that would overlap go on further tracks, its lanes
    const char *name;
};

struct track_state {
    struct track track;
    int64_t end_ns; // when the track's last slice ends
};

struct open_frame {
    struct frame_label label;
    int64_t self_ns;
};

// A thread's flame chart. Its samples become slices, by joining the frames that neighbouring samples share.
struct flames {
    VEC(struct open_frame) open;
    int64_t end_ns;
    struct track track;
};

struct tracer {
    struct selection *selection;
    const struct trace_format *format;
    struct outlet *outlet;
    struct interner keys;
    VEC(struct track_state) tracks; // by id
    VEC(struct flames) flames;      // by thread
};

static void tracer_fini(struct tracer *tracer)
{
    vec_each (flames, &tracer->flames)
        vec_fini(&flames->open);
    vec_fini(&tracer->flames);
    vec_fini(&tracer->tracks);
    interner_fini(&tracer->keys);
}

// Finds the track with this key, or adds `track` and announces it to the format. The pointer is valid until
// the next call.
static struct track_state *find_track(struct tracer *tracer, struct track_key key, struct track track)
{
    bool added;
    track.id = intern(&tracer->keys, &key, sizeof key, &added);
    struct track_state *state = vec_slot(&tracer->tracks, track.id);
    if (added) {
        track.row = track.row ? track.row : track.id;
        *state = (struct track_state){track, 0};
        tracer->format->add_track(&tracer->outlet->pending, &track);
    }
    return state;
}

// Returns the track of the thread's process. `unique_pid` is the pid, changed only if a merged result has the
// same pid on several hosts or containers.
static struct track process_track(struct tracer *tracer, int64_t thread)
{
    const struct result *result = tracer->selection->result;
    const struct result_process *process = &result->processes.at[result->threads.at[thread].process];
    struct track_key key = {.kind = TRACK_PROCESS, .owner = process->unique_pid};
    struct track track = {.kind = TRACK_PROCESS, .pid = process->unique_pid, .name = process->name};
    return find_track(tracer, key, track)->track;
}

// Finds or adds a track of slices below the thread `key.owner`. With a `row` of 0 it gets a row of its own.
static struct track_state *lane_of(struct tracer *tracer, struct track_key key, uint32_t row)
{
    const struct result_thread *recorded = &tracer->selection->result->threads.at[key.owner];
    struct track process = process_track(tracer, key.owner);
    struct track thread = {.parent = process.id,
                           .pid = process.pid,
                           .tid = recorded->tid,
                           .name = recorded->name,
                           .thread = recorded->name,
                           .kind = TRACK_THREAD};
    // After an exec a thread has another number in the result, but the same tid.
    struct track_key of_thread = {.kind = TRACK_THREAD, .owner = process.pid, .lane = recorded->tid};
    uint32_t parent = find_track(tracer, of_thread, thread)->track.id;
    key.kind = TRACK_SLICES;
    struct track lane = {.parent = parent,
                         .pid = process.pid,
                         .tid = recorded->tid,
                         .name = key.name,
                         .thread = recorded->name,
                         .kind = TRACK_SLICES,
                         .row = row};
    return find_track(tracer, key, lane);
}

static void emit(struct tracer *tracer, const struct trace_event *event)
{
    tracer->format->add_event(&tracer->outlet->pending, event);
    outlet_flow(tracer->outlet);
}

// Puts the event on the first lane, from `key.lane` on, whose last slice has ended when the event begins.
static void emit_in_lane(struct tracer *tracer, struct track_key key, struct trace_event *event)
{
    struct track_key first = key;
    first.lane = 0;
    uint32_t row = key.content == RANGES ? lane_of(tracer, first, 0)->track.id : 0;
    struct track_state *lane = lane_of(tracer, key, row);
    while (lane->end_ns > event->time_ns) {
        key.lane++;
        lane = lane_of(tracer, key, row);
    }
    lane->end_ns = event->time_ns + event->duration_ns;
    event->track = &lane->track;
    emit(tracer, event);
}

static void add_range(void *context, const struct range_event *range)
{
    struct tracer *tracer = context;
    struct result *result = tracer->selection->result;
    const struct result_label *label = &result->labels.at[range->label];
    const struct result_range *named = &result->ranges.at[label->range];
    struct trace_event event = {.kind = range->style == RANGE_MARK ? TRACE_INSTANT : TRACE_SLICE,
                                .time_ns = range->time_ns,
                                .duration_ns = range->duration_ns,
                                .name = named->name,
                                .category = "range"};
    SCOPED(drop_vec) buffer payload = {0};
    result_add_payload(result, range->payload_type, range->payload, &payload);
    struct trace_argument *argument = event.arguments;
    *argument++ = (struct trace_argument){"domain", named->domain, 0};
    if (range->payload_type)
        *argument++ = (struct trace_argument){"payload", payload.at, 0};
    if (label->category || label->category_name)
        *argument++ = (struct trace_argument){"category", label->category_name, label->category};
    if (range->unfinished)
        *argument = (struct trace_argument){"unfinished", NULL, true};
    struct track_key key = {.owner = range->thread, .content = OVERLAPPING, .name = named->domain};
    if (range->style == RANGE_MARK) {
        key.content = MARKS;
    } else if (range->style == RANGE_PUSH && !range->task) {
        key.content = RANGES;
        key.lane = range->depth;
    }
    emit_in_lane(tracer, key, &event);
}

// The slice names the innermost function of the user's own code, and the thread that ended the wait.
static void add_wait(struct tracer *tracer, const struct wait_event *wait)
{
    static const char *const names[WAIT_KIND_COUNT] = MARKERS_OF_WAITS;
    const struct result *result = tracer->selection->result;
    const struct result_object *object = &result->objects.at[wait->object];
    const struct result_frame *frame = selection_user_frame(tracer->selection, (uint32_t)wait->event.stack);
    const char *what = object->name && *object->name ? object->name : object->type;
    struct trace_event event = {.time_ns = wait->event.time_ns,
                                .duration_ns = wait->event.duration_ns,
                                .name = names[wait->kind],
                                .category = "wait",
                                .arguments = {{"wait_ns", NULL, wait->event.value},
                                              {"object", what ? what : "", 0},
                                              {"function", frame_function(result, frame)->name, 0}}};
    if (wait->releaser)
        event.arguments[3] =
            (struct trace_argument){"released_by_tid", NULL, result->threads.at[wait->releaser].tid};
    emit_in_lane(tracer, (struct track_key){.owner = wait->event.thread, .content = WAITS, .name = "Waits"},
                 &event);
}

static void close_frames(struct tracer *tracer, struct flames *flames, size_t kept)
{
    for (; flames->open.count > kept; flames->open.count--) {
        const struct open_frame *innermost = &flames->open.at[flames->open.count - 1];
        struct trace_event end = {.track = &flames->track,
                                  .kind = TRACE_END,
                                  .time_ns = flames->end_ns,
                                  .arguments = {{"cpu_ns", NULL, innermost->self_ns}}};
        emit(tracer, &end);
    }
}

// A sample is drawn as long as the CPU time that it stands for, and ends at the time when it was taken.
static void add_sample(struct tracer *tracer, const struct event *sample)
{
    struct selection *selection = tracer->selection;
    struct flames *flames = vec_slot(&tracer->flames, (size_t)sample->thread);
    if (!flames->track.id)
        flames->track =
            lane_of(tracer, (struct track_key){.owner = sample->thread, .content = CPU, .name = "CPU"}, 0)
                ->track;
    int64_t end_ns = MAX(sample->time_ns + sample->duration_ns, flames->end_ns);
    int64_t start_ns = MAX(end_ns - sample->value, flames->end_ns);
    bool follows_on = start_ns - flames->end_ns <= sample->value / 8; // a small gap is closed
    const frame_vec *frames = selection_frames(selection, (uint32_t)sample->stack);
    size_t shared = 0;
    for (; follows_on && shared < MIN(frames->count, flames->open.count); shared++) {
        struct frame_label label = frame_label(selection->result, &frames->at[shared], 0);
        if (memcmp(&label, &flames->open.at[shared].label, sizeof label) != 0)
            break;
    }
    close_frames(tracer, flames, shared);
    for (size_t i = shared; i < frames->count; i++) {
        struct frame_label label = frame_label(selection->result, &frames->at[i], 0);
        vec_push(&flames->open, {label, 0});
        emit(tracer, &(struct trace_event){.track = &flames->track,
                                           .kind = TRACE_BEGIN,
                                           .time_ns = follows_on ? flames->end_ns : start_ns,
                                           .name = label.function,
                                           .category = "cpu",
                                           .arguments = {{"module", label.module, 0}}});
    }
    vec_slot(&flames->open, frames->count - 1)->self_ns += sample->value;
    flames->end_ns = end_ns;
}

// Draws CPU time that has no sample of its own. EVENT_TAIL is such time that is still charged to a sampled
// stack; the other kind has no stack.
static void add_unsampled(struct tracer *tracer, const struct event *event, enum event_kind kind)
{
    struct track_key key = {.owner = event->thread, .content = UNSAMPLED, .name = "CPU between samples"};
    struct trace_event slice = {.time_ns = event->time_ns,
                                .duration_ns = event->duration_ns,
                                .name = kind == EVENT_TAIL ? "[between samples]" : MARKER_UNSAMPLED,
                                .category = "cpu",
                                .arguments = {{"cpu_ns", NULL, event->value}}};
    emit_in_lane(tracer, key, &slice);
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    if (kind == EVENT_WAIT)
        add_wait(context, (const struct wait_event *)event);
    else if (kind == EVENT_SAMPLE)
        add_sample(context, event);
    else
        add_unsampled(context, event, kind);
}

static void add_value(struct tracer *tracer, int64_t thread, const char *name, int64_t time_ns, double value)
{
    const struct selection *selection = tracer->selection;
    if (!groups_have_thread(&selection->groups, thread) || time_ns < selection->from_ns ||
        time_ns >= selection->to_ns || !isfinite(value))
        return;
    struct track process = process_track(tracer, thread);
    const struct track_state *state = find_track(
        tracer, (struct track_key){TRACK_COUNTER, process.pid, COUNTER, 0, name},
        (struct track){.parent = process.id, .pid = process.pid, .name = name, .kind = TRACK_COUNTER});
    emit(tracer, &(struct trace_event){
                     .track = &state->track, .kind = TRACE_VALUE, .time_ns = time_ns, .value = value});
}

static void add_resident(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    add_value(context, event->thread, "Resident bytes", event->time_ns, (double)event->value);
}

static void add_counter(void *context, const struct range_event *sample)
{
    struct tracer *tracer = context;
    struct result *result = tracer->selection->result;
    uint32_t id = result_range_of(result, sample);
    if (!sample->payload_type || sample->payload_type == PAYLOAD_JSON ||
        !range_filter_keeps_domain(&tracer->selection->range_filter, id))
        return;
    const char *scope = result->labels.at[sample->label].category_name;
    SCOPED(drop_memory)
    char *name = alloc_printf("%s:%s%s%s", result->ranges.at[id].domain, result->ranges.at[id].name,
                              scope ? " of " : "", scope ? scope : "");
    add_value(tracer, sample->thread, intern_text(&result->texts, name), sample->time_ns,
              payload_number_value(sample->payload_type, sample->payload));
}

bool trace_write(struct selection *selection, const struct trace_format *format, struct outlet *outlet,
                 struct error *err)
{
    SCOPED(tracer_fini) struct tracer tracer = {.selection = selection, .format = format, .outlet = outlet};
    if (!selection_scan_ranges(selection, add_range, &tracer, err) ||
        !selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, &tracer, err))
        return false;
    vec_each (flames, &tracer.flames)
        close_frames(&tracer, flames, 0);
    return selection_scan_whole(selection, 1U << EVENT_RESIDENT, add_resident, &tracer, err) &&
           result_scan_ranges(selection->result, EVENT_COUNTER, selection->from_ns, selection->to_ns,
                              add_counter, &tracer, err);
}
