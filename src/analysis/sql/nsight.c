#include "analysis/sql/nsight.h"

#include <string.h>

// Nsight Systems' values of `eventType`.
enum { MARK = 34, PUSH_POP = 59, START_END = 60, DOMAIN_CREATE = 75 };
// A `globalTid` is the pid, shifted by this many bits, and the tid. `unique_pid` is used, which keeps apart
// equal pids of different hosts or containers.
enum { TID_BITS = 24 };

static uint32_t string_id(struct nsight *nsight, const char *text)
{
    bool added;
    uint32_t id = intern(&nsight->texts, text, strlen(text), &added);
    if (added) {
        inserts_number(nsight->strings, id);
        inserts_text(nsight->strings, text);
    }
    return id;
}

// A name is both in `text` and behind `textId`, since scripts look in either.
static void add_row(struct nsight *nsight, const struct range_event *range, int type, const char *name,
                    int64_t domain)
{
    struct result *result = nsight->result;
    const struct result_label *label = &result->labels.at[range->label];
    const struct result_thread *thread = &result->threads.at[range->thread];
    struct inserts *row = nsight->events;
    bool is_event = type != DOMAIN_CREATE;
    inserts_number(row, range->time_ns);
    inserts_number_if(row, type == PUSH_POP || type == START_END, range->time_ns + range->duration_ns);
    inserts_number(row, type);
    if (type == START_END)
        nsight->range_ids++;
    inserts_number_if(row, type == START_END, nsight->range_ids);
    inserts_number_if(row, is_event && label->category, label->category);
    inserts_number_if(row, is_event && label->color != RESULT_ABSENT, label->color);
    inserts_text(row, name);
    inserts_number(row, result->processes.at[thread->process].unique_pid << TID_BITS | thread->tid);
    inserts_null(row);
    inserts_number(row, string_id(nsight, name));
    inserts_number(row, domain);
    inserts_number_if(row, range->payload_type == PAYLOAD_UNSIGNED, range->payload);
    inserts_number_if(row, range->payload_type == PAYLOAD_SIGNED, range->payload);
    if (range->payload_type == PAYLOAD_DOUBLE)
        inserts_real(row, double_from_bits((uint64_t)range->payload));
    else
        inserts_null(row);
    for (int unused = 0; unused < 4; unused++) // payloads of 32 bits are stored as wide ones
        inserts_null(row);
    inserts_json_payload(row, result, range->payload_type, range->payload);
    inserts_null(row);
}

void nsight_add_range(struct nsight *nsight, const struct range_event *range)
{
    static const int types[RANGE_STYLE_COUNT] = {
        [RANGE_PUSH] = PUSH_POP, [RANGE_START] = START_END, [RANGE_MARK] = MARK};
    const struct result *result = nsight->result;
    const struct result_range *named = &result->ranges.at[result_range_of(result, range)];
    uint32_t domain = strcmp(named->domain, DEFAULT_DOMAIN) == 0
                          ? 0
                          : intern(&nsight->domains, named->domain, strlen(named->domain), NULL);
    uint64_t in_process =
        (uint64_t)result->processes.at[result->threads.at[range->thread].process].unique_pid << 32 | domain;
    if (domain && !idmap_get(&nsight->announced, in_process)) {
        idmap_put(&nsight->announced, in_process, true);
        add_row(nsight, &(struct range_event){.thread = range->thread}, DOMAIN_CREATE, named->domain, domain);
    }
    add_row(nsight, range, types[range->style], named->name, domain);
}

void nsight_fini(struct nsight *nsight)
{
    interner_fini(&nsight->texts);
    interner_fini(&nsight->domains);
    idmap_fini(&nsight->announced);
}
