#include "analysis/engine/groups.h"

#include <inttypes.h>

#include "analysis/engine/filter.h"

// Returns the group's id.
static uint32_t find_or_add(struct groups *groups, const struct group_key *key)
{
    bool is_new;
    uint32_t id = intern(&groups->found, key, sizeof *key, &is_new);
    if (is_new) {
        *vec_slot(&groups->number_by_id, id) = (uint32_t)groups->id_by_number.count;
        vec_push(&groups->id_by_number, id);
    }
    return id;
}

// What the keys say about a thread. Threads for which this is equal are in one group. Has no padding.
struct thread_values {
    struct thread_key of[KEY_COUNT];
    int64_t pid_space;
};

static struct thread_values values_of_thread(const struct groups *groups, thread_id thread)
{
    const struct result *result = groups->result;
    struct thread_values values = {0};
    for (enum key key = KEY_THREAD; key < KEY_RANGE; key++)
        if (groups->keys & 1U << key)
            values.of[key] = filter_thread_key(result, thread, key);
    // Each host and each container has its own pids and tids, so equal numbers are not enough.
    if (groups->keys & (1U << KEY_PID | 1U << KEY_TID)) {
        values.of[KEY_HOST] = filter_thread_key(result, thread, KEY_HOST);
        values.pid_space = result->processes.at[result->threads.at[thread].process].pid_space;
    }
    return values;
}

// The first thread with some values represents all that have them.
static void group_threads(struct groups *groups)
{
    SCOPED(interner_fini) struct interner distinct_values = {0};
    SCOPED(drop_vec) id_vec first_threads = {0}; // by the id of their values
    for (thread_id thread = 0; thread < groups->result->threads.count; thread++) {
        thread_id representative = 0;
        uint32_t id_of_group = 0;
        if (thread && filter_keeps_thread(groups->filter->query, groups->result, thread)) {
            struct thread_values values = values_of_thread(groups, thread);
            uint32_t values_id = intern(&distinct_values, &values, sizeof values, NULL);
            thread_id *first_thread = vec_slot(&first_threads, values_id);
            if (!*first_thread)
                *first_thread = thread;
            representative = *first_thread;
            id_of_group = find_or_add(groups, &(struct group_key){.thread = representative});
        }
        vec_push(&groups->representatives, representative);
        vec_push(&groups->id_by_thread, id_of_group);
    }
}

// Notes an instance of a range, if the keys `during` or `payload` may need it.
static void add_instance(void *context, const struct range_event *range)
{
    struct groups *groups = context;
    uint32_t id = result_range_of(groups->result, range);
    int64_t end_ns = range->time_ns + range->duration_ns;
    if (range->style == RANGE_MARK || !range_filter_keeps_domain(groups->filter, id))
        return;
    if (groups->keys & 1U << KEY_DURING && range_filter_counts_during(groups->filter, id))
        spans_add(&groups->during, 0, range->time_ns, end_ns, id);
    if (groups->keys & 1U << KEY_PAYLOAD && range->payload_type) {
        spans_add(&groups->payloads, range_owner(range->thread, range->task), range->time_ns, end_ns,
                  (uint32_t)groups->payload_texts.count);
        vec_push(&groups->payload_texts, result_payload(groups->result, range->payload_type, range->payload));
    }
}

bool groups_init(struct groups *groups, const struct range_filter *filter,
                 const struct frame_expander *expander, struct error *err)
{
    *groups = (struct groups){
        .result = filter->result, .filter = filter, .keys = filter->query->group_by, .expander = expander};
    group_threads(groups);
    if (groups->keys & (1U << KEY_DURING | 1U << KEY_PAYLOAD) &&
        !result_scan_ranges(groups->result, EVENT_RANGE, 0, INT64_MAX, add_instance, groups, err))
        return false;
    spans_seal(&groups->during);
    spans_seal(&groups->payloads);
    return true;
}

void groups_fini(struct groups *groups)
{
    vec_fini(&groups->representatives);
    interner_fini(&groups->found);
    vec_fini(&groups->number_by_id);
    vec_fini(&groups->id_by_number);
    vec_fini(&groups->id_by_thread);
    vec_fini(&groups->during);
    vec_fini(&groups->payloads);
    vec_fini(&groups->payload_texts);
    stack_facts_cache_fini(&groups->facts_cache);
}

group_id groups_of_thread(struct groups *groups, thread_id thread)
{
    return groups->number_by_id.at[groups->id_by_thread.at[thread]];
}

// Completes the key with the range that was open at that time, on whichever thread.
static group_id number_at_time(struct groups *groups, struct group_key *key, int64_t time_ns)
{
    const struct span *during = spans_find(&groups->during, 0, time_ns, time_ns);
    key->during = during ? groups->result->ranges.at[during->value].name : NULL;
    uint32_t id = find_or_add(groups, key);
    return groups->number_by_id.at[id];
}

group_id groups_of_event(struct groups *groups, const struct event *event)
{
    if (!(groups->keys & RANGE_KEYS))
        return groups_of_thread(groups, event->thread);
    const struct result *result = groups->result;
    struct group_key key = {.thread = groups->representatives.at[event->thread]};
    if (groups->keys & 1U << KEY_TASK) {
        struct stack_facts facts =
            stack_facts_find(&groups->facts_cache, groups->expander, (stack_id)event->stack);
        key.task = stack_facts_task_name(result, &facts);
    }
    int64_t time_ns = event_moment_ns(event);
    // An event's context is the chain of ranges that were open around it, each owned by a thread or an
    // asyncio task. For each key, the innermost range that has a value gives it.
    for (context_id id = (context_id)event->context; id; id = result->contexts.at[id].parent) {
        const struct result_context *context = &result->contexts.at[id];
        if (!range_filter_keeps_domain(groups->filter, context->range))
            continue;
        if (groups->keys & 1U << KEY_RANGE && !key.range)
            key.range = result->ranges.at[context->range].name;
        if (groups->keys & 1U << KEY_DOMAIN && !key.domain)
            key.domain = result->ranges.at[context->range].domain;
        const struct span *instance =
            key.payload ? NULL : spans_find(&groups->payloads, context->owner, time_ns, time_ns);
        if (instance)
            key.payload = groups->payload_texts.at[instance->value];
    }
    return number_at_time(groups, &key, time_ns);
}

group_id groups_of_range(struct groups *groups, const struct range_event *range)
{
    if (!(groups->keys & (1U << KEY_DURING | 1U << KEY_PAYLOAD)))
        return groups_of_thread(groups, range->thread);
    struct group_key key = {.thread = groups->representatives.at[range->thread]};
    if (groups->keys & 1U << KEY_PAYLOAD && range->payload_type)
        key.payload = result_payload(groups->result, range->payload_type, range->payload);
    int64_t just_before_ns = MAX(range->time_ns - 1, 0); // when the range itself is not yet open
    return number_at_time(groups, &key, just_before_ns);
}

void groups_renumber(struct groups *groups, const uint32_t *ranks)
{
    for (uint32_t id = 1; id < groups->number_by_id.count; id++) {
        uint32_t new_number = ranks[groups->number_by_id.at[id]];
        groups->number_by_id.at[id] = new_number;
        groups->id_by_number.at[new_number] = id;
    }
}

static bool has_column(const struct groups *groups, unsigned omitted, enum key key)
{
    unsigned shown_keys = groups->keys & ~omitted;
    return shown_keys & 1U << key;
}

void groups_add_columns(const struct groups *groups, unsigned omitted, struct table *table)
{
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++) {
        if (!has_column(groups, omitted, key))
            continue;
        bool is_text = key >= KEY_RANGE || filter_thread_key(groups->result, 0, key).text;
        table_add_column(table, key_names[key], is_text ? COLUMN_TEXT : COLUMN_NUMBER);
    }
    table_add_internal_column(table, "group", COLUMN_TEXT);
}

// put_thread_key and put_range_key put a cell, and add its value to the text that names the whole group.
static void put_thread_key(struct thread_key value, enum key key, struct table *table, buffer *title)
{
    if (value.text) {
        table_put_text(table, value.text);
        buffer_add_text(title, *value.text ? value.text : "(unnamed)");
    } else if (value.number == RESULT_ABSENT) {
        table_put_absent(table);
        buffer_printf(title, "no %s", key_names[key]);
    } else {
        table_put_number(table, value.number);
        buffer_printf(title, "%s %" PRId64, key_names[key], value.number);
    }
}

static void put_range_key(const char *text, enum key key, struct table *table, buffer *title)
{
    if (!text) {
        table_put_absent(table);
        buffer_printf(title, "(no %s)", key == KEY_PAYLOAD || key == KEY_TASK ? key_names[key] : "range");
    } else if (key == KEY_PAYLOAD) {
        table_put_json(table, text);
        buffer_printf(title, "payload %s", text);
    } else {
        table_put_text(table, text);
        buffer_add_text(title, *text ? text : "(unnamed)");
    }
}

void groups_put(const struct groups *groups, unsigned omitted, struct table *table, group_id group)
{
    const struct group_key *values = interned_at(&groups->found, groups->id_by_number.at[group]).bytes;
    const char *const range_values[] = {values->range, values->domain, values->during, values->payload,
                                        values->task};
    SCOPED(drop_vec) buffer title = {0};
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++) {
        if (!has_column(groups, omitted, key))
            continue;
        buffer_add_text(&title, title.count ? ", " : "");
        if (key < KEY_RANGE)
            put_thread_key(filter_thread_key(groups->result, (uint32_t)values->thread, key), key, table,
                           &title);
        else
            put_range_key(range_values[key - KEY_RANGE], key, table, &title);
    }
    table_put_text(table, title.count ? intern_text(&groups->result->texts, title.at) : "");
}
