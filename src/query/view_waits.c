// Waits by object and call site, each with the function whose releases ended most of its time.
#include "base/alloc.h"
#include "base/text.h"
#include "query/views.h"

// Neither has padding.
struct site_key {
    struct frame_label frame;
    uint32_t object, group;
    int64_t process;
};

struct blame_key {
    const char *function;
    uint32_t site, thread;
};

struct site {
    struct site_key key;
    enum wait_kind kind;
    int64_t wait_ns, idle_ns, count, max_ns, unfinished;
    const char *released_by; // may be NULL
    uint32_t releaser;
    int64_t function_ns, releaser_ns; // of those two
};

// What a stack says, which many waits share.
struct reading {
    bool is_read, has_user_code, is_event_loop, takes_from_queue;
    struct frame_label frame;
};

struct gathering {
    struct selection *selection;
    struct interner site_keys, blame_keys;
    VEC(struct site) sites;
    VEC(int64_t) blames;          // with thread 0, of a function on all threads
    VEC(struct reading) readings; // by stack
};

static struct reading read_stack(struct gathering *gathering, uint32_t stack)
{
    struct selection *selection = gathering->selection;
    struct reading *reading = vec_slot(&gathering->readings, stack);
    if (reading->is_read)
        return *reading;
    reading->is_read = true;
    reading->frame = frame_label(selection->profile, selection_user_frame(selection, stack), 1 << KEY_LINE);
    vec_each (frame, &selection->frames) {
        const struct profile_function *function = frame_function(selection->profile, frame);
        reading->has_user_code |= function->origin == ORIGIN_USER;
        if (function->kind == FRAME_PYTHON)
            reading->is_event_loop = text_ends_with(function->name, "_run_once") ||
                                     (reading->is_event_loop && strcmp(function->module, "selectors") == 0);
        reading->takes_from_queue |= text_ends_with(function->name, "get") &&
                                     (strcmp(function->module, "queue") == 0 ||
                                      strcmp(function->module, "multiprocessing.queues") == 0);
    }
    return *reading;
}

// An event loop with nothing to do, or a worker that waits for work.
static bool is_idle(const struct profile *profile, const struct wait_event *wait,
                    const struct reading *reading)
{
    const struct profile_thread *thread = &profile->threads.at[wait->event.thread];
    bool is_first_thread = thread->tid == profile->processes.at[thread->process].pid;
    if (wait->kind == WAIT_GIL || reading->is_event_loop)
        return wait->kind != WAIT_GIL;
    return !wait->event.context && !is_first_thread && (!reading->has_user_code || reading->takes_from_queue);
}

static int64_t add_blame(struct gathering *gathering, struct blame_key key, int64_t time_ns)
{
    return *vec_slot(&gathering->blames, intern(&gathering->blame_keys, &key, sizeof key, NULL)) += time_ns;
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct gathering *gathering = context;
    struct selection *selection = gathering->selection;
    const struct wait_event *wait = (const struct wait_event *)event;
    struct reading reading = read_stack(gathering, (uint32_t)event->stack);
    struct site_key key = {reading.frame, (uint32_t)wait->object, groups_of_event(&selection->groups, event),
                           selection->profile->threads.at[event->thread].process};
    uint32_t id = intern(&gathering->site_keys, &key, sizeof key, NULL);
    struct site *site = vec_slot(&gathering->sites, id - 1);
    site->key = key;
    site->kind = (enum wait_kind)wait->kind;
    site->wait_ns += event->value;
    site->idle_ns += is_idle(selection->profile, wait, &reading) ? event->value : 0;
    site->count += wait->count;
    site->unfinished += wait->unfinished != 0;
    site->max_ns = MAX(site->max_ns, wait->whole_ns);
    if (wait->releaser) {
        const char *function = read_stack(gathering, (uint32_t)wait->release_stack).frame.function;
        add_blame(gathering, (struct blame_key){function, id, 0}, event->value);
        add_blame(gathering, (struct blame_key){function, id, (uint32_t)wait->releaser}, event->value);
    }
}

// First the function, then its thread.
static void choose_releasers(struct gathering *gathering)
{
    for (int of_threads = 0; of_threads <= 1; of_threads++) {
        for (uint32_t id = 1; id < gathering->blames.count; id++) {
            const struct blame_key *key = interned_at(&gathering->blame_keys, id).bytes;
            struct site *site = vec_slot(&gathering->sites, key->site - 1);
            int64_t time_ns = gathering->blames.at[id];
            if (!of_threads && !key->thread && time_ns > site->function_ns) {
                site->function_ns = time_ns;
                site->released_by = key->function;
            } else if (of_threads && key->thread && key->function == site->released_by &&
                       time_ns > site->releaser_ns) {
                site->releaser_ns = time_ns;
                site->releaser = key->thread;
            }
        }
    }
}

static bool is_mostly_idle(const struct site *site)
{
    return site->idle_ns > site->wait_ns / 2;
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if (is_mostly_idle(a) != is_mostly_idle(b))
        return is_mostly_idle(a) ? 1 : -1;
    return a->wait_ns != b->wait_ns ? COMPARE(b->wait_ns, a->wait_ns) : COMPARE(a->key.object, b->key.object);
}

// An object without a name goes by the line that waits for it longest.
static const char *label_of(struct profile *profile, const struct site *site)
{
    const struct profile_object *object = &profile->objects.at[site->key.object];
    const struct frame_label *frame = &site->key.frame;
    if (*object->name || site->kind == WAIT_GIL || site->kind == WAIT_SLEEP || !*frame->file ||
        frame->line <= 0)
        return *object->name ? object->name : object->type;
    SCOPED(drop_memory)
    char *label = alloc_printf("%s at %s:%d", object->type, text_file_name(frame->file), frame->line);
    return intern_text(&profile->texts, label);
}

static void put_site(struct selection *selection, const struct site *site, const char *label,
                     struct table *out)
{
    const struct profile *profile = selection->profile;
    const struct profile_thread *releaser = &profile->threads.at[site->releaser];
    table_add_row(out, 0, 0);
    selection_put_group(selection, out, site->key.group);
    table_put_text(out, wait_kind_names[site->kind]);
    table_put_text(out, label);
    table_put_number(out, site->key.object);
    if (!(selection->query->group_by & 1U << KEY_PID))
        table_put_number(out, profile->processes.at[site->key.process].pid);
    table_put_label(out, &site->key.frame);
    table_put_number(out, site->wait_ns);
    table_put_number(out, site->count);
    table_put_number(out, site->max_ns);
    table_put_json(out, is_mostly_idle(site) ? "true" : "false");
    table_put_number(out, site->unfinished);
    if (site->releaser) {
        table_put_text(out, site->released_by);
        table_put_number(out, profile->processes.at[releaser->process].pid);
        table_put_number(out, releaser->tid);
    } else {
        for (int i = 0; i < 3; i++)
            table_put_absent(out);
    }
    table_put_text(out, releaser->name);
}

static void add_columns(const struct selection *selection, struct table *out)
{
    static const struct column last[] = {
        {"wait_s", COLUMN_SECONDS, false},         {"count", COLUMN_COUNT, false},
        {"max_s", COLUMN_SECONDS, false},          {"idle", COLUMN_TEXT, false},
        {"unfinished", COLUMN_COUNT, false},       {"released_by", COLUMN_TEXT, false},
        {"released_by_pid", COLUMN_NUMBER, false}, {"released_by_tid", COLUMN_NUMBER, false},
        {"releasing_thread", COLUMN_TEXT, true},
    };
    selection_add_group_columns(selection, out);
    table_add_column(out, "wait_kind", COLUMN_TEXT);
    table_add_column(out, "object", COLUMN_TEXT);
    table_add_column(out, "object_id", COLUMN_NUMBER);
    if (!(selection->query->group_by & 1U << KEY_PID))
        table_add_column(out, "pid", COLUMN_NUMBER);
    table_add_frame_columns(out);
    for (size_t i = 0; i < COUNT_OF(last); i++)
        vec_push(&out->columns, last[i]);
}

static void gathering_fini(struct gathering *gathering)
{
    interner_fini(&gathering->site_keys);
    interner_fini(&gathering->blame_keys);
    vec_fini(&gathering->sites);
    vec_fini(&gathering->blames);
    vec_fini(&gathering->readings);
}

bool view_waits(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by & FRAME_KEYS)
        return error_wrong_call(
            err,
            "waits has a row for each call site; try `plait report hotspots --metric wait --group-by KEY`");
    SCOPED(gathering_fini) struct gathering gathering = {.selection = selection};
    if (!selection_needs_waits(selection, err) ||
        !selection_scan(selection, WAIT_EVENTS, add_wait, &gathering, err))
        return false;
    choose_releasers(&gathering);
    vec_sort(&gathering.sites, compare_sites);
    add_columns(selection, out);
    SCOPED(drop_vec) text_vec labels = {0}; // by object
    vec_each (site, &gathering.sites) {
        const char **label = vec_slot(&labels, site->key.object), *own = label_of(selection->profile, site);
        *label = *label && site->kind == WAIT_LOCK ? *label : own;
        put_site(selection, site, *label, out);
    }
    return true;
}
