#include "record/pools/pool_source.h"

static void flush_process(struct process *process)
{
    parallel_settle(process, INT64_MAX);
}

static void end_drain(struct process *process, int64_t now_ns)
{
    (void)now_ns;
    parallel_settle(process, process->last_seen_ns - process->recording->start_ns);
}

static void fini_process(struct process *process)
{
    parallel_fini(pools_of_process(process));
}

struct event_source pool_source = {
    .process_size = sizeof(struct parallel),
    .flush_process = flush_process,
    .end_drain = end_drain,
    .stop_process = flush_process,
    .fini_process = fini_process,
};
