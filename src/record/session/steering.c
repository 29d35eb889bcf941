#include "record/session/steering.h"

#include "common/base/hash.h"
#include "common/base/units.h"

static int64_t elapsed_ns(const struct steering *steering)
{
    return clock_now_ns() - steering->roster->recording->start_ns;
}

static void put_mark(struct steering *steering, const char *text)
{
    struct recording *recording = steering->roster->recording;
    struct label_book *book = &recording->ranges.book;
    const uint64_t domain = WIRE_DOMAIN_FLAGS + 1; // no agent's hash is so small
    label_book_add_string(book, domain, "plait");
    struct label_description description = {.domain = domain, .name = text, .color = -1};
    struct range_event mark = {
        .time_ns = elapsed_ns(steering),
        .thread = MIN(recording->thread_count, 1),
        .label = label_book_add(book, hash_bytes(domain, text, strlen(text)), &description).id,
        .style = RANGE_MARK,
    };
    store_put_events(recording->writer, EVENT_RANGE, &mark, 1); // even in a pause
}

bool steering_tend(struct steering *steering)
{
    struct recording *recording = steering->roster->recording;
    const struct record_options *options = recording->options;
    struct gate *gate = &recording->ranges.gate;
    int64_t now_ns = elapsed_ns(steering);
    if (options->resume_after_ns && now_ns >= options->resume_after_ns && !steering->has_resumed) {
        steering->has_resumed = true;
        gate_change(gate, now_ns, GATE_RESUME, 0);
    }
    steering->ends_early |= recording->was_detached;
    control_receive(&steering->server);
    vec_each (client, &steering->server.clients) {
        uint32_t action = client->has_asked ? client->request.action : CONTROL_STATUS;
        if (action == CONTROL_PAUSE || action == CONTROL_RESUME)
            gate_change(gate, now_ns, action == CONTROL_PAUSE ? GATE_PAUSE : GATE_RESUME, 0);
        if (action == CONTROL_MARK)
            put_mark(steering, client->request.text);
        steering->stop_asked |= action == CONTROL_STOP;
        steering->kill_asked |= action == CONTROL_STOP && client->request.kills;
    }
    if (options->data_limit && store_writer_size(recording->writer) >= options->data_limit) {
        steering->ends_early = true;
        catalog_warn(recording->catalog, "data_limit",
                     "The recording ended after %s, when the result had reached its limit of %s.",
                     units_format_time((double)now_ns / 1e9).text,
                     units_format_size((double)options->data_limit).text);
    }
    return steering->stop_asked || steering->ends_early ||
           (options->duration_ns && now_ns >= options->duration_ns) || (options->kill && gate_is_spent(gate));
}

bool steering_is_alert(const struct steering *steering)
{
    const struct recording *recording = steering->roster->recording;
    int64_t duration_ns = recording->options->duration_ns;
    return steering->server.clients.count || !gate_is_open(&recording->ranges.gate) ||
           (duration_ns && duration_ns - elapsed_ns(steering) < SECOND);
}

static void answer(const struct steering *steering, struct control_client *client, enum control_state state)
{
    control_answer(client, &(struct control_answer){state, steering->program, elapsed_ns(steering),
                                                    (int64_t)steering->roster->processes.count});
}

void steering_answer(struct steering *steering, void (*describe_progress)(void *context), void *context)
{
    struct recording *recording = steering->roster->recording;
    struct gate *gate = &recording->ranges.gate;
    vec_each (client, &steering->server.clients) {
        if (!client->has_asked)
            continue;
        if (client->request.action == CONTROL_SNAPSHOT && !client->ticket) {
            roster_flush(steering->roster);
            describe_progress(context);
            client->ticket = store_writer_hurry(recording->writer);
        }
        if (store_writer_has_committed(recording->writer, client->ticket))
            answer(steering, client,
                   gate_is_open(gate) ? CONTROL_RECORDING
                   : gate->paused     ? CONTROL_PAUSED
                                      : CONTROL_WAITING);
    }
}

void steering_finish(struct steering *steering)
{
    control_receive(&steering->server);
    vec_each (client, &steering->server.clients)
        if (client->has_asked)
            answer(steering, client, CONTROL_STOPPED);
    control_close(&steering->server);
}
