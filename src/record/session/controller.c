#include "record/session/controller.h"

#include "common/base/units.h"
#include "record/ranges/range_source.h"

static int64_t elapsed_ns(const struct controller *controller)
{
    return clock_now_ns() - controller->tracker->recording->start_ns;
}

bool controller_poll(struct controller *controller)
{
    struct recording *recording = controller->tracker->recording;
    const struct record_options *options = recording->options;
    struct gate *gate = &recording->gate;
    int64_t now_ns = elapsed_ns(controller);
    if (options->resume_after_ns && now_ns >= options->resume_after_ns && !controller->has_resumed) {
        controller->has_resumed = true;
        gate_change(gate, now_ns, GATE_RESUME, 0);
    }
    controller->ends_early |= recording->was_detached;
    control_receive(&controller->server);
    vec_each (client, &controller->server.clients) {
        uint32_t action = client->has_asked ? client->request.action : CONTROL_STATUS;
        if (action == CONTROL_PAUSE || action == CONTROL_RESUME)
            gate_change(gate, now_ns, action == CONTROL_PAUSE ? GATE_PAUSE : GATE_RESUME, 0);
        if (action == CONTROL_MARK)
            range_source_put_mark(recording, client->request.text, elapsed_ns(controller));
        controller->stop_asked |= action == CONTROL_STOP;
        controller->kill_asked |= action == CONTROL_STOP && client->request.kills;
    }
    if (options->data_limit && store_writer_size(recording->writer) >= options->data_limit) {
        controller->ends_early = true;
        catalog_warn(recording->catalog, "data_limit",
                     "The recording ended after %s, when the result had reached its limit of %s.",
                     units_format_time((double)now_ns / 1e9).text,
                     units_format_size((double)options->data_limit).text);
    }
    return controller->stop_asked || controller->ends_early ||
           (options->duration_ns && now_ns >= options->duration_ns) ||
           (options->kill && gate_capture_is_over(gate));
}

bool controller_needs_prompt_rounds(const struct controller *controller)
{
    const struct recording *recording = controller->tracker->recording;
    int64_t duration_ns = recording->options->duration_ns;
    return controller->server.clients.count || !gate_is_open(&recording->gate) ||
           (duration_ns && duration_ns - elapsed_ns(controller) < SECOND);
}

static void answer(const struct controller *controller, struct control_client *client,
                   enum control_state state)
{
    control_answer(client,
                   &(struct control_answer){state, controller->program, elapsed_ns(controller),
                                            (int64_t)controller->tracker->recording->processes.count});
}

void controller_answer(struct controller *controller, void (*describe_progress)(void *context), void *context)
{
    struct recording *recording = controller->tracker->recording;
    struct gate *gate = &recording->gate;
    vec_each (client, &controller->server.clients) {
        if (!client->has_asked)
            continue;
        if (client->request.action == CONTROL_SNAPSHOT && !client->ticket) {
            process_tracker_flush(controller->tracker);
            describe_progress(context);
            client->ticket = store_writer_request_commit(recording->writer);
        }
        if (store_writer_has_committed(recording->writer, client->ticket))
            answer(controller, client,
                   gate_is_open(gate) ? CONTROL_RECORDING
                   : gate->paused     ? CONTROL_PAUSED
                                      : CONTROL_WAITING);
    }
}

void controller_finish(struct controller *controller)
{
    control_receive(&controller->server);
    vec_each (client, &controller->server.clients)
        if (client->has_asked)
            answer(controller, client, CONTROL_STOPPED);
    control_close(&controller->server);
}
