#include "record/session/turnover.h"

#include "record/session/roster.h"

#define SHORTEST_TURN_NS (2 * SECOND) // far longer than an event is held back
#define LAST_SAFE_ID (UINT32_MAX - (UINT32_MAX >> 4))

static void hold(struct retired *retired, uint32_t stack, uint32_t context)
{
    vec_push(&retired->of[SWEPT_STACKS].held, stack);
    vec_push(&retired->of[SWEPT_CONTEXTS].held, context);
}

static void hold_all(const struct roster *roster, struct retired *retired)
{
    label_book_list(&roster->recording->ranges.book, &retired->of[SWEPT_LABELS].held);
    vec_each (crowd, &roster->recording->crowds.all)
        vec_each (claim, &crowd->claims)
            hold(retired, claim->stack, claim->context);
    vec_each (place, &roster->processes) {
        const struct process *process = *place;
        lanes_list_labels(&process->lanes, &retired->of[SWEPT_LABELS].held);
        vec_each (thread, &process->threads.threads) {
            hold(retired, thread->last_stack, thread->last_context);
            hold(retired, thread->sums.gil_stack, thread->sums.gil_context);
            vec_each (claim, &thread->cpu.ledger.claims)
                hold(retired, claim->stack, claim->context);
        }
        vec_each (open, &process->open_waits.slots)
            hold(retired, (uint32_t)open->wait.event.event.stack, (uint32_t)open->wait.event.event.context);
    }
}

void turnover_tend(struct roster *roster, int64_t now_ns)
{
    struct recording *recording = roster->recording;
    struct turnover *turnover = &roster->turnover;
    struct label_book *book = &recording->ranges.book;
    const uint32_t counts[SWEPT_COUNT] = {[SWEPT_STACKS] = store_stack_count(recording->writer),
                                          [SWEPT_CONTEXTS] = book->context_count,
                                          [SWEPT_LABELS] = book->label_count};
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        if (counts[table] > LAST_SAFE_ID)
            store_writer_give_up(recording->writer, "it has had four billion stacks or names of ranges");

    int64_t keep_ns = recording->options->keep_last_ns, time_ns = recording_time(recording, now_ns);
    if (!keep_ns || time_ns - turnover->turned_at_ns < MAX(keep_ns, SHORTEST_TURN_NS))
        return;
    releases_forget_before(&recording->releases, turnover->turned_at_ns);
    if (!recording->options->memory_interval) // the free of a block goes by the time of its birth
        gate_forget_before(&recording->ranges.gate, turnover->turned_at_ns);
    turnover->turned_at_ns = time_ns;
    hold_all(roster, &turnover->next);
    store_retire(recording->writer, &turnover->next);

    // What is held now may be let go, and in an event that is held back, just before the next turn.
    hold_all(roster, &turnover->next);
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        turnover->next.of[table].last = counts[table];
    store_forget_stacks(recording->writer);
    label_book_turn(book, now_ns);
    vec_each (process, &roster->processes)
        heap_log_turn(*process);
}
