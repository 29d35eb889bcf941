#include "target/agent/jobs/job_records.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/cpython/fingerprint.h"
#include "common/wire/jobs.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/seen.h"
#include "target/agent/core/stack_copy.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/python/python_hooks.h"

// The keys of the stacks that have been sent.
static struct seen sent;
static atomic_bool has_sent;

// The recorder raises stack_generation when it needs all stacks sent again. That changes every key.
static uint64_t key_of(uint64_t hash_of_stack)
{
    return hash_word(channel_shared()->stack_generation, hash_of_stack) | 1;
}

static uint64_t hash_of_frames(const struct cpython_walk *walk)
{
    uint64_t hash = 0;
    for (const struct cpython_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++)
        if (frame->kind == CPYTHON_FRAME)
            hash = hash_word(hash + (uint32_t)frame->instruction, frame->value);
    return hash;
}

// Makes the key from the frames if the submission has none yet.
__attribute__((noinline)) static void take_stack_and_send(struct agent_thread *self,
                                                          struct wire_submission *submission)
{
    struct wire_sample sample = {.time_ns = clock_now_ns()};
    uint64_t signal_mask = stack_copy_begin(self, &sample);
    if (!submission->stack_key)
        submission->stack_key = key_of(hash_of_frames(&self->python.walk));
    submission->is_cut = (sample.flags & (WIRE_PYTHON_CUT | WIRE_PYTHON_TORN)) != 0;
    size_t count = seen_has(&sent, submission->stack_key) ? 0 : sample.python_count;
    struct ring_record record;
    if (channel_reserve(WIRE_SUBMISSION, sizeof *submission + count * sizeof(struct cpython_frame),
                        &record)) {
        void *frames = mempcpy(record.payload, submission, sizeof *submission);
        memcpy(frames, self->python.frames, count * sizeof(struct cpython_frame));
        channel_commit(&record);
        if (count) {
            has_sent = true;
            seen_add(&sent, submission->stack_key);
        }
    }
    stack_copy_end(self, &sample, signal_mask);
}

void job_records_send_submission(struct agent_thread *self, uint64_t job)
{
    struct wire_submission submission = {.job = job,
                                         .python_context = python_hooks_running_task(),
                                         .tid = self->tid,
                                         .place = range_stream_place(&self->ranges)};
    // A greenlet's stack goes on in those of its parents, which the quick hash does not cover.
    if (!greenlets_running()) {
        uint64_t thread_state = (uint64_t)api.PyThreadState_Get();
        submission.stack_key = key_of(cpython_fingerprint(python_runtime(), thread_state, WIRE_PYTHON_LIMIT));
    }
    bool is_known = submission.stack_key && seen_has(&sent, submission.stack_key);
    if (is_known || thread_is_short_of_stack(self))
        channel_send(WIRE_SUBMISSION, &submission, sizeof submission);
    else
        take_stack_and_send(self, &submission);
}

void job_records_send_start(const struct agent_thread *self, uint64_t job)
{
    struct wire_job_start start = {.job = job, .tid = self->tid};
    channel_send(WIRE_JOB_START, &start, sizeof start);
}

void job_records_forget_sent(void)
{
    if (atomic_exchange(&has_sent, false))
        seen_clear(&sent);
}
