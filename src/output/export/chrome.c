#include "output/export/chrome.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/json_text.h"

// The format has only threads to draw on, so each row is one. Their ids are beyond any of the kernel's.
enum { FIRST_ROW = 10000000 };

static void begin_entry(buffer *out, char phase, const struct track *track)
{
    buffer_printf(out, ",\n{\"ph\": \"%c\", \"pid\": %" PRId64 ", \"tid\": %" PRIu32, phase, track->pid,
                  FIRST_ROW + track->row);
}

static void add_track(buffer *out, const struct track *track)
{
    bool is_process = track->kind == TRACK_PROCESS;
    if (!is_process && (track->kind != TRACK_SLICES || track->row != track->id))
        return;
    SCOPED(drop_memory)
    char *name = is_process ? alloc_text(track->name)
                            : alloc_printf("%s (%" PRId64 "): %s", track->thread, track->tid, track->name);
    begin_entry(out, 'M', track);
    buffer_printf(out, ", \"name\": \"%s_name\", \"args\": {\"name\": ", is_process ? "process" : "thread");
    json_add_string(out, name);
    buffer_add_text(out, "}}");
}

static void add_microseconds(buffer *out, const char *name, int64_t time_ns)
{
    buffer_printf(json_member(out, name), "%" PRId64 ".%03" PRId64, time_ns / 1000, time_ns % 1000);
}

static void add_event(buffer *out, const struct trace_event *event)
{
    static const char phases[] = {[TRACE_SLICE] = 'X',
                                  [TRACE_BEGIN] = 'B',
                                  [TRACE_END] = 'E',
                                  [TRACE_INSTANT] = 'i',
                                  [TRACE_VALUE] = 'C'};
    begin_entry(out, phases[event->kind], event->track);
    add_microseconds(out, "ts", event->time_ns);
    if (event->kind == TRACE_SLICE)
        add_microseconds(out, "dur", event->duration_ns);
    if (event->kind != TRACE_END)
        json_add_string(json_member(out, "name"), event->name ? event->name : event->track->name);
    if (event->category)
        json_add_string(json_member(out, "cat"), event->category);
    buffer_add_text(json_member(out, "args"), "{");
    if (event->kind == TRACE_VALUE)
        json_add_double(json_member(out, "value"), event->value);
    for (const struct trace_argument *argument = event->arguments; argument->name; argument++) {
        if (argument->text)
            json_add_string(json_member(out, argument->name), argument->text);
        else
            buffer_printf(json_member(out, argument->name), "%" PRId64, argument->number);
    }
    buffer_add_text(out, "}}");
}

bool chrome_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    buffer_add_text(&outlet->pending,
                    "{\"traceEvents\": [\n{\"ph\": \"M\", \"name\": \"plait\", \"args\": {\"command\": ");
    json_add_string(&outlet->pending, selection->result->command);
    buffer_add_text(&outlet->pending, "}}");
    bool written = trace_write(selection, &(struct trace_format){add_track, add_event}, outlet, err);
    buffer_add_text(&outlet->pending, "\n]}\n");
    return written;
}
