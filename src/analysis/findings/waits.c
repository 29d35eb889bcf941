// Reports what threads waited for: a hang, a contended lock, the GIL, I/O, or the workers of the main thread.
// Also lists the lines whose waits cost the most.
//
// These are findings: rows of the summary. A wait is idle if its thread had nothing to do, and costly if it
// probably slowed the program down. Its releaser is the thread that ended it, and `meanwhile` is the function
// that this thread was mostly in.
#include "analysis/findings/findings.h"
#include "analysis/measures/wait_sites.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { MOST_PLACES = 3, MOST_STUCK = 4 };

struct evidence {
    struct selection *selection;
    wait_site_vec sites;  // one for each line and object that it waited for
    wait_site_vec places; // the same, with the similar objects of a line joined
    struct table *out;
};

static const char *where(const struct evidence *evidence, const struct wait_site *site)
{
    return findings_function(evidence->selection, &site->key.frame);
}

static const char *how_often(const struct evidence *evidence, int64_t count)
{
    return findings_say(evidence->selection, "%s wait%s", units_format_count(count).text, text_plural(count));
}

static bool is_known(const struct frame_label *label)
{
    return label->function && *label->function && strcmp(label->function, MARKER_UNSAMPLED) != 0;
}

static bool add_gil_bound(const struct evidence *evidence, struct error *err)
{
    struct selection *selection = evidence->selection;
    SCOPED(drop_memory)
    int64_t *by_process = alloc_zeroed(selection->result->processes.count, sizeof *by_process);
    int64_t wait_ns = 0, most_ns = 0;
    vec_each (site, &evidence->sites) {
        if (site->kind == WAIT_GIL) {
            wait_ns += site->sums.wait_ns;
            by_process[site->key.process] += site->sums.wait_ns;
            most_ns = MAX(most_ns, by_process[site->key.process]);
        }
    }
    SCOPED(table_fini) struct table holders = {0};
    if (!findings_matter(selection, most_ns, 2))
        return true;
    if (!view_build(&gil_view, selection, &holders, err))
        return false;
    struct frame_label holder = holders.rows.count ? table_label(&holders, 0) : (struct frame_label){0};
    struct finding finding = {.section = "diagnoses", .code = "gil_bound"};
    finding.title = findings_say(selection, "GIL-bound: threads waited %s for the GIL",
                                 findings_time(selection, wait_ns));
    if (is_known(&holder)) {
        int64_t held_ns = table_number(&holders, 0, "blocked_others_s");
        finding.detail =
            findings_say(selection,
                         "%s held it through %s of that. Use processes for it, or "
                         "native code that releases the GIL.",
                         findings_function(selection, &holder), findings_time(selection, held_ns));
    }
    finding.next_command = findings_command(selection, "gil", NULL, NULL);
    findings_add(evidence->out, finding);
    return true;
}

// Whether threads waited here for a mutex that another thread held.
static bool is_contention(const struct wait_site *site)
{
    return site->is_exclusion && !site->is_idle && site->releaser;
}

static void add_contended_lock(const struct evidence *evidence)
{
    struct selection *selection = evidence->selection;
    SCOPED(drop_memory)
    struct wait_sums *locks = alloc_zeroed(selection->result->objects.count, sizeof *locks);
    const struct wait_site *worst = NULL;
    vec_each (site, &evidence->sites) {
        if (is_contention(site)) {
            locks[site->key.object].wait_ns += site->sums.wait_ns - site->sums.stuck_ns;
            locks[site->key.object].count += site->sums.count;
        }
    }
    vec_each (site, &evidence->sites)
        if (is_contention(site) &&
            (!worst || locks[site->key.object].wait_ns > locks[worst->key.object].wait_ns))
            worst = site;
    if (!worst || !findings_matter(selection, locks[worst->key.object].wait_ns, 4))
        return;
    const struct wait_sums *lock = &locks[worst->key.object];
    const char *meanwhile = "";
    if (is_known(&worst->meanwhile) && worst->meanwhile.function != worst->released_by.function)
        meanwhile =
            findings_say(selection, ", mostly while in %s", findings_function(selection, &worst->meanwhile));
    struct finding finding = {.section = "diagnoses", .code = "contended_lock"};
    finding.title = findings_say(selection, "Contended lock: threads waited %s for %s",
                                 findings_time(selection, lock->wait_ns), worst->object);
    finding.detail = findings_say(selection, "That was %s. %s held it%s.", how_often(evidence, lock->count),
                                  findings_function(selection, &worst->released_by), meanwhile);
    finding.next_command = findings_command(selection, "waits", NULL, NULL);
    findings_add(evidence->out, finding);
}

// `alone_ns` is time spent waiting for something outside the program, while no thread was running.
static void add_io_bound(const struct evidence *evidence)
{
    struct selection *selection = evidence->selection;
    const struct wait_site *worst = NULL;
    int64_t alone_ns = 0;
    vec_each (place, &evidence->places) {
        // A background thread that waits just once is only listening for something.
        bool only_listens = !place->has_main_thread && place->sums.count < 2;
        if (place->kind != WAIT_IO || only_listens)
            continue;
        alone_ns += place->sums.alone_ns;
        worst = !worst || place->sums.alone_ns > worst->sums.alone_ns ? place : worst;
    }
    if (!worst || !findings_matter(selection, alone_ns, 2))
        return;
    struct finding finding = {.section = "diagnoses", .code = "io_bound"};
    finding.title =
        findings_say(selection, "I/O-bound: threads waited %s for I/O while the CPUs had nothing to do",
                     findings_time(selection, alone_ns));
    finding.detail =
        findings_say(selection, "The most, %s, was for %s, in %s.",
                     findings_time(selection, worst->sums.alone_ns), worst->object, where(evidence, worst));
    finding.next_command = findings_command(selection, "waits", NULL, NULL);
    findings_add(evidence->out, finding);
}

// `starved_ns` is time in which a main thread waited for the results of other threads.
static void add_waits_for_workers(const struct evidence *evidence)
{
    struct selection *selection = evidence->selection;
    const struct wait_site *worst = NULL;
    int64_t starved_ns = 0;
    vec_each (place, &evidence->places) {
        starved_ns += place->sums.starved_ns;
        worst = !worst || place->sums.starved_ns > worst->sums.starved_ns ? place : worst;
    }
    if (!worst || !findings_matter(selection, starved_ns, 4))
        return;
    struct finding finding = {.section = "diagnoses", .code = "waits_for_workers"};
    finding.title = findings_say(selection, "The main thread waits for its workers: %s in all",
                                 findings_time(selection, starved_ns));
    if (is_known(&worst->meanwhile)) {
        finding.detail =
            findings_say(selection, "It waits in %s, while they are mostly in %s.", where(evidence, worst),
                         findings_function(selection, &worst->meanwhile));
        finding.next_command = findings_command_about(selection, worst->meanwhile.function);
    } else {
        finding.detail = findings_say(selection, "It waits in %s.", where(evidence, worst));
        finding.next_command = findings_command(selection, "waits", NULL, NULL);
    }
    findings_add(evidence->out, finding);
}

// Lists where the threads of a program that hung were waiting at its end.
static void add_stuck(const struct evidence *evidence)
{
    struct selection *selection = evidence->selection;
    SCOPED(drop_vec) buffer list = {0};
    int64_t threads = 0, listed = 0;
    vec_each (place, &evidence->places) {
        if (!findings_matter(selection, place->sums.stuck_ns, 10))
            continue;
        threads += place->sums.stuck_threads;
        if (listed++ < MOST_STUCK)
            buffer_printf(&list, "%s%s for %s", list.count ? "; " : "", where(evidence, place),
                          place->object);
    }
    if (!threads)
        return;
    struct finding finding = {.section = "diagnoses", .code = "still_waiting"};
    finding.title = findings_say(selection, "Still waiting at the end: %s thread%s",
                                 units_format_count(threads).text, text_plural(threads));
    finding.detail = findings_say(selection, "%s%s.", list.at, listed > MOST_STUCK ? "; and more" : "");
    finding.next_command = findings_command(selection, "stacks --metric wait", NULL, NULL);
    findings_add(evidence->out, finding);
}

static void add_place(const struct evidence *evidence, const struct wait_site *place)
{
    struct selection *selection = evidence->selection;
    const char *time = findings_time(selection, place->sums.wait_ns);
    const char *function = place->key.frame.function;
    const char *note = how_often(evidence, place->sums.count);
    if (is_known(&place->released_by))
        note = findings_say(selection, "%s, ended by %s", note, place->released_by.function);

    struct finding finding = {.section = "waits",
                              .value = place->sums.wait_ns,
                              .name = function,
                              .place = place->object,
                              .note = note};
    if (place->kind == WAIT_SLEEP)
        finding.title = findings_say(selection, "%s slept for %s", function, time);
    else
        finding.title = findings_say(selection, "%s waited %s for %s%s", function, time,
                                     place->kind == WAIT_GIL ? "the " : "", place->object);
    finding.detail = findings_say(selection, "That was %s.", note);
    finding.next_command = findings_command(selection, "waits", NULL, NULL);
    findings_add(evidence->out, finding);
}

static void evidence_fini(struct evidence *evidence)
{
    vec_fini(&evidence->sites);
    vec_fini(&evidence->places);
}

bool findings_add_waits(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(evidence_fini) struct evidence evidence = {.selection = selection, .out = out};
    if (!wait_sites_find(selection, &evidence.sites, err))
        return false;
    wait_sites_join(&evidence.sites, &evidence.places);
    add_stuck(&evidence);
    add_contended_lock(&evidence);
    if (!add_gil_bound(&evidence, err))
        return false;
    add_io_bound(&evidence);
    add_waits_for_workers(&evidence);
    int listed = 0;
    vec_each (place, &evidence.places)
        if (!place->is_idle && findings_matter(selection, place->sums.costly_ns, 10) &&
            listed++ < MOST_PLACES)
            add_place(&evidence, place);
    return true;
}
