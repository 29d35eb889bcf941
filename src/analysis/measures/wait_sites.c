#include "analysis/measures/wait_sites.h"

#include "analysis/measures/releaser_lookups.h"
#include "analysis/measures/utilization.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum { LOOKUPS_FOR_A_SITE = 200, MOST_LOOKUPS = 200000 };
enum question { WHO_RELEASED, ON_WHICH_THREAD, WHAT_MEANWHILE };

// Has no padding.
struct vote_key {
    struct frame_label function;
    uint32_t site;
    thread_id thread;
    int64_t question;
};

struct gathering {
    struct selection *selection;
    wait_site_vec *sites;
    struct interner site_keys, vote_keys;
    VEC(int64_t) votes;
    VEC(struct frame_label) places; // by stack
    span_set with_spare_cpu, quiet;
    int64_t hung_at_ns; // when the program was last seen stuck; or 0
    bool main_was_stuck;
    int64_t released_ns;
    VEC(int64_t) covered_ns; // by site
    releaser_lookup_vec lookups;
};

static void gathering_fini(struct gathering *gathering)
{
    interner_fini(&gathering->site_keys);
    interner_fini(&gathering->vote_keys);
    vec_fini(&gathering->votes);
    vec_fini(&gathering->places);
    vec_fini(&gathering->with_spare_cpu);
    vec_fini(&gathering->quiet);
    vec_fini(&gathering->covered_ns);
    vec_fini(&gathering->lookups);
}

static uint32_t find_site(struct gathering *gathering, const struct wait_event *wait)
{
    struct selection *selection = gathering->selection;
    struct frame_label *place = vec_slot(&gathering->places, (size_t)wait->event.stack);
    if (!place->function)
        *place = frame_label(selection->result, selection_user_frame(selection, (uint32_t)wait->event.stack),
                             1 << KEY_LINE);
    struct wait_site_key key = {*place, (uint32_t)wait->object,
                                groups_of_event(&selection->groups, &wait->event),
                                selection->result->threads.at[wait->event.thread].process};
    uint32_t index = intern(&gathering->site_keys, &key, sizeof key, NULL) - 1;
    vec_slot(gathering->sites, index)->key = key;
    return index;
}

static int64_t part_within(const span_set *spans, const struct event *event)
{
    int64_t length_ns = MAX(event->duration_ns, 1);
    return part_of(event->value, spans_overlap_ns(spans, event->time_ns, event->time_ns + length_ns),
                   length_ns);
}

// A main thread that was stuck has been killed, or has been interrupted and then exited.
static void look_for_hang(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct gathering *gathering = context;
    const struct result *result = gathering->selection->result;
    const struct wait_event *wait = (const struct wait_event *)event;
    int64_t end_ns = event->time_ns + event->duration_ns, left_ns = result->elapsed_ns - end_ns;
    if (!wait->ending || wait->kind == WAIT_GIL || wait->kind == WAIT_SLEEP ||
        result->threads.at[event->thread].process != 1 || left_ns > MIN(event->duration_ns, 2 * SECOND))
        return;
    struct stack_facts facts = selection_stack_facts(gathering->selection, event->stack);
    if (!thread_is_main(result, &facts, event->thread) || wait_is_idle(result, &facts, wait))
        return;
    gathering->hung_at_ns = gathering->main_was_stuck ? MIN(gathering->hung_at_ns, end_ns) : end_ns;
    gathering->main_was_stuck = true;
}

static bool is_stuck(const struct gathering *gathering, const struct wait_event *wait)
{
    int64_t time_ns = gathering->hung_at_ns - 10 * MILLISECOND;
    return gathering->hung_at_ns && wait->kind != WAIT_GIL && wait->kind != WAIT_SLEEP &&
           wait->event.time_ns <= time_ns &&
           (wait->ending == WAIT_STILL_OPEN || wait->event.time_ns + wait->event.duration_ns > time_ns);
}

// A thread that sleeps in the background holds nothing up while others work.
static int64_t costly_ns(const struct gathering *gathering, const struct wait_event *wait, bool is_main)
{
    if (wait->event.context)
        return wait->event.value;
    return part_within(wait->kind == WAIT_SLEEP && !is_main ? &gathering->quiet : &gathering->with_spare_cpu,
                       &wait->event);
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct gathering *gathering = context;
    const struct result *result = gathering->selection->result;
    const struct wait_event *wait = (const struct wait_event *)event;
    struct stack_facts facts = selection_stack_facts(gathering->selection, event->stack);
    uint32_t index = find_site(gathering, wait);
    struct wait_site *site = &gathering->sites->at[index];
    site->kind = (enum wait_kind)wait->kind;
    site->is_exclusion = wait_is_exclusion(result, &facts, wait);
    site->type = facts.uses_simple_queue                           ? "SimpleQueue"
                 : facts.takes_from_queue && wait->kind == WAIT_IO ? "multiprocessing.Queue"
                                                                   : NULL;
    site->max_ns = MAX(site->max_ns, wait->whole_ns);
    site->sums.wait_ns += event->value;
    site->sums.count += wait->count;
    site->sums.unfinished += wait->ending == WAIT_STILL_OPEN;
    gathering->released_ns += wait->releaser ? event->value : 0;
    site->may_be_exclusion = wait_may_be_exclusion(result, wait);
    site->sums.estimated += wait_is_estimated(wait);
    site->first_ns = site->last_ns ? MIN(site->first_ns, event->time_ns) : event->time_ns;
    site->last_ns = MAX(site->last_ns, event->time_ns + event->duration_ns);
    bool is_idle = wait_is_idle(result, &facts, wait),
         is_main = thread_is_main(result, &facts, event->thread);
    // Workers that wait for each other look idle, until the main thread is stuck as well.
    if (is_stuck(gathering, wait) &&
        (!is_idle || (gathering->main_was_stuck && facts.has_work && wait->kind == WAIT_LOCK))) {
        site->sums.stuck_ns += event->value;
        site->sums.stuck_threads++;
    }
    if (is_idle) {
        site->idle_ns += event->value;
        return;
    }
    // Ids go by age, and a process that waits for an older one is itself the worker.
    bool is_starved = is_main && wait->kind != WAIT_GIL && !site->is_exclusion &&
                      !wait_is_join(result, wait) && wait->releaser &&
                      result->threads.at[wait->releaser].process >= result->threads.at[event->thread].process;
    site->is_mains |= is_main;
    site->sums.starved_ns += is_starved ? event->value : 0;
    site->sums.costly_ns += is_starved ? event->value : costly_ns(gathering, wait, is_main);
    site->sums.alone_ns += wait->releaser || wait->ending ? 0 : part_within(&gathering->quiet, event);
}

static void vote(struct gathering *gathering, struct vote_key key, int64_t weight_ns)
{
    *vec_slot(&gathering->votes, intern(&gathering->vote_keys, &key, sizeof key, NULL)) += weight_ns;
}

static void blame(struct gathering *gathering, uint32_t site, const struct stack_facts *facts,
                  thread_id thread, int64_t weight_ns)
{
    struct frame_label function = frame_label(gathering->selection->result, &facts->work, 0);
    vote(gathering, (struct vote_key){function, site, 0, WHO_RELEASED}, weight_ns);
    vote(gathering, (struct vote_key){function, site, (uint32_t)thread, ON_WHICH_THREAD}, weight_ns);
}

// Lookups lie evenly over a site's time. They decide where the release itself has no user code.
static void add_release(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct gathering *gathering = context;
    const struct wait_event *wait = (const struct wait_event *)event;
    if (!wait->releaser || !event->value)
        return;
    uint32_t site = find_site(gathering, wait);
    struct stack_facts release = selection_stack_facts(gathering->selection, wait->release_stack);
    bool is_looked_up = !release.has_user_code && wait->kind != WAIT_GIL; // then this vote is only a fallback
    blame(gathering, site, &release, wait->releaser, is_looked_up ? 1 + event->value / 4 : event->value);
    int64_t whole_ns = gathering->sites->at[site].sums.wait_ns;
    int64_t *covered_ns = vec_slot(&gathering->covered_ns, site);
    int64_t step_ns =
        MAX(MAX(whole_ns / LOOKUPS_FOR_A_SITE, gathering->released_ns / MOST_LOOKUPS), MILLISECOND);
    step_ns = MAX(MIN(step_ns, whole_ns), 1);
    for (int64_t at_ns = (step_ns + step_ns / 2 - *covered_ns % step_ns) % step_ns;
         wait->kind != WAIT_GIL && at_ns < event->value; at_ns += step_ns)
        vec_push(&gathering->lookups,
                 {.time_ns = event->time_ns + part_of(event->duration_ns, at_ns, event->value),
                  .thread = (uint32_t)wait->releaser,
                  .waiter = (thread_id)event->thread,
                  .site = site,
                  .weight_ns = step_ns,
                  .decides_blame = !release.has_user_code});
    *covered_ns += event->value;
}

static void count_lookups(struct gathering *gathering)
{
    vec_each (lookup, &gathering->lookups) {
        struct stack_facts facts = selection_stack_facts(gathering->selection, lookup->stack);
        if (!facts.work.function)
            continue;
        struct frame_label function = frame_label(gathering->selection->result, &facts.work, 0);
        vote(gathering, (struct vote_key){function, lookup->site, 0, WHAT_MEANWHILE}, lookup->weight_ns);
        if (lookup->decides_blame && facts.has_work)
            blame(gathering, lookup->site, &facts, lookup->thread, lookup->weight_ns);
    }
}

// A library's function is blamed only if no function of the user's has a fair part of the time.
static void count_votes(struct gathering *gathering, enum question question)
{
    enum { LIBRARY_DISCOUNT = 20 };
    SCOPED(drop_memory) int64_t *most_ns = alloc_zeroed(gathering->sites->count + 1, sizeof *most_ns);
    for (uint32_t id = 1; id < gathering->votes.count; id++) {
        const struct vote_key *key = interned_at(&gathering->vote_keys, id).bytes;
        struct wait_site *site = vec_slot(gathering->sites, key->site);
        int64_t weight_ns = question != WHO_RELEASED || key->function.origin == ORIGIN_USER
                                ? gathering->votes.at[id]
                                : 1 + gathering->votes.at[id] / LIBRARY_DISCOUNT;
        weight_ns = question == WHO_RELEASED && !*key->function.function ? 1 : weight_ns;
        if (key->question != question || weight_ns <= most_ns[key->site] ||
            (question == ON_WHICH_THREAD &&
             memcmp(&key->function, &site->released_by, sizeof key->function) != 0))
            continue;
        most_ns[key->site] = weight_ns;
        if (question == ON_WHICH_THREAD)
            site->releaser = key->thread;
        else
            *(question == WHO_RELEASED ? &site->released_by : &site->meanwhile) = key->function;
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

// An object without a name goes by a line that waits for it.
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

// A lock has one label at all its sites. But its address may have been another's at another time.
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
    SCOPED(gathering_fini) struct gathering gathering = {.selection = selection, .sites = out};
    SCOPED(utilization_fini) struct utilization use = {0};
    if (!selection_needs_waits(selection, err) || !utilization_of_all(selection, &use, err))
        return false;
    utilization_find_below(&use, (double)use.cpus - 0.5, &gathering.with_spare_cpu);
    utilization_find_below(&use, 0.5, &gathering.quiet);
    gathering.hung_at_ns = selection->result->exit_code == RESULT_ABSENT ? selection->result->elapsed_ns : 0;
    if (!selection_scan_whole(selection, WAIT_EVENTS, look_for_hang, &gathering, err) ||
        !selection_scan(selection, WAIT_EVENTS, add_wait, &gathering, err) ||
        !selection_scan(selection, WAIT_EVENTS, add_release, &gathering, err) ||
        !releaser_lookups_resolve(selection, &gathering.lookups, err))
        return false;
    count_lookups(&gathering);
    for (enum question question = WHO_RELEASED; question <= WHAT_MEANWHILE; question++)
        count_votes(&gathering, question);
    vec_each (site, out) {
        site->is_idle = site->idle_ns > site->sums.wait_ns / 2;
        site->is_exclusion |=
            site->may_be_exclusion && site->released_by.function == site->key.frame.function;
    }
    vec_sort(out, compare_sites);
    label_sites(selection->result, out);
    return true;
}

// A place's two functions are those that most of its sites' time has.
static void choose_for_places(struct gathering *places, const wait_site_vec *sites, const id_vec *place_of)
{
    for (size_t i = 0; i < place_of->count; i++) {
        const struct wait_site *site = &sites->at[i];
        uint32_t place = place_of->at[i];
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
    SCOPED(drop_vec) id_vec place_of = {0};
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
        vec_push(&place_of, id - 1);
        if (added) {
            *place = *site;
            place->sums = (struct wait_sums){0};
            place->key.object = 0;
        }
        place->key.object += (site->kind == WAIT_LOCK || is_file(site)) &&
                             !idmap_get(&objects, (uint64_t)id << 32 | site->key.object);
        idmap_put(&objects, (uint64_t)id << 32 | site->key.object, 1);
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
        place->is_mains |= site->is_mains;
    }
    SCOPED(gathering_fini) struct gathering places = {.sites = out};
    choose_for_places(&places, sites, &place_of);
    vec_sort(out, compare_sites);
}
