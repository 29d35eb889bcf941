// Implements the tasks, frames, events and markers of Intel's ITT annotation API. They become what NVTX calls
// ranges (named spans of time) and marks (named instants). A nested task is pushed and popped; the others are
// started and ended by an id. Domains and names travel as hashes, and a name's hash is its "label".
#include <stdio.h>

#include "common/base/hash.h"
#include "target/agent/core/ticks.h"
#include "target/agent/itt/handles.h"
#include "target/agent/ranges/range_stream.h"

enum { MOST_EVENTS = 1 << 16 };
enum range_family { OVERLAPPED = 1, FRAMES, EVENTS };

static struct itt_string *create_string(const char *text)
{
    return itt_handles_string(text, SIZE_MAX / 2);
}

static void push(const struct itt_domain *domain, const struct itt_id *id, const char *name)
{
    uint64_t ticks = ticks_now(), hash = itt_handles_hash_of(domain), range = itt_handles_range(hash, id);
    struct range_event event = {.label = itt_handles_label(hash, name)};
    range_stream_push(hash, &event, ticks);
    // Tells the recorder (the plait process) the task's id, by which metadata can be added to it later.
    if (range && event.label)
        range_stream_send(WIRE_IDENTIFY, range, &(struct range_event){.label = hash});
}

static void begin_task(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                       const struct itt_string *name)
{
    (void)parent;
    push(domain, &id, itt_text(name));
}

static void begin_task_of_function(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                                   const void *function)
{
    (void)parent;
    char name[32];
    snprintf(name, sizeof name, "task at %p", function);
    push(domain, &id, name);
}

static void end_task(const struct itt_domain *domain)
{
    range_stream_pop(itt_handles_hash_of(domain));
}

// Sends a start or an end, unless the user has excluded the domain. WIRE_RETURN is an end that needs no
// start, and WIRE_EVENT is a start that becomes a mark if no end follows.
static void act(enum wire_action action, uint64_t domain, uint64_t range, const char *name)
{
    if (!(domain & WIRE_EXCLUDED))
        range_stream_send(action, range,
                          name ? &(struct range_event){.label = itt_handles_label(domain, name)} : NULL);
}

// A task with the null id is known by its thread instead.
static uint64_t overlapped_range(uint64_t domain, const struct itt_id *id)
{
    uint64_t range = itt_handles_range(domain, id);
    return range ? range : hash_word(domain + OVERLAPPED, (uint64_t)range_stream_tid());
}

static void begin_overlapped(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                             const struct itt_string *name)
{
    (void)parent;
    uint64_t hash = itt_handles_hash_of(domain);
    act(WIRE_START, hash, overlapped_range(hash, &id), itt_text(name) ? name->text : "");
}

static void end_overlapped(const struct itt_domain *domain, struct itt_id id)
{
    uint64_t hash = itt_handles_hash_of(domain);
    act(WIRE_END, hash, overlapped_range(hash, &id), NULL);
}

static uint64_t frame_range(uint64_t domain, const struct itt_id *id)
{
    uint64_t range = id ? itt_handles_range(domain, id) : 0;
    return range ? range : hash_word(domain, FRAMES);
}

static void end_frame(const struct itt_domain *domain, const struct itt_id *id)
{
    uint64_t hash = itt_handles_hash_of(domain);
    act(WIRE_RETURN, hash, frame_range(hash, id), NULL);
}

// Beginning a frame ends the previous one.
static void begin_frame(const struct itt_domain *domain, const struct itt_id *id)
{
    uint64_t hash = itt_handles_hash_of(domain);
    end_frame(domain, id);
    act(WIRE_START, hash, frame_range(hash, id), "frame");
}

// The recorder takes an end in the future, such as ITT's value for "none", to mean the time of this call.
static void submit_frame(const struct itt_domain *domain, const struct itt_id *id, uint64_t begin,
                         uint64_t end)
{
    (void)id;
    struct range_event event = {.label = itt_handles_label(itt_handles_hash_of(domain), "frame"),
                                .value = end};
    if (event.label)
        range_stream_send(WIRE_SPAN, begin, &event);
}

static void mark(const struct itt_domain *domain, struct itt_id id, const struct itt_string *name, int scope)
{
    (void)id, (void)scope;
    struct range_event event = {.label = itt_handles_label(itt_handles_hash_of(domain), itt_text(name))};
    if (event.label)
        range_stream_mark(&event);
}

static const char *_Atomic event_names[MOST_EVENTS];

// Returns the event's number. Once the numbers have run out, all further events get 0.
static int create_event(const char *name, int length)
{
    static atomic_int count;
    struct itt_string *string = itt_handles_string(name, length > 0 ? (size_t)length : SIZE_MAX / 2);
    int number = string && !string->number && count < MOST_EVENTS ? ++count : 0;
    if (number && number < MOST_EVENTS) {
        event_names[number] = string->text;
        string->number = number;
    }
    return string ? string->number : 0;
}

static uint64_t event_range(int event)
{
    return hash_word((uint64_t)range_stream_tid() << 32 | (uint32_t)event, EVENTS);
}

static int start_event(int event)
{
    const char *name = event > 0 && event < MOST_EVENTS ? event_names[event] : NULL;
    act(WIRE_EVENT, itt_handles_hash_of(NULL), event_range(event), name ? name : "[unknown]");
    return 0;
}

static int end_event(int event)
{
    act(WIRE_END, itt_handles_hash_of(NULL), event_range(event), NULL);
    return 0;
}

const struct itt_function itt_task_functions[] = {
    {"domain_create", itt_handles_domain},
    {"string_handle_create", create_string},
    {"task_begin", begin_task},
    {"task_begin_fn", begin_task_of_function},
    {"task_end", end_task},
    {"task_begin_overlapped", begin_overlapped},
    {"task_end_overlapped", end_overlapped},
    {"region_begin", begin_overlapped},
    {"region_end", end_overlapped},
    {"frame_begin_v3", begin_frame},
    {"frame_end_v3", end_frame},
    {"frame_submit_v3", submit_frame},
    {"get_timestamp", ticks_now},
    {"marker", mark},
    {"event_create", create_event},
    {"event_start", start_event},
    {"event_end", end_event},
    {0},
};
