#include "output/export/chrome.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/json_writer.h"

// A track is one line of the trace viewer's picture, and a slice is a bar on it. Tracks whose slices nest
// share a row. The format can only draw on threads, so each row poses as a thread, with an id above any real
// tid.
enum { FIRST_ROW = 10000000 };

// Returns a writer that continues the array of events, which chrome_write has opened and given a first entry.
static struct json resume_events(buffer *out)
{
    return json_resume(out, "{[");
}

// `phase` is the format's letter for the kind of entry, such as M for metadata.
static void begin_entry(struct json *json, const char *phase, const struct track *track)
{
    json_new_line(json, 0);
    json_begin_object(json);
    json_string(json_key(json, "ph"), phase);
    json_integer(json_key(json, "pid"), track->pid);
    json_integer(json_key(json, "tid"), FIRST_ROW + track->row);
}

static void add_track(buffer *out, const struct track *track)
{
    bool is_process = track->kind == TRACK_PROCESS;
    if (!is_process && (track->kind != TRACK_SLICES || track->row != track->id))
        return;
    SCOPED(drop_memory)
    char *name = is_process ? alloc_text(track->name)
                            : alloc_printf("%s (%" PRId64 "): %s", track->thread, track->tid, track->name);
    struct json writer = resume_events(out);
    struct json *json = &writer;
    begin_entry(json, "M", track);
    json_string(json_key(json, "name"), is_process ? "process_name" : "thread_name");
    json_begin_object(json_key(json, "args"));
    json_string(json_key(json, "name"), name);
    json_end(json);
    json_end(json);
}

static void add_microseconds(struct json *json, const char *name, int64_t time_ns)
{
    buffer_printf(json_raw(json_key(json, name)), "%" PRId64 ".%03" PRId64, time_ns / 1000, time_ns % 1000);
}

static void add_event(buffer *out, const struct trace_event *event)
{
    static const char *const phases[] = {[TRACE_SLICE] = "X",
                                         [TRACE_BEGIN] = "B",
                                         [TRACE_END] = "E",
                                         [TRACE_INSTANT] = "i",
                                         [TRACE_VALUE] = "C"};
    struct json writer = resume_events(out);
    struct json *json = &writer;
    begin_entry(json, phases[event->kind], event->track);
    add_microseconds(json, "ts", event->time_ns);
    if (event->kind == TRACE_SLICE)
        add_microseconds(json, "dur", event->duration_ns);
    if (event->kind != TRACE_END)
        json_string(json_key(json, "name"), event->name ? event->name : event->track->name);
    if (event->category)
        json_string(json_key(json, "cat"), event->category);
    json_begin_object(json_key(json, "args"));
    if (event->kind == TRACE_VALUE)
        json_double(json_key(json, "value"), event->value);
    for (const struct trace_argument *argument = event->arguments; argument->name; argument++) {
        if (argument->text)
            json_string(json_key(json, argument->name), argument->text);
        else
            json_integer(json_key(json, argument->name), argument->number);
    }
    json_end(json);
    json_end(json);
}

bool chrome_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    struct json *json = &(struct json){.out = &outlet->pending};
    json_begin_object(json);
    json_begin_array(json_key(json, "traceEvents"));
    json_new_line(json, 0);
    json_begin_object(json);
    json_string(json_key(json, "ph"), "M");
    json_string(json_key(json, "name"), "plait");
    json_begin_object(json_key(json, "args"));
    json_string(json_key(json, "command"), selection->result->command);
    json_end(json);
    json_end(json);
    bool written = trace_write(selection, &(struct trace_format){add_track, add_event}, outlet, err);
    buffer_add_text(json->out, "\n");
    json_end(json);
    json_end(json);
    buffer_add_text(json->out, "\n");
    return written;
}
