#include "output/export/perfetto.h"

#include "output/export/protobuf.h"

// The numbers of the fields in Perfetto's Trace, TracePacket, TrackDescriptor, its descriptors of processes
// and threads, TrackEvent and DebugAnnotation.
enum { PACKET = 1 };
enum { PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_TRACK = 60 };
enum { UUID = 1, NAME, PROCESS, THREAD, PARENT, COUNTER = 8 };
enum { PID = 1, TID, THREAD_NAME = 5, PROCESS_NAME };
enum {
    EVENT_ARGUMENT = 4,
    EVENT_TYPE = 9,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME,
    EVENT_VALUE = 44
};
enum { ARGUMENT_NUMBER = 4, ARGUMENT_TEXT = 6, ARGUMENT_NAME = 10 };

enum type { BEGINS = 1, ENDS, IS_INSTANT, HAS_VALUE };

static void add_packet(buffer *out, buffer *packet)
{
    protobuf_add_number(packet, PACKET_SEQUENCE, 1);
    protobuf_move_into(out, PACKET, packet);
}

static void add_track(buffer *out, const struct track *track)
{
    SCOPED(drop_vec) buffer packet = {0}, described = {0}, part = {0};
    protobuf_add_number(&described, UUID, track->id);
    if (track->parent)
        protobuf_add_number(&described, PARENT, track->parent);
    bool is_process = track->kind == TRACK_PROCESS;
    // Perfetto would take an id of 0 for the kernel's idle task.
    bool has_kernel_id = is_process ? track->pid != 0 : track->kind == TRACK_THREAD && track->tid != 0;
    if (has_kernel_id) {
        protobuf_add_number(&part, PID, (uint64_t)track->pid);
        if (!is_process)
            protobuf_add_number(&part, TID, (uint64_t)track->tid);
        protobuf_add_text(&part, is_process ? PROCESS_NAME : THREAD_NAME, track->name);
        protobuf_move_into(&described, is_process ? PROCESS : THREAD, &part);
    } else {
        protobuf_add_text(&described, NAME, track->name);
    }
    if (track->kind == TRACK_COUNTER)
        protobuf_move_into(&described, COUNTER, &part);
    protobuf_move_into(&packet, PACKET_TRACK, &described);
    add_packet(out, &packet);
}

static void add_typed(buffer *out, const struct trace_event *event, enum type type)
{
    SCOPED(drop_vec) buffer packet = {0}, body = {0}, part = {0};
    protobuf_add_number(&body, EVENT_TYPE, type);
    protobuf_add_number(&body, EVENT_TRACK, event->track->id);
    if (event->name) {
        protobuf_add_text(&body, EVENT_NAME, event->name);
        protobuf_add_text(&body, EVENT_CATEGORY, event->category);
    }
    if (type == HAS_VALUE)
        protobuf_add_double(&body, EVENT_VALUE, event->value);
    for (const struct trace_argument *argument = event->arguments; argument->name; argument++) {
        protobuf_add_text(&part, ARGUMENT_NAME, argument->name);
        if (argument->text)
            protobuf_add_text(&part, ARGUMENT_TEXT, argument->text);
        else
            protobuf_add_number(&part, ARGUMENT_NUMBER, (uint64_t)argument->number);
        protobuf_move_into(&body, EVENT_ARGUMENT, &part);
    }
    protobuf_add_number(&packet, PACKET_TIME, (uint64_t)event->time_ns);
    protobuf_move_into(&packet, PACKET_EVENT, &body);
    add_packet(out, &packet);
}

static void add_event(buffer *out, const struct trace_event *event)
{
    static const enum type types[] = {[TRACE_SLICE] = BEGINS,
                                      [TRACE_BEGIN] = BEGINS,
                                      [TRACE_END] = ENDS,
                                      [TRACE_INSTANT] = IS_INSTANT,
                                      [TRACE_VALUE] = HAS_VALUE};
    add_typed(out, event, types[event->kind]);
    if (event->kind == TRACE_SLICE) {
        struct trace_event end = {.track = event->track, .time_ns = event->time_ns + event->duration_ns};
        add_typed(out, &end, ENDS);
    }
}

bool perfetto_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    return trace_write(selection, &(struct trace_format){add_track, add_event}, outlet, err);
}
