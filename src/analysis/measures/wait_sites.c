// Blame is decided by votes. Each wait votes, with its time, for an answer to each of three questions about
// its site.
#include "analysis/measures/wait_sites.h"

#include "analysis/measures/releaser_lookups.h"
#include "analysis/measures/utilization.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"

// The releasing thread's stack is looked up at this many moments of a site's waits.
enum { LOOKUPS_FOR_A_SITE = 200, MOST_LOOKUPS = 200000 };
enum question { WHO_RELEASED, ON_WHICH_THREAD, WHAT_MEANWHILE };

// Has no padding.
struct vote_key {
    struct frame_label function;
    uint32_t site;
    thread_id thread;
    int64_t question;
};

struct search {
    struct selection *selection;
    wait_site_vec *sites;
    struct interner site_keys, vote_keys;
    VEC(int64_t) votes;             // by the id of their key
    VEC(struct frame_label) places; // by stack: the line that waits
    span_set with_spare_cpu, quiet; // the times at which a CPU was free, and those at which all were
    int64_t hung_at_ns;             // when the program was last seen stuck; or 0
    bool main_was_stuck;
    int64_t released_ns;     // of all waits whose releaser is known
    VEC(int64_t) covered_ns; // by site: how much of its time has been given lookups
    releaser_lookup_vec lookups;
};

static void search_fini(struct search *search)
{
    interner_fini(&search->site_keys);
    interner_fini(&search->vote_keys);
    vec_fini(&search->votes);
    vec_fini(&search->places);
    vec_fini(&search->with_spare_cpu);
    vec_fini(&search->quiet);
    vec_fini(&search->covered_ns);
    vec_fini(&search->lookups);
}

static uint32_t find_site(struct search *search, const struct wait_event *wait)
{
    struct selection *selection = search->selection;
    struct frame_label *place = vec_slot(&search->places, (size_t)wait->event.stack);
    if (!place->function)
        *place = frame_label(selection->result, selection_user_frame(selection, (uint32_t)wait->event.stack),
                             1 << KEY_LINE);
    struct wait_site_key key = {*place, (uint32_t)wait->object,
                                groups_of_event(&selection->groups, &wait->event),
                                selection->result->threads.at[wait->event.thread].process};
    uint32_t index = intern(&search->site_keys, &key, sizeof key, NULL) - 1;
    vec_slot(search->sites, index)->key = key;
    return index;
}

// The part of the event's value that falls into those times.
static int64_t part_within(const span_set *spans, const struct event *event)
{
    int64_t length_ns = MAX(event->duration_ns, 1);
    return part_of(event->value, spans_overlap_ns(spans, event->time_ns, event->time_ns + length_ns),
                   length_ns);
}

// Looks for a long wait of the main thread that lasted until the program was killed, or was interrupted just
// before it exited. The program then hung.
static void look_for_hang(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct search *search = context;
    const struct result *result = search->selection->result;
    const struct wait_event *wait = (const struct wait_event *)event;
    int64_t end_ns = event->time_ns + event->duration_ns, left_ns = result->elapsed_ns - end_ns;
    if (!wait->ending || wait->kind == WAIT_GIL || wait->kind == WAIT_SLEEP ||
        result->threads.at[event->thread].process != 1 || left_ns > MIN(event->duration_ns, 2 * SECOND))
        return;
    struct stack_facts facts = selection_stack_facts(search->selection, event->stack);
    if (!thread_is_main(result, &facts, event->thread) || wait_is_idle(result, &facts, wait))
        return;
    search->hung_at_ns = search->main_was_stuck ? MIN(search->hung_at_ns, end_ns) : end_ns;
    search->main_was_stuck = true;
}

static bool is_stuck(const struct search *search, const struct wait_event *wait)
{
    int64_t time_ns = search->hung_at_ns - 10 * MILLISECOND;
    return search->hung_at_ns && wait->kind != WAIT_GIL && wait->kind != WAIT_SLEEP &&
           wait->event.time_ns <= time_ns &&
           (wait->ending == WAIT_STILL_OPEN || wait->event.time_ns + wait->event.duration_ns > time_ns);
}

// A wait inside a range (one with a `context`) is costly as a whole, and any other while a CPU was free. A
// background thread's sleep is costly only while no thread ran, as it holds nothing up otherwise.
static int64_t costly_ns(const struct search *search, const struct wait_event *wait, bool is_main)
{
    if (wait->event.context)
        return wait->event.value;
    return part_within(wait->kind == WAIT_SLEEP && !is_main ? &search->quiet : &search->with_spare_cpu,
                       &wait->event);
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct search *search = context;
    const struct result *result = search->selection->result;
    const struct wait_event *wait = (const struct wait_event *)event;
    struct stack_facts facts = selection_stack_facts(search->selection, event->stack);
    uint32_t index = find_site(search, wait);
    struct wait_site *site = &search->sites->at[index];
    site->kind = (enum wait_kind)wait->kind;
    site->is_exclusion = wait_is_exclusion(result, &facts, wait);
    site->type = NULL;
    if (facts.uses_simple_queue)
        site->type = "SimpleQueue";
    else if (facts.takes_from_queue && wait->kind == WAIT_IO)
        site->type = "multiprocessing.Queue";
    site->max_ns = MAX(site->max_ns, wait->whole_ns);
    site->sums.wait_ns += event->value;
    site->sums.count += wait->count;
    site->sums.unfinished += wait->ending == WAIT_STILL_OPEN;
    search->released_ns += wait->releaser ? event->value : 0;
    site->may_be_exclusion = wait_may_be_exclusion(result, wait);
    site->sums.estimated += wait_is_estimated(wait);
    site->first_ns = site->last_ns ? MIN(site->first_ns, event->time_ns) : event->time_ns;
    site->last_ns = MAX(site->last_ns, event->time_ns + event->duration_ns);
    bool is_idle = wait_is_idle(result, &facts, wait);
    bool is_main = thread_is_main(result, &facts, event->thread);
    // Workers that wait for each other look idle, until the main thread is stuck as well.
    if (is_stuck(search, wait) &&
        (!is_idle || (search->main_was_stuck && facts.has_work && wait->kind == WAIT_LOCK))) {
        site->sums.stuck_ns += event->value;
        site->sums.stuck_threads++;
    }
    if (is_idle) {
        site->idle_ns += event->value;
        return;
    }
    // Older processes have lower ids. One that waits for an older one is itself a worker, and so is not
    // starved.
    bool is_starved = is_main && wait->kind != WAIT_GIL && !site->is_exclusion &&
                      !wait_is_join(result, wait) && wait->releaser &&
                      result->threads.at[wait->releaser].process >= result->threads.at[event->thread].process;
    site->has_main_thread |= is_main;
    site->sums.starved_ns += is_starved ? event->value : 0;
    site->sums.costly_ns += is_starved ? event->value : costly_ns(search, wait, is_main);
    site->sums.alone_ns += wait->releaser || wait->ending ? 0 : part_within(&search->quiet, event);
}

static void vote(struct search *search, struct vote_key key, int64_t weight_ns)
{
    *vec_slot(&search->votes, intern(&search->vote_keys, &key, sizeof key, NULL)) += weight_ns;
}

static void blame(struct search *search, uint32_t site, const struct stack_facts *facts, thread_id thread,
                  int64_t weight_ns)
{
    struct frame_label function = frame_label(search->selection->result, &facts->work, 0);
    vote(search, (struct vote_key){function, site, 0, WHO_RELEASED}, weight_ns);
    vote(search, (struct vote_key){function, site, (uint32_t)thread, ON_WHICH_THREAD}, weight_ns);
}

// Adds lookups of what the releaser was doing during this wait. They are spaced evenly over all the site's
// waits.
static void add_lookups(struct search *search, uint32_t site, const struct wait_event *wait,
                        bool decides_blame)
{
    const struct event *event = &wait->event;
    int64_t whole_ns = search->sites->at[site].sums.wait_ns;
    int64_t *covered_ns = vec_slot(&search->covered_ns, site);
    int64_t step_ns =
        MAX(MAX(whole_ns / LOOKUPS_FOR_A_SITE, search->released_ns / MOST_LOOKUPS), MILLISECOND);
    step_ns = MAX(MIN(step_ns, whole_ns), 1);
    int64_t first_ns = (step_ns + step_ns / 2 - *covered_ns % step_ns) % step_ns;
    for (int64_t at_ns = first_ns; wait->kind != WAIT_GIL && at_ns < event->value; at_ns += step_ns)
        vec_push(&search->lookups,
                 {.time_ns = event->time_ns + part_of(event->duration_ns, at_ns, event->value),
                  .thread = (thread_id)wait->releaser,
                  .waiter = (thread_id)event->thread,
                  .site = site,
                  .weight_ns = step_ns,
                  .decides_blame = decides_blame});
    *covered_ns += event->value;
}

// Blames the function that ended the wait. If no user code is in the release's stack, the lookups decide
// instead, and this vote is only a fallback.
static void add_release(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct search *search = context;
    const struct wait_event *wait = (const struct wait_event *)event;
    if (!wait->releaser || !event->value)
        return;
    uint32_t site = find_site(search, wait);
    struct stack_facts release = selection_stack_facts(search->selection, wait->release_stack);
    bool is_fallback = !release.has_user_code && wait->kind != WAIT_GIL;
    blame(search, site, &release, wait->releaser, is_fallback ? 1 + event->value / 4 : event->value);
    add_lookups(search, site, wait, !release.has_user_code);
}

static void count_lookups(struct search *search)
{
    vec_each (lookup, &search->lookups) {
        struct stack_facts facts = selection_stack_facts(search->selection, lookup->stack);
        if (!facts.work.function)
            continue;
        struct frame_label function = frame_label(search->selection->result, &facts.work, 0);
        vote(search, (struct vote_key){function, lookup->site, 0, WHAT_MEANWHILE}, lookup->weight_ns);
        if (lookup->decides_blame && facts.has_work)
            blame(search, lookup->site, &facts, lookup->thread, lookup->weight_ns);
    }
}

// Gives each site the answer with the most votes. A library's function is blamed only if no function of the
// user's has a fair part of the time. WHO_RELEASED must be counted before ON_WHICH_THREAD.
static void count_votes(struct search *search, enum question question)
{
    enum { LIBRARY_DISCOUNT = 20 };
    SCOPED(drop_memory) int64_t *most_ns = alloc_zeroed(search->sites->count + 1, sizeof *most_ns);
    for (uint32_t id = 1; id < search->votes.count; id++) {
        const struct vote_key *key = interned_at(&search->vote_keys, id).bytes;
        struct wait_site *site = vec_slot(search->sites, key->site);
        if (key->question != question)
            continue;
        if (question == ON_WHICH_THREAD &&
            memcmp(&key->function, &site->released_by, sizeof key->function) != 0)
            continue;
        int64_t weight_ns = search->votes.at[id];
        if (question == WHO_RELEASED && !*key->function.function)
            weight_ns = 1;
        else if (question == WHO_RELEASED && key->function.origin != ORIGIN_USER)
            weight_ns = 1 + weight_ns / LIBRARY_DISCOUNT;
        if (weight_ns <= most_ns[key->site])
            continue;
        most_ns[key->site] = weight_ns;
        if (question == WHO_RELEASED)
            site->released_by = key->function;
        else if (question == ON_WHICH_THREAD)
            site->releaser = key->thread;
        else
            site->meanwhile = key->function;
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct wait_site *a = left, *b = right;
    if (a->is_idle != b->is_idle)
        return a->is_idle ? 1 : -1;
    if (!a->is_idle && a->sums.costly_ns != b->sums.costly_ns)
        return COMPARE(b->sums.costly_ns, a->sums.costly_ns);
    return a->sums.wait_ns != b->sums.wait_ns ? COMPARE(b->sums.wait_ns, a->sums.wait_ns)
                                              : COMPARE(a->key.object, b->key.object);
}

// An object without a name is called after a line that waits for it, as in "Lock at app.py:12".
static const char *label_of(struct result *result, const struct wait_site *site)
{
    const struct result_object *object = &result->objects.at[site->key.object];
    const struct frame_label *frame = &site->key.frame;
    if (*object->name || site->kind == WAIT_GIL || site->kind == WAIT_SLEEP || !*frame->file ||
        frame->line <= 0)
        return *object->name ? object->name : object->type;
    SCOPED(drop_memory)
    char *label = alloc_printf("%s at %s:%d", site->type ? site->type : object->type,
                               text_file_name(frame->file), frame->line);
    return intern_text(&result->texts, label);
}

// A lock gets the same name at all its sites, if their times overlap. At another time, its address may have
// been that of another lock.
static void label_sites(struct result *result, wait_site_vec *sites)
{
    SCOPED(drop_vec) VEC(const struct wait_site *) firsts = {0}; // by object
    vec_each (site, sites) {
        const struct wait_site **first = vec_slot(&firsts, site->key.object);
        bool is_same = *first && site->kind == WAIT_LOCK && site->first_ns <= (*first)->last_ns &&
                       (*first)->first_ns <= site->last_ns;
        site->object = is_same ? (*first)->object : label_of(result, site);
        *first = *first ? *first : site;
    }
}

bool wait_sites_find(struct selection *selection, wait_site_vec *out, struct error *err)
{
    SCOPED(search_fini) struct search search = {.selection = selection, .sites = out};
    SCOPED(utilization_fini) struct utilization use = {0};
    if (!selection_needs_waits(selection, err) || !utilization_of_all(selection, &use, err))
        return false;
    utilization_find_below(&use, (double)use.cpus - 0.5, &search.with_spare_cpu);
    utilization_find_below(&use, 0.5, &search.quiet);
    search.hung_at_ns = selection->result->exit_code == RESULT_ABSENT ? selection->result->elapsed_ns : 0;
    if (!selection_scan_whole(selection, WAIT_EVENTS, look_for_hang, &search, err) ||
        !selection_scan(selection, WAIT_EVENTS, add_wait, &search, err) ||
        !selection_scan(selection, WAIT_EVENTS, add_release, &search, err) ||
        !releaser_lookups_resolve(selection, &search.lookups, err))
        return false;
    count_lookups(&search);
    for (enum question question = WHO_RELEASED; question <= WHAT_MEANWHILE; question++)
        count_votes(&search, question);
    vec_each (site, out) {
        site->is_idle = site->idle_ns > site->sums.wait_ns / 2;
        site->is_exclusion |=
            site->may_be_exclusion && site->released_by.function == site->key.frame.function;
    }
    vec_sort(out, compare_sites);
    label_sites(selection->result, out);
    return true;
}

// The sites vote, with their times, for the releaser and the functions of the joined site that they are part
// of.
static void choose_for_joined(struct search *places, const wait_site_vec *sites, const id_vec *joined_index)
{
    for (size_t i = 0; i < joined_index->count; i++) {
        const struct wait_site *site = &sites->at[i];
        uint32_t place = joined_index->at[i];
        if (site->releaser) {
            vote(places, (struct vote_key){site->released_by, place, 0, WHO_RELEASED}, site->sums.wait_ns);
            vote(places, (struct vote_key){site->released_by, place, site->releaser, ON_WHICH_THREAD},
                 site->sums.wait_ns);
        }
        if (site->meanwhile.function)
            vote(places, (struct vote_key){site->meanwhile, place, 0, WHAT_MEANWHILE}, site->sums.wait_ns);
    }
    for (enum question question = WHO_RELEASED; question <= WHAT_MEANWHILE; question++)
        count_votes(places, question);
}

static bool is_file(const struct wait_site *site)
{
    return site->kind == WAIT_IO && *site->object == '/';
}

void wait_sites_join(const wait_site_vec *sites, wait_site_vec *out)
{
    SCOPED(interner_fini) struct interner keys = {0};
    SCOPED(idmap_fini) struct idmap objects = {0};
    SCOPED(drop_vec) id_vec joined_index = {0};
    vec_each (site, sites) {
        const struct {
            struct frame_label frame;
            const char *object;
            group_id group;
            uint32_t is_idle;
        } key = {site->key.frame, is_file(site) ? NULL : site->object, site->key.group, site->is_idle};
        bool added;
        uint32_t id = intern(&keys, &key, sizeof key, &added);
        struct wait_site *place = vec_slot(out, id - 1);
        vec_push(&joined_index, id - 1);
        if (added) {
            *place = *site;
            place->sums = (struct wait_sums){0};
            place->key.object = 0;
        }
        uint64_t object_key = (uint64_t)id << 32 | site->key.object;
        if ((site->kind == WAIT_LOCK || is_file(site)) && !idmap_get(&objects, object_key))
            place->key.object++;
        idmap_put(&objects, object_key, 1);
        place->max_ns = MAX(place->max_ns, site->max_ns);
        struct wait_sums *sums = &place->sums;
        sums->wait_ns += site->sums.wait_ns;
        sums->count += site->sums.count;
        sums->unfinished += site->sums.unfinished;
        sums->costly_ns += site->sums.costly_ns;
        sums->starved_ns += site->sums.starved_ns;
        sums->alone_ns += site->sums.alone_ns;
        sums->stuck_ns += site->sums.stuck_ns;
        sums->stuck_threads += site->sums.stuck_threads;
        sums->estimated += site->sums.estimated;
        place->has_main_thread |= site->has_main_thread;
    }
    SCOPED(search_fini) struct search places = {.sites = out};
    choose_for_joined(&places, sites, &joined_index);
    vec_sort(out, compare_sites);
}
