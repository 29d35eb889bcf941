#include "analysis/engine/groups.h"

#include <inttypes.h>

#include "analysis/engine/filter.h"

static uint32_t find(struct groups *groups, const struct group_key *key)
{
    bool added;
    uint32_t id = intern(&groups->found, key, sizeof *key, &added);
    if (added) {
        *vec_slot(&groups->numbers, id) = (uint32_t)groups->by_number.count;
        vec_push(&groups->by_number, id);
    }
    return id;
}

static void class_threads(struct groups *groups)
{
    SCOPED(interner_fini) struct interner classes = {0};
    SCOPED(drop_vec) id_vec first_threads = {0};
    for (uint32_t thread = 0; thread < groups->result->threads.count; thread++) {
        struct thread_key values[KEY_COUNT + 1] = {0};
        for (enum key key = KEY_THREAD; key < KEY_RANGE; key++)
            if (groups->keys & 1U << key)
                values[key] = filter_thread_key(groups->result, thread, key);
        if (groups->keys & (1U << KEY_PID | 1U << KEY_TID)) { // each host and container has its own
            values[KEY_HOST] = filter_thread_key(groups->result, thread, KEY_HOST);
            values[KEY_COUNT].number =
                groups->result->processes.at[groups->result->threads.at[thread].process].pid_space;
        }
        uint32_t first = 0;
        if (thread && filter_keeps_thread(groups->filter->query, groups->result, thread)) {
            uint32_t *slot = vec_slot(&first_threads, intern(&classes, values, sizeof values, NULL));
            first = *slot = *slot ? *slot : thread;
        }
        vec_push(&groups->threads, first);
        vec_push(&groups->thread_groups, first ? find(groups, &(struct group_key){.thread = first}) : 0);
    }
}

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

bool groups_init(struct groups *groups, const struct range_filter *filter, struct error *err)
{
    *groups = (struct groups){.result = filter->result, .filter = filter, .keys = filter->query->group_by};
    class_threads(groups);
    if (groups->keys & (1U << KEY_DURING | 1U << KEY_PAYLOAD) &&
        !result_scan_ranges(groups->result, EVENT_RANGE, 0, INT64_MAX, add_instance, groups, err))
        return false;
    spans_seal(&groups->during);
    spans_seal(&groups->payloads);
    return true;
}

void groups_fini(struct groups *groups)
{
    vec_fini(&groups->threads);
    interner_fini(&groups->found);
    vec_fini(&groups->numbers);
    vec_fini(&groups->by_number);
    vec_fini(&groups->thread_groups);
    vec_fini(&groups->during);
    vec_fini(&groups->payloads);
    vec_fini(&groups->payload_texts);
}

uint32_t groups_of_thread(struct groups *groups, int64_t thread)
{
    return groups->numbers.at[groups->thread_groups.at[thread]];
}

static uint32_t number_of(struct groups *groups, struct group_key *key, int64_t time_ns)
{
    const struct span *during = spans_find(&groups->during, 0, time_ns, time_ns);
    key->during = during ? groups->result->ranges.at[during->value].name : NULL;
    uint32_t id = find(groups, key);
    return groups->numbers.at[id];
}

uint32_t groups_of_event(struct groups *groups, const struct event *event)
{
    if (!(groups->keys & RANGE_KEYS))
        return groups_of_thread(groups, event->thread);
    const struct result *result = groups->result;
    struct group_key key = {.thread = groups->threads.at[event->thread]};
    int64_t time_ns = event_moment_ns(event);
    for (uint32_t id = (uint32_t)event->context; id; id = result->contexts.at[id].parent) {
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
    return number_of(groups, &key, time_ns);
}

uint32_t groups_of_range(struct groups *groups, const struct range_event *range)
{
    if (!(groups->keys & (1U << KEY_DURING | 1U << KEY_PAYLOAD)))
        return groups_of_thread(groups, range->thread);
    struct group_key key = {.thread = groups->threads.at[range->thread]};
    if (groups->keys & 1U << KEY_PAYLOAD && range->payload_type)
        key.payload = result_payload(groups->result, range->payload_type, range->payload);
    return number_of(groups, &key, MAX(range->time_ns - 1, 0)); // before the range itself is open
}

void groups_renumber(struct groups *groups, const uint32_t *ranks)
{
    for (uint32_t id = 1; id < groups->numbers.count; id++)
        groups->by_number.at[groups->numbers.at[id] = ranks[groups->numbers.at[id]]] = id;
}

void groups_add_columns(const struct groups *groups, unsigned omitted, struct table *table)
{
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++)
        if (groups->keys & ~omitted & 1U << key)
            table_add_column(table, key_names[key],
                             key >= KEY_RANGE || filter_thread_key(groups->result, 0, key).text
                                 ? COLUMN_TEXT
                                 : COLUMN_NUMBER);
    table_add_internal_column(table, "group", COLUMN_TEXT);
}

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
        buffer_printf(title, "(no %s)", key == KEY_PAYLOAD ? "payload" : "range");
    } else if (key == KEY_PAYLOAD) {
        table_put_json(table, text);
        buffer_printf(title, "payload %s", text);
    } else {
        table_put_text(table, text);
        buffer_add_text(title, *text ? text : "(unnamed)");
    }
}

void groups_put(const struct groups *groups, unsigned omitted, struct table *table, uint32_t group)
{
    const struct group_key *its = interned_at(&groups->found, groups->by_number.at[group]).bytes;
    const char *const texts[] = {its->range, its->domain, its->during, its->payload};
    SCOPED(drop_vec) buffer title = {0};
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++) {
        if (!(groups->keys & ~omitted & 1U << key))
            continue;
        buffer_add_text(&title, title.count ? ", " : "");
        if (key < KEY_RANGE)
            put_thread_key(filter_thread_key(groups->result, (uint32_t)its->thread, key), key, table, &title);
        else
            put_range_key(texts[key - KEY_RANGE], key, table, &title);
    }
    table_put_text(table, title.count ? intern_text(&groups->result->texts, title.at) : "");
}
