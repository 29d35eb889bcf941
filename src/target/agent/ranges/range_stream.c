#include "target/agent/ranges/range_stream.h"

#include <errno.h>
#include <string.h>

#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/thread.h"
#include "target/agent/core/ticks.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/ranges/payload_parts.h"

enum { LONGEST_EVENT = 3, PREFETCHED_WORDS = 48 }; // words

static void count_loss(void)
{
    if (channel_is_open())
        channel_shared()->lost_ranges++;
}

// Gives state to a thread that has none: one that pthread_create did not make, or that is running its last
// destructors.
__attribute__((noinline)) static struct agent_thread *adopt(void)
{
    int target_errno = errno;
    if (!existing_threads_set_this_thread(NULL) && channel_is_open() && agent_owns_process())
        thread_adopt_caller();
    errno = target_errno;
    return this_thread;
}

// Empties a stream whose block and open ranges belong to an earlier recording.
__attribute__((noinline)) static void renew(struct range_stream *stream)
{
    *stream = (struct range_stream){.busy = true};
    atomic_signal_fence(memory_order_seq_cst);
    stream->recording_number = agent.recording_number;
}

// Marks the calling thread's stream as busy. NULL if the thread is not recorded, or if this call interrupts
// another.
static inline struct agent_thread *enter(void)
{
    struct agent_thread *self = this_thread;
    if (__builtin_expect(!self, false)) {
        self = adopt();
        if (!self)
            return NULL;
    }
    if (__builtin_expect(self->ranges.busy, false)) {
        count_loss();
        return NULL;
    }
    self->ranges.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(self->ranges.recording_number != agent.recording_number, false))
        renew(&self->ranges);
    return self;
}

static inline void leave(struct agent_thread *self)
{
    atomic_signal_fence(memory_order_seq_cst);
    self->ranges.busy = false;
}

static struct wire_place true_place(const struct range_stream *stream)
{
    const struct wire_block *block = stream->block;
    return (struct wire_place){(uint16_t)(block ? stream->block_number : WIRE_NO_BLOCK),
                               (uint16_t)(block ? block->used : 0)};
}

struct wire_place range_stream_place(const struct range_stream *stream)
{
    if (stream->recording_number != agent.recording_number)
        return (struct wire_place){WIRE_NO_BLOCK, 0};
    return stream->out_of_step ? (struct wire_place){WIRE_PLACE_UNKNOWN, 0} : true_place(stream);
}

static bool send_by_ring(struct agent_thread *self, struct wire_range range, const struct range_event *event)
{
    size_t extra = event && event->payload == WIRE_PARTS ? payload_parts_size(event->parts, event->value) : 0;
    struct ring_record record;
    range.ticks = ticks_now(); // before any wait, which is no part of a range that ends here
    if (!channel_reserve_blocking(WIRE_RANGE, sizeof range + extra, &record))
        return false;
    range.tid = self->tid;
    range.place = true_place(&self->ranges);
    if (event) {
        range.label = event->label;
        range.payload = (uint8_t)event->payload;
        range.argument = extra ? payload_parts_copy(event->parts, event->value,
                                                    (char *)record.payload + sizeof range, extra)
                               : event->value;
    }
    if (range.action == WIRE_PUSH || range.action == WIRE_START || range.action == WIRE_EVENT)
        range.ticks = ticks_now();
    memcpy(record.payload, &range, sizeof range);
    channel_commit(&record);
    return true;
}

static void fall_out_of_step(struct range_stream *stream)
{
    for (uint32_t slot = 0; slot < stream->slot_count && !stream->out_of_step; slot++)
        stream->slots[slot].intact = stream->slots[slot].depth;
    stream->out_of_step = true;
    stream->room = 0;
}

static bool get_in_step(struct agent_thread *self)
{
    struct range_stream *stream = &self->ranges;
    for (uint32_t i = 0; i < stream->slot_count && stream->out_of_step; i++) {
        const struct domain_slot *slot = &stream->slots[i];
        struct wire_range resync = {
            .action = WIRE_RESYNC, .slot = (uint8_t)i, .id = slot->intact, .argument = slot->depth};
        if (!send_by_ring(self, resync, NULL))
            return false;
    }
    stream->out_of_step = false;
    return true;
}

// A thread that fills blocks faster than they are read waits, since the ring would only slow the recorder
// further. If the wait frees no block, other threads hold them all, and this thread gives up its own.
static bool take_new_block(struct agent_thread *self)
{
    struct wire_block *block = NULL;
    uint32_t number = channel_take_block(&block);
    if (number == WIRE_NO_BLOCK && !self->ranges.block)
        return false;
    if (number == WIRE_NO_BLOCK) {
        channel_wait_for_blocks();
        number = channel_take_block(&block);
    }
    if (block)
        block->used = 0;
    struct wire_range notice = {.tid = self->tid, .place.block = (uint16_t)number};
    if (!channel_send_blocking(WIRE_BLOCK, &notice, sizeof notice, NULL, 0)) {
        if (block)
            channel_return_block(number);
        return false;
    }
    // A sample in between must not find the new number with the old block.
    self->ranges.block = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    self->ranges.block_number = number;
    atomic_signal_fence(memory_order_seq_cst);
    self->ranges.block = block;
    self->ranges.room = block ? WIRE_BLOCK_WORDS : 0;
    return block != NULL;
}

static inline void write_to_block(struct range_stream *stream, enum wire_action action, uint32_t slot,
                                  const struct range_event *event, uint64_t ticks)
{
    uint32_t used = WIRE_BLOCK_WORDS - stream->room;
    uint64_t *words = stream->block->words, payload = event ? event->payload : 0;
    __builtin_prefetch(words + used + PREFETCHED_WORDS, true); // the recorder's core had it last
    words[used++] =
        ticks << WIRE_TICKS_SHIFT | slot << WIRE_SLOT_SHIFT | payload << WIRE_PAYLOAD_SHIFT | action;
    if (event)
        words[used++] = event->label;
    if (payload)
        words[used++] = event->value;
    stream->room = WIRE_BLOCK_WORDS - used;
    atomic_store_explicit(&stream->block->used, used, memory_order_release);
}

// Sends an event that does not fit into the current block. If all blocks are taken, as with thousands of
// threads, it goes through the ring.
__attribute__((noinline)) static void send_slowly(struct agent_thread *self, enum wire_action action,
                                                  uint32_t slot, const struct range_event *event)
{
    if (!channel_is_open())
        return;
    uint64_t before = ticks_now();
    bool sent = get_in_step(self);
    if (sent && !(event && event->payload == WIRE_PARTS) && take_new_block(self))
        write_to_block(&self->ranges, action, slot, event, action == WIRE_PUSH ? ticks_now() : before);
    else if (sent)
        sent =
            send_by_ring(self, (struct wire_range){.action = (uint8_t)action, .slot = (uint8_t)slot}, event);
    if (!sent && action != WIRE_MARK)
        fall_out_of_step(&self->ranges);
    if (!sent && action != WIRE_POP) // the recorder counts a range whose pop is missing
        count_loss();
}

static inline void send_event(struct agent_thread *self, enum wire_action action, uint32_t slot,
                              const struct range_event *event, uint64_t ticks)
{
    if (__builtin_expect(self->ranges.room >= LONGEST_EVENT && !(event && event->payload == WIRE_PARTS),
                         true))
        write_to_block(&self->ranges, action, slot, event, ticks);
    else
        send_slowly(self, action, slot, event);
}

static inline struct domain_slot *find_slot(struct range_stream *stream, uint64_t domain)
{
    for (struct domain_slot *slot = stream->slots; slot < stream->slots + stream->slot_count; slot++)
        if (slot->domain == domain)
            return slot;
    return NULL;
}

// Takes an unused slot, or if none is left, one whose domain has no open range. NULL if there is neither.
static struct domain_slot *add_slot(struct range_stream *stream, uint64_t domain)
{
    struct domain_slot *slot = stream->slots;
    while (slot < stream->slots + stream->slot_count && (slot->depth || stream->slot_count < WIRE_SLOTS))
        slot++;
    if (slot == stream->slots + WIRE_SLOTS)
        return NULL;
    stream->slot_count = MAX(stream->slot_count, (uint32_t)(slot - stream->slots) + 1);
    *slot = (struct domain_slot){.domain = domain};
    return slot;
}

int range_stream_push(uint64_t domain, const struct range_event *event, uint64_t ticks)
{
    struct agent_thread *self = enter();
    if (!self)
        return -1;
    // The low bits of `domain` are flags. One that is named "NVTX" shares the default domain's stack. One
    // that the user has excluded has its depth counted, but sends nothing.
    domain &= ~(uint64_t)WIRE_NAMED_DEFAULT;
    struct domain_slot *slot = find_slot(&self->ranges, domain);
    int depth = -1;
    if (!slot)
        slot = add_slot(&self->ranges, domain);
    if (slot) {
        if (!(domain & WIRE_EXCLUDED))
            send_event(self, WIRE_PUSH, (uint32_t)(slot - self->ranges.slots), event, ticks);
        depth = (int)(slot->depth++ & INT32_MAX);
    } else {
        count_loss();
    }
    leave(self);
    return depth;
}

int range_stream_pop(uint64_t domain)
{
    uint64_t ticks = ticks_now();
    struct agent_thread *self = enter();
    if (!self)
        return -1;
    struct domain_slot *slot = find_slot(&self->ranges, domain & ~(uint64_t)WIRE_NAMED_DEFAULT);
    int depth = -1;
    if (slot && slot->depth) {
        if (!(domain & WIRE_EXCLUDED))
            send_event(self, WIRE_POP, (uint32_t)(slot - self->ranges.slots), NULL, ticks);
        depth = (int)(--slot->depth & INT32_MAX);
        slot->intact = MIN(slot->intact, slot->depth);
    } else if (!(domain & WIRE_EXCLUDED)) {
        channel_count_warning(WIRE_POP_WITHOUT_PUSH);
    }
    leave(self);
    return depth;
}

void range_stream_pop_at(uint64_t domain, int depth)
{
    struct agent_thread *self = enter();
    if (!self)
        return;
    struct domain_slot *slot = find_slot(&self->ranges, domain & ~(uint64_t)WIRE_NAMED_DEFAULT);
    bool is_inner = slot && (uint64_t)depth + 1 < slot->depth && !(domain & WIRE_EXCLUDED);
    if (is_inner) {
        struct wire_range pop = {.action = WIRE_POP,
                                 .slot = (uint8_t)(slot - self->ranges.slots),
                                 .id = slot->depth - 1 - (uint32_t)depth};
        if (!get_in_step(self) || !send_by_ring(self, pop, NULL))
            fall_out_of_step(&self->ranges);
        slot->depth--;
        slot->intact = MIN(slot->intact, (uint32_t)depth);
    }
    leave(self);
    if (!is_inner)
        range_stream_pop(domain);
}

void range_stream_mark(const struct range_event *event)
{
    struct agent_thread *self = enter();
    if (self) {
        send_event(self, WIRE_MARK, 0, event, ticks_now());
        leave(self);
    }
}

void range_stream_send(enum wire_action action, uint64_t id, const struct range_event *event)
{
    struct agent_thread *self = enter();
    if (!self)
        return;
    self->ranges.has_tasks |= action == WIRE_BIND;
    if (!send_by_ring(self, (struct wire_range){.action = (uint8_t)action, .id = id}, event) &&
        action != WIRE_IN_TASK)
        count_loss();
    leave(self);
}

int32_t range_stream_tid(void)
{
    const struct agent_thread *self = this_thread ? this_thread : adopt();
    return self ? self->tid : 0;
}

void range_stream_restart_in_child(struct range_stream *stream)
{
    stream->block = NULL;
    stream->room = 0;
    for (uint32_t slot = 0; slot < stream->slot_count; slot++) {
        stream->slots[slot].intact = 0;
        stream->out_of_step |= stream->slots[slot].depth > 0;
    }
}
