// `plait report tasks`: the time for which tasks, such as asyncio's, were suspended, by the task and the line
// that awaits. A task either awaits something, or is ready and waits for its event loop. The second kind of
// wait is released by the task that held the loop, and `meanwhile` is the function that this one was mostly
// in.
#include "analysis/engine/tally.h"
#include "analysis/measures/releaser_lookups.h"
#include "analysis/views/views.h"

// With --group-by task, the group's columns already have the task.
static bool needs_task(const struct selection *selection)
{
    return !(selection->query->group_by & 1U << KEY_TASK);
}

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    {.name = "task", .heading = "task", .type = COLUMN_TEXT, .applies = needs_task},
    {.name = "wait_kind", .heading = "kind", .type = COLUMN_TEXT},
    FRAME_COLUMNS,
    {.name = "wait_s", .heading = "suspended", .type = COLUMN_SECONDS},
    {.name = "samples", .heading = "samples", .type = COLUMN_COUNT},
    {.name = "idle", .type = COLUMN_TEXT},
    {.name = "estimated", .type = COLUMN_TEXT},
    {.name = "released_by", .heading = "loop held by", .type = COLUMN_TEXT},
    {.name = "meanwhile", .heading = "in", .type = COLUMN_TEXT},
    {.name = "weight", .type = COLUMN_SECONDS, .internal = true},
};

enum { MOST_LOOKUPS = 1 << 17 };

// Has no padding.
struct site_key {
    struct frame_label line;
    const char *task; // may be NULL
    group_id group;
    uint16_t kind, is_idle;
};

// The function that has had the most time so far.
struct leader {
    const char *function; // NULL if there is none
    int64_t time_ns;
};

struct site {
    struct site_key key;
    int64_t wait_ns, samples;
    struct leader released_by, meanwhile;
};

struct summing {
    struct selection *selection;
    struct interner keys;
    VEC(struct site) sites;
    // What held the loop is looked up for one in `stride` of the waits for it, of which `loop_waits` have
    // passed.
    releaser_lookup_vec lookups;
    uint64_t loop_waits, stride;
};

static void summing_fini(struct summing *summing)
{
    interner_fini(&summing->keys);
    vec_fini(&summing->sites);
    vec_fini(&summing->lookups);
}

// Keeps the lookups evenly spread and bounded in number, by dropping every second one when they are too many.
static void add_lookup(struct summing *summing, const struct event *event, uint32_t site)
{
    releaser_lookup_vec *lookups = &summing->lookups;
    if (summing->loop_waits++ % summing->stride)
        return;
    vec_push(lookups, {.time_ns = event->time_ns,
                       .thread = (thread_id)event->thread,
                       .waiter = (thread_id)event->thread,
                       .site = site,
                       .weight_ns = event->value});
    if (lookups->count < MOST_LOOKUPS)
        return;
    lookups->count /= 2;
    for (size_t i = 0; i < lookups->count; i++)
        lookups->at[i] = lookups->at[2 * i];
    summing->stride *= 2;
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct summing *summing = context;
    struct selection *selection = summing->selection;
    const struct result *result = selection->result;
    const struct task_wait_event *wait = (const struct task_wait_event *)event;
    struct stack_facts facts = selection_stack_facts(selection, (stack_id)event->stack);
    struct site_key key = {.line = frame_label(result, &facts.work, 1U << KEY_LINE),
                           .task = stack_facts_task_name(result, &facts),
                           .group = groups_of_event(&selection->groups, event),
                           .kind = (uint16_t)wait->kind,
                           .is_idle = task_wait_is_idle(result, &facts, wait)};
    uint32_t index = intern(&summing->keys, &key, sizeof key, NULL) - 1;
    struct site *site = vec_slot(&summing->sites, index);
    site->key = key;
    site->wait_ns += event->value;
    site->samples += wait->samples;
    if (wait->kind == TASK_WAIT_LOOP)
        add_lookup(summing, event, index);
}

// Adds a lookup's time to that of the frame's function at the lookup's site.
static void vote(const struct result *result, struct tally *votes, const struct releaser_lookup *lookup,
                 const struct result_frame *frame, struct leader *leader)
{
    struct tally_key key = {.label = frame_label(result, frame, 0), .place = lookup->site};
    struct tally_entry *entry = tally_find(votes, &key);
    entry->self += lookup->weight_ns;
    if (entry->self > leader->time_ns)
        *leader = (struct leader){key.label.function, entry->self};
}

static void find_holders(struct summing *summing)
{
    const struct result *result = summing->selection->result;
    SCOPED(tally_fini) struct tally tasks = {0}, functions = {0};
    vec_each (lookup, &summing->lookups) {
        struct stack_facts facts = selection_stack_facts(summing->selection, lookup->stack);
        if (!facts.task.function)
            continue;
        struct site *site = vec_slot(&summing->sites, lookup->site);
        vote(result, &tasks, lookup, &facts.task, &site->released_by);
        vote(result, &functions, lookup, &facts.work, &site->meanwhile);
    }
}

static void put_name(struct table *out, const char *name)
{
    if (name)
        table_put_text(out, name);
    else
        table_put_absent(out);
}

static void put_site(struct selection *selection, const struct site *site, struct table *out)
{
    table_add_row(out, 0, 0);
    selection_put_group(selection, out, site->key.group);
    if (needs_task(selection))
        put_name(out, site->key.task);
    table_put_text(out, task_wait_kind_names[site->key.kind]);
    table_put_label(out, &site->key.line);
    table_put_number(out, site->wait_ns);
    table_put_number(out, site->samples);
    table_put_json(out, site->key.is_idle ? "true" : "false");
    table_put_json(out, "true");
    put_name(out, site->released_by.function);
    put_name(out, site->meanwhile.function);
    table_put_number(out, site->key.is_idle ? 0 : site->wait_ns);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by & FRAME_KEYS)
        return error_wrong_call(
            err,
            "tasks has a row for each line; try `plait report hotspots --metric wait --group-by task,KEY`");
    SCOPED(summing_fini) struct summing summing = {.selection = selection, .stride = 1};
    if (!selection_needs_waits(selection, err) ||
        !selection_scan(selection, TASK_WAIT_EVENTS, add_wait, &summing, err) ||
        !releaser_lookups_resolve(selection, &summing.lookups, err))
        return false;
    find_holders(&summing);
    vec_each (site, &summing.sites)
        put_site(selection, site, out);
    table_rank(out, "wait_s");
    table_rank(out, "weight");
    return true;
}

static void mark_as_estimate(struct shown_cell *cell)
{
    shown_cell_set(cell, "~%s", buffer_text(&cell->text));
    if (shown_cell_is_true(cell, "idle"))
        cell->style = STYLE_FAINT;
}

static void describe_kind(struct shown_cell *cell)
{
    if (shown_cell_is_true(cell, "idle"))
        shown_cell_set(cell, "idle");
}

static void add_meanwhile(struct shown_cell *cell)
{
    if (cell->text.count && strcmp(buffer_text(&cell->text), shown_cell_text(cell, "meanwhile")) != 0)
        buffer_printf(&cell->text, ", in %s", shown_cell_text(cell, "meanwhile"));
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct shown_column shown[] = {
        {.name = "wait_s", .style = STYLE_STRONG, .adjust = mark_as_estimate},
        {.name = "wait_kind", .style = STYLE_MARKER, .fit = FIT_LEFT, .adjust = describe_kind},
        {.name = needs_task(rows->selection) ? "task" : "group", .heading = "task"},
        {.as = AS_FUNCTION, .heading = "in"},
        {.as = AS_PLACE},
        {.name = "released_by", .adjust = add_meanwhile},
        {.name = "group", .is_hidden = !needs_task(rows->selection)},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "row",
};

const struct view tasks_view = {
    .name = "tasks",
    .summary = "where asyncio's and other tasks were suspended, and who held their loop",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .if_empty = "no task was found suspended",
};
