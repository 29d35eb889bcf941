#include "record/ranges/open_ranges.h"

#include <string.h>

#include "common/base/cleanup.h"
#include "record/ranges/child_ranges.h"
#include "store/file/columns.h"

enum { LONGEST_SEARCH = 1024 };

#define NO_PARENT UINT32_MAX // its time is nested in no range, not even in the pushed one below it

static struct started_range *started_at(const struct open_ranges *ranges, uint32_t position)
{
    return position ? &ranges->started.at[position - 1] : NULL;
}

static struct started_range *find(const struct open_ranges *ranges, uint64_t id)
{
    return started_at(ranges, idmap_get(&ranges->by_id, id));
}

static uint32_t position_of(const struct open_ranges *ranges, const struct started_range *started)
{
    return (uint32_t)(started - ranges->started.at) + 1;
}

// The key of a task's list is the address of its contextvars.Context, which is even. So that of a thread's is
// odd.
static uint64_t list_of_thread(thread_id thread)
{
    return (uint64_t)thread << 1 | 1;
}

static struct started_range *newest_in(const struct open_ranges *ranges, uint64_t list)
{
    return list ? started_at(ranges, idmap_get(&ranges->newest, list)) : NULL;
}

static void link_to(struct open_ranges *ranges, struct started_range *started, uint64_t list)
{
    started->list = list;
    started->newer = 0;
    started->older = idmap_get(&ranges->newest, list);
    if (started->older)
        started_at(ranges, started->older)->newer = position_of(ranges, started);
    idmap_put(&ranges->newest, list, position_of(ranges, started));
}

static void unlink_from_list(struct open_ranges *ranges, struct started_range *started)
{
    if (!started->list)
        return;
    if (started->older)
        started_at(ranges, started->older)->newer = started->newer;
    if (started->newer)
        started_at(ranges, started->newer)->older = started->older;
    else if (started->older)
        idmap_put(&ranges->newest, started->list, started->older);
    else
        idmap_remove(&ranges->newest, started->list);
    started->list = 0;
}

// Rounding, or a counter that differs a little between cores, must not turn a thread's time back.
static inline int64_t advance(struct thread_ranges *thread, int64_t time_ns)
{
    thread->latest_ns = MAX(thread->latest_ns, time_ns);
    return thread->latest_ns;
}

static inline void begin(struct open_ranges *ranges, struct thread_ranges *thread,
                         const struct range_opening *opening, struct open_range *out)
{
    const struct label *label = &opening->label;
    *out = (struct open_range){.label = {label->domain, label->id, label->is_trigger, label->has_no_name},
                               .instance = ++ranges->log->instance_count,
                               .start_ns = advance(thread, opening->time_ns),
                               .payload = opening->payload,
                               .payload_type = opening->payload_type};
}

static inline void tell_gate(struct open_ranges *ranges, const struct open_range *range,
                             enum gate_change change, int64_t time_ns)
{
    if (range->label.is_trigger)
        gate_change(ranges->log->gate, time_ns, change, range->instance);
}

// Sets a new range's parent, depth and task from the open ranges of tasks and generators, if one of those is
// newer than the instance `after`.
static void nest_in_tasks(const struct open_ranges *ranges, const struct thread_ranges *thread,
                          uint64_t context, uint64_t after, struct open_range *range)
{
    const struct started_range *bound = newest_in(ranges, context);
    uint64_t newest = after, newest_of_domain = after;
    for (size_t running = thread->running.count, steps = 0; (running || bound) && steps < LONGEST_SEARCH;
         steps++) {
        const struct started_range *other = bound;
        if (running)
            other = &ranges->started.at[thread->running.at[--running] - 1];
        else
            bound = started_at(ranges, bound->older);
        if (&other->range == range || !other->range.instance)
            continue;
        if (other->order > newest) {
            newest = other->order;
            range->within = other->task;
        }
        if (other->order > newest_of_domain && other->range.label.domain == range->label.domain) {
            newest_of_domain = other->order;
            range->depth = other->range.depth + 1;
            range->parent = position_of(ranges, other);
            range->parent_instance = other->range.instance;
        }
    }
}

// `outer` is the pushed range of the same domain around it, or NULL.
static inline void nest(const struct open_ranges *ranges, struct thread_ranges *thread,
                        const struct open_range *outer, struct open_range *range)
{
    if (outer) {
        range->depth = outer->depth + 1;
        range->within = outer->within;
    }
    if (thread->running.count || thread->next_context) {
        nest_in_tasks(ranges, thread, thread->next_context, outer ? outer->instance : 0, range);
        if (!range->within)
            range->within = child_ranges_parent_task(ranges, thread, thread->next_context);
        thread->next_context = 0;
    }
}

static struct open_range *innermost_push(const struct thread_ranges *thread, uint64_t domain)
{
    vec_each (stack, &thread->slots)
        if (stack->count && stack->at[stack->count - 1].label.id &&
            stack->at[stack->count - 1].label.domain == domain)
            return &stack->at[stack->count - 1];
    return NULL;
}

static inline void describe(const struct open_range *range, thread_id thread, enum range_style style,
                            int64_t end_ns, struct range_event *out)
{
    out->time_ns = range->start_ns;
    out->duration_ns = MAX(end_ns - range->start_ns, 0);
    out->thread = thread;
    out->label = range->label.id;
    out->style = style;
    out->depth = range->depth;
    out->nested_ns = MIN(range->nested_ns, out->duration_ns);
    out->task = out->unfinished = 0;
    out->within = range->within;
    out->payload_type = range->payload_type;
    out->payload = range->payload;
}

// Finishes a range that has ended. `event` is its row, which lies in the gate's buffer.
static inline void emit(struct open_ranges *ranges, const struct open_range *range, struct range_event *event)
{
    if (metadata_is_pending(event->payload_type, event->payload))
        metadata_set_close(&ranges->metadata, ranges->log, event);
    struct started_range *parent = range->parent == NO_PARENT ? NULL : started_at(ranges, range->parent);
    if (parent && parent->range.instance == range->parent_instance)
        parent->range.nested_ns += event->duration_ns;
    tell_gate(ranges, range, GATE_TRIGGER_ENDS, event->time_ns + MAX(event->duration_ns, 1));
    if (range->label.id)
        gate_put_range(ranges->log->gate);
}

void open_ranges_push(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot,
                      const struct range_opening *opening)
{
    open_range_vec *stack = vec_slot(&thread->slots, slot);
    if (stack->count == stack->capacity)
        vec_reserve(stack, stack->count + 1);
    struct open_range *range = &stack->at[stack->count++];
    begin(ranges, thread, opening, range);
    nest(ranges, thread, stack->count > 1 ? range - 1 : NULL, range);
    tell_gate(ranges, range, GATE_TRIGGER_BEGINS, range->start_ns);
    thread->pushed++;
}

static inline bool pop(struct open_ranges *ranges, struct thread_ranges *thread, open_range_vec *stack,
                       int64_t time_ns, bool unfinished)
{
    const struct open_range *range = &stack->at[--stack->count];
    struct range_event *event = gate_next_range(ranges->log->gate);
    describe(range, thread->thread, RANGE_PUSH, advance(thread, time_ns), event);
    event->unfinished = unfinished;
    if (stack->count && !range->parent)
        stack->at[stack->count - 1].nested_ns += event->duration_ns;
    emit(ranges, range, event);
    thread->pushed--;
    return range->label.id != 0;
}

void open_ranges_pop(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot, int64_t time_ns)
{
    if (slot < thread->slots.count && thread->slots.at[slot].count)
        pop(ranges, thread, &thread->slots.at[slot], time_ns, false);
}

void open_ranges_lift(struct thread_ranges *thread, uint32_t slot, size_t above)
{
    if (!above || slot >= thread->slots.count || above >= thread->slots.at[slot].count)
        return;
    struct open_range *top = &thread->slots.at[slot].at[thread->slots.at[slot].count - 1];
    struct open_range lifted = *(top - above);
    for (struct open_range *range = top - above; range < top; range++) {
        *range = range[1];
        range->depth -= range->depth > 0;
    }
    *top = lifted;
    top->parent = top->parent ? top->parent : NO_PARENT;
}

void open_ranges_mark(struct open_ranges *ranges, struct thread_ranges *thread,
                      const struct range_opening *opening)
{
    struct open_range mark;
    begin(ranges, thread, opening, &mark);
    nest(ranges, thread, innermost_push(thread, mark.label.domain), &mark);
    describe(&mark, thread->thread, RANGE_MARK, mark.start_ns, gate_next_range(ranges->log->gate));
    gate_put_range(ranges->log->gate);
}

void open_ranges_resync(struct open_ranges *ranges, struct thread_ranges *thread, uint32_t slot, size_t kept,
                        size_t depth, int64_t time_ns)
{
    enum { MOST_PLACEHOLDERS = 1 << 20 };
    open_range_vec *stack = vec_slot(&thread->slots, slot);
    for (; stack->count > kept; stack->count--, thread->pushed--) {
        ranges->log->lost += stack->at[stack->count - 1].label.id != 0;
        tell_gate(ranges, &stack->at[stack->count - 1], GATE_TRIGGER_ENDS, time_ns);
    }
    while (stack->count < MIN(depth, MOST_PLACEHOLDERS))
        open_ranges_push(ranges, thread, slot, &(struct range_opening){.time_ns = time_ns});
}

static void stop_running(struct thread_ranges *thread, uint32_t position)
{
    for (size_t i = thread->running.count; i-- > 0;) {
        if (thread->running.at[i] == position) {
            memmove(&thread->running.at[i], &thread->running.at[i + 1],
                    (--thread->running.count - i) * sizeof position);
            return;
        }
    }
}

static void describe_started(const struct started_range *started, int64_t time_ns, struct range_event *out)
{
    describe(&started->range, started->thread, RANGE_START, time_ns, out);
    out->task = started->task;
}

// `thread` may be NULL.
static void end(struct open_ranges *ranges, struct thread_ranges *thread, struct started_range *started,
                int64_t time_ns, bool unfinished)
{
    struct range_event *event = gate_next_range(ranges->log->gate);
    describe_started(started, time_ns, event);
    event->unfinished = unfinished && !started->may_be_mark;
    if (unfinished && started->may_be_mark) {
        event->style = RANGE_MARK;
        event->duration_ns = 0;
    }
    emit(ranges, &started->range, event);
    uint64_t list = started->list;
    unlink_from_list(ranges, started);
    if (thread && started->task && !newest_in(ranges, list))
        vec_push(&thread->spare_tasks, started->task);
    if (thread)
        stop_running(thread, position_of(ranges, started));
    idmap_remove(&ranges->by_id, started->id);
    vec_push(&ranges->spare, position_of(ranges, started));
    *started = (struct started_range){0};
}

// A generator that is dropped half way may never report its end, so its range ends with its last run.
static void end_abandoned(struct open_ranges *ranges, struct thread_ranges *thread,
                          struct started_range *started, int64_t time_ns)
{
    end(ranges, thread, started, started->suspended_ns ? started->suspended_ns : time_ns,
        !started->suspended_ns);
}

struct started_range *open_ranges_start(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                                        const struct range_opening *opening)
{
    if (find(ranges, id))
        end_abandoned(ranges, thread, find(ranges, id), opening->time_ns);
    uint32_t position =
        ranges->spare.count ? ranges->spare.at[--ranges->spare.count] : (uint32_t)ranges->started.count + 1;
    struct started_range *started = vec_slot(&ranges->started, position - 1);
    *started = (struct started_range){.id = id, .thread = thread->thread};
    begin(ranges, thread, opening, &started->range);
    started->order = started->range.instance;
    idmap_put(&ranges->by_id, id, position);
    link_to(ranges, started, list_of_thread(thread->thread));
    tell_gate(ranges, &started->range, GATE_TRIGGER_BEGINS, started->range.start_ns);
    return started;
}

void open_ranges_put_whole(struct open_ranges *ranges, const struct thread_ranges *thread,
                           const struct range_opening *opening, int64_t end_ns)
{
    struct open_range whole = {.label = opening->label, .start_ns = MAX(opening->time_ns, 0)};
    describe(&whole, thread->thread, RANGE_START, end_ns, gate_next_range(ranges->log->gate));
    if (whole.label.id)
        gate_put_range(ranges->log->gate);
}

static struct open_range *find_pushed(const struct open_ranges *ranges, const struct thread_ranges *thread,
                                      uint64_t id)
{
    vec_each (stack, &thread->slots)
        for (size_t i = stack->count; i-- > 0 && stack->count - i < LONGEST_SEARCH;)
            if (metadata_is_pending(stack->at[i].payload_type, stack->at[i].payload) &&
                metadata_set_at(&ranges->metadata, stack->at[i].payload)->id == id)
                return &stack->at[i];
    return NULL;
}

struct metadata *open_ranges_metadata(struct open_ranges *ranges, const struct thread_ranges *thread,
                                      uint64_t domain, uint64_t id)
{
    struct started_range *started = id ? find(ranges, id) : NULL;
    struct open_range *range;
    if (started)
        range = &started->range;
    else
        range = id ? find_pushed(ranges, thread, id) : innermost_push(thread, domain);
    if (range && !range->payload_type) {
        range->payload_type = PAYLOAD_JSON;
        range->payload = metadata_set_open(&ranges->metadata);
    }
    return range && metadata_is_pending(range->payload_type, range->payload)
               ? metadata_set_at(&ranges->metadata, range->payload)
               : NULL;
}

bool open_ranges_has(const struct open_ranges *ranges, uint64_t id)
{
    return find(ranges, id) != NULL;
}

bool open_ranges_end(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, int64_t time_ns)
{
    struct started_range *started = find(ranges, id);
    if (started)
        end(ranges, thread, started, advance(thread, time_ns), false);
    return started != NULL;
}

// With task 0 it begins a new task. Tasks take turns, so their time is never nested in a pushed range's,
// which it could exceed.
static void give_to_task(struct open_ranges *ranges, struct thread_ranges *thread,
                         struct started_range *started, task_id task)
{
    unlink_from_list(ranges, started);
    nest(ranges, thread, innermost_push(thread, started->range.label.domain), &started->range);
    if (task)
        started->task = task;
    else if (thread->spare_tasks.count)
        started->task = thread->spare_tasks.at[--thread->spare_tasks.count];
    else
        started->task = ++ranges->log->task_count;
}

bool open_ranges_bind(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, uint64_t context)
{
    struct started_range *started = find(ranges, id);
    if (!started || started->task || !context || context & 1)
        return false;
    const struct started_range *sibling = newest_in(ranges, context);
    thread->next_context = context;
    give_to_task(ranges, thread, started, sibling ? sibling->task : 0);
    link_to(ranges, started, context);
    return true;
}

bool open_ranges_resume(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id, bool awaited)
{
    struct started_range *started = find(ranges, id);
    if (!started)
        return false;
    if (!started->task) {
        give_to_task(ranges, thread, started, 0);
        started->is_awaited = awaited;
        started->range.parent = awaited ? started->range.parent : 0;
    }
    started->order = ++ranges->log->instance_count;
    started->suspended_ns = 0;
    stop_running(thread, position_of(ranges, started));
    vec_push(&thread->running, position_of(ranges, started));
    return true;
}

bool open_ranges_suspend(struct open_ranges *ranges, struct thread_ranges *thread, uint64_t id,
                         int64_t time_ns)
{
    struct started_range *started = find(ranges, id);
    if (started) {
        started->suspended_ns = advance(thread, time_ns);
        stop_running(thread, position_of(ranges, started));
    }
    return started != NULL;
}

static int compare_enclosing(const void *left, const void *right)
{
    const struct enclosing_range *a = left, *b = right;
    return COMPARE(a->order, b->order);
}

static void add_started(const struct open_ranges *ranges, const struct thread_ranges *thread,
                        const struct started_range *started, enclosing_range_vec *out)
{
    vec_push(out, {.order = started->order,
                   .instance = started->range.instance,
                   .owner = range_owner(thread->thread, started->task),
                   .label = started->range.label.id,
                   .position = position_of(ranges, started)});
}

// Adds a list's started ranges, but only the newest of each label. Returns false if the list was too long to
// go through.
static bool add_list(const struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t list,
                     enclosing_range_vec *out)
{
    SCOPED(idmap_fini) struct idmap labels = {0};
    const struct started_range *started = newest_in(ranges, list);
    for (int steps = 0; started && steps < 64 * LONGEST_SEARCH && labels.count < MOST_ENCLOSING;
         started = started_at(ranges, started->older), steps++) {
        if (!idmap_get(&labels, started->range.label.id))
            add_started(ranges, thread, started, out);
        idmap_put(&labels, started->range.label.id, 1);
    }
    return !started;
}

// Adds a stack's pushed ranges. A run of the same label counts as one. Returns false if the middle had to be
// skipped.
static bool add_stack(const struct thread_ranges *thread, const open_range_vec *stack,
                      enclosing_range_vec *out)
{
    bool whole = stack->count <= 64 * (size_t)LONGEST_SEARCH;
    for (size_t i = 0; i < stack->count;
         i = !whole && i == OUTERMOST_RANGES ? stack->count - INNERMOST_RANGES : i + 1) {
        const struct open_range *range = &stack->at[i];
        if (range->label.id && (i + 1 == stack->count || range[1].label.id != range->label.id))
            vec_push(out, {.order = range->instance,
                           .instance = range->instance,
                           .owner = range_owner(thread->thread, 0),
                           .label = range->label.id});
    }
    return whole;
}

void open_ranges_list_enclosing(struct open_ranges *ranges, const struct thread_ranges *thread,
                                uint64_t context, enclosing_range_vec *out)
{
    if (!thread->pushed && !ranges->by_id.count)
        return;
    bool whole = add_list(ranges, thread, list_of_thread(thread->thread), out);
    whole &= add_list(ranges, thread, context & 1 ? 0 : context, out);
    child_ranges_list(ranges, thread, context, out);
    vec_each (stack, &thread->slots)
        whole &= add_stack(thread, stack, out);
    vec_each (position, &thread->running) {
        const struct started_range *started = started_at(ranges, *position);
        if (started->range.instance)
            add_started(ranges, thread, started, out);
    }
    vec_sort(out, compare_enclosing);
    // Counts the samples whose list was cut, for a warning.
    ranges->log->oddities[ODDITY_CROWDED_CONTEXT] += !whole || out->count > MOST_ENCLOSING;
    if (out->count > MOST_ENCLOSING) {
        memmove(out->at + OUTERMOST_RANGES, out->at + out->count - INNERMOST_RANGES,
                INNERMOST_RANGES * sizeof *out->at);
        out->count = MOST_ENCLOSING;
    }
}

context_id open_ranges_context(struct open_ranges *ranges, const struct thread_ranges *thread,
                               uint64_t context, context_id outer)
{
    SCOPED(drop_vec) enclosing_range_vec enclosing = {0};
    open_ranges_list_enclosing(ranges, thread, context, &enclosing);
    context_id id = outer;
    vec_each (range, &enclosing)
        id = label_table_context(&ranges->log->labels, id, range->label, range->owner);
    return id;
}

// A stack is in the order of its instances.
static bool has_instance(const open_range_vec *stack, uint64_t instance)
{
    size_t low = 0;
    for (size_t high = stack->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (stack->at[middle].instance < instance)
            low = middle + 1;
        else
            high = middle;
    }
    return low < stack->count && stack->at[low].instance == instance;
}

bool open_ranges_is_still_open(const struct open_ranges *ranges, const struct thread_ranges *thread,
                               const struct enclosing_range *range)
{
    if (range->position)
        return open_ranges_find_instance(ranges, range->position, range->instance) != NULL;
    for (size_t slot = 0; thread && slot < thread->slots.count; slot++)
        if (has_instance(&thread->slots.at[slot], range->instance))
            return true;
    return false;
}

void open_ranges_inherit(struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t child,
                         uint64_t parent)
{
    SCOPED(drop_vec) enclosing_range_vec enclosing = {0};
    open_ranges_list_enclosing(ranges, thread, parent, &enclosing);
    child_ranges_inherit(ranges, thread, child, &enclosing);
}

void open_ranges_list(const struct open_ranges *ranges, const struct thread_ranges *thread, int64_t time_ns,
                      range_vec *out)
{
    size_t first = out->count;
    for (size_t i = 0; !thread && i < ranges->started.count && out->count < MOST_OPEN_RANGES; i++)
        if (ranges->started.at[i].range.label.id && !ranges->started.at[i].may_be_mark)
            describe_started(&ranges->started.at[i], time_ns, vec_slot(out, out->count));
    for (size_t slot = 0; thread && slot < thread->slots.count; slot++)
        for (size_t i = 0; i < thread->slots.at[slot].count && out->count < MOST_OPEN_RANGES; i++)
            if (thread->slots.at[slot].at[i].label.id)
                describe(&thread->slots.at[slot].at[i], thread->thread, RANGE_PUSH, time_ns,
                         vec_slot(out, out->count));
    for (struct range_event *range = out->at + first; first < out->count; first++, range++) {
        range->unfinished = true;
        if (metadata_is_pending(range->payload_type, range->payload))
            range->payload_type = range->payload = 0;
    }
}

void open_ranges_list_labels(const struct open_ranges *ranges, const struct thread_ranges *thread,
                             id_vec *out)
{
    for (size_t i = 0; !thread && i < ranges->started.count; i++)
        vec_push(out, ranges->started.at[i].range.label.id);
    for (size_t slot = 0; thread && slot < thread->slots.count; slot++)
        vec_each (range, &thread->slots.at[slot])
            vec_push(out, range->label.id);
}

size_t open_ranges_end_thread(struct open_ranges *ranges, struct thread_ranges *thread, int64_t time_ns)
{
    size_t count = 0;
    vec_each (stack, &thread->slots) {
        while (stack->count)
            count += pop(ranges, thread, stack, time_ns, true);
        vec_fini(stack);
    }
    vec_fini(&thread->slots);
    vec_fini(&thread->running);
    vec_fini(&thread->spare_tasks);
    return count;
}

size_t open_ranges_finish(struct open_ranges *ranges, int64_t time_ns)
{
    size_t count = 0;
    for (size_t i = ranges->started.count; i-- > 0;) {
        struct started_range *started = &ranges->started.at[i];
        started->suspended_ns = started->is_awaited ? 0 : started->suspended_ns; // it is still waiting
        count += started->range.instance && !started->suspended_ns && !started->may_be_mark;
        if (started->range.instance)
            end_abandoned(ranges, NULL, started, time_ns);
    }
    vec_fini(&ranges->started);
    vec_fini(&ranges->spare);
    idmap_fini(&ranges->by_id);
    idmap_fini(&ranges->newest);
    metadata_set_fini(&ranges->metadata);
    inheritances_fini(&ranges->inheritances);
    return count;
}
