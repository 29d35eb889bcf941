// Explains memory that is resident but in no recorded block. Usually a library has reserved address space
// with mmap, and runs an allocator of its own there. This names that library, and the line at which the
// memory grew.
//
// plait reads each process's memory use now and then. A reading gives the PSS (EVENT_PROPORTIONAL), and how
// much of each library's reserved address space is in use.
#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "common/base/alloc.h"
#include "common/base/text.h"

struct search {
    struct selection *selection;
    int64_t time_ns;        // the moment to explain
    int64_t *read_at_ns;    // by process: when its memory was last read, up to that moment
    struct tally libraries; // the bytes in use of each library's reserved address space
    struct tally lines;     // the growth outside the heap while the main thread was at each line
    int64_t growth_bytes;   // all growth outside the heap
};

static void search_fini(struct search *search)
{
    free(search->read_at_ns);
    tally_fini(&search->libraries);
    tally_fini(&search->lines);
}

// The event's process, if the user's filters keep it and it is still alive at the moment in question; else 0.
static process_id process_of(const struct search *search, const struct event *event)
{
    const struct selection *selection = search->selection;
    process_id process = selection->result->threads.at[event->thread].process;
    bool counts = groups_have_thread(&selection->groups, event->thread) &&
                  event->time_ns <= search->time_ns &&
                  search->time_ns <= selection->result->processes.at[process].end_ns;
    return counts ? process : 0;
}

static void note_reading(void *context, const struct event *event)
{
    struct search *search = context;
    process_id process = process_of(search, event);
    search->read_at_ns[process] = MAX(search->read_at_ns[process], event->time_ns);
}

static void add_reservation(void *context, const struct event *event)
{
    struct search *search = context;
    struct selection *selection = search->selection;
    process_id process = process_of(search, event);
    if (!process || event->time_ns != search->read_at_ns[process] || !event->stack)
        return;
    frames_expand(&selection->expander, (stack_id)event->stack, FRAMES_MIXED, &selection->frames);
    const struct result_frame *leaf = &selection->frames.at[selection->frames.count - 1];
    struct tally_key key = {.label = frame_label(selection->result, leaf, 1 << KEY_MODULE)};
    tally_find(&search->libraries, &key)->self += event->value;
}

static void add_growth(void *context, const struct event *event)
{
    struct search *search = context;
    struct selection *selection = search->selection;
    if (!process_of(search, event))
        return;
    search->growth_bytes += event->value;
    if (!event->stack)
        return;
    const struct result_frame *frame = selection_user_frame(selection, (stack_id)event->stack);
    struct tally_key key = {.label = frame_label(selection->result, frame, 1 << KEY_LINE)};
    tally_find(&search->lines, &key)->self += event->value;
}

// The largest entry if it has half of the whole or more; else NULL.
static const struct tally_entry *find_main_part(const struct tally *tally, int64_t whole)
{
    const struct tally_entry *largest = findings_largest_entry(tally);
    return largest && largest->self >= whole / 2 ? largest : NULL;
}

static const char *describe(const struct search *search, int64_t unexplained_bytes)
{
    const struct selection *selection = search->selection;
    const struct tally_entry *library = find_main_part(&search->libraries, unexplained_bytes);
    if (!library)
        return "An allocator may be keeping what was freed, or it was taken in a pause or in a way that is "
               "not recorded.";
    SCOPED(drop_vec) buffer text = {0};
    buffer_printf(&text, "%s uses %s of the address space that it reserved, as an allocator of its own does.",
                  library->key.label.module, findings_size(selection, MIN(library->self, unexplained_bytes)));
    const struct tally_entry *line = find_main_part(&search->lines, search->growth_bytes);
    if (line)
        buffer_printf(&text, " Most of it came while the main thread was in %s.",
                      findings_function(selection, &line->key.label));
    if (text_starts_with(library->key.label.module, "libarrow"))
        buffer_add_text(&text, " ARROW_DEFAULT_MEMORY_POOL=system makes Arrow use malloc.");
    return findings_say(selection, "%s", text.at);
}

bool findings_explain_outside_heap(struct selection *selection, int64_t time_ns, int64_t unexplained_bytes,
                                   const char **out, struct error *err)
{
    struct result *result = selection->result;
    SCOPED(search_fini)
    struct search search = {.selection = selection,
                            .time_ns = time_ns,
                            .read_at_ns = alloc_zeroed(result->processes.count, sizeof *search.read_at_ns)};
    if (!result_scan(result, EVENT_PROPORTIONAL, 0, time_ns, note_reading, &search, err) ||
        !result_scan(result, EVENT_RESERVATION_USED, 0, time_ns, add_reservation, &search, err) ||
        !result_scan(result, EVENT_OUTSIDE_GROWTH, 0, time_ns, add_growth, &search, err))
        return false;
    *out = describe(&search, unexplained_bytes);
    return true;
}
