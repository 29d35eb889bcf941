#include "target/agent/ranges/lane.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/thread.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/ranges/payload_parts.h"

enum { LONGEST_EVENT = 3, PREFETCHED_WORDS = 48 }; // words

uint64_t lane_ticks(void)
{
    return __builtin_expect(agent.setting.use_counter != 0, true) ? arch_counter() : (uint64_t)clock_now_ns();
}

static void count_loss(void)
{
    if (channel_is_open())
        channel_shared()->lost_ranges++;
}

// For a thread that pthread_create did not make, or that is running its last destructors.
__attribute__((noinline)) static struct agent_thread *adopt(void)
{
    int target_errno = errno;
    if (!existing_threads_bind(NULL) && channel_is_open() && agent_owns_process())
        thread_adopt_caller();
    errno = target_errno;
    return this_thread;
}

// Its block and its open ranges were an earlier recording's.
__attribute__((noinline)) static void renew(struct lane *lane)
{
    *lane = (struct lane){.busy = true};
    atomic_signal_fence(memory_order_seq_cst);
    lane->generation = agent.generation;
}

static inline struct agent_thread *enter(void)
{
    struct agent_thread *self = this_thread;
    if (__builtin_expect(!self, false) && !(self = adopt()))
        return NULL;
    if (__builtin_expect(self->lane.busy, false)) {
        count_loss();
        return NULL;
    }
    self->lane.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(self->lane.generation != agent.generation, false))
        renew(&self->lane);
    return self;
}

static inline void leave(struct agent_thread *self)
{
    atomic_signal_fence(memory_order_seq_cst);
    self->lane.busy = false;
}

static struct wire_place true_place(const struct lane *lane)
{
    const struct wire_block *block = lane->block;
    return (struct wire_place){(uint16_t)(block ? lane->block_number : WIRE_NO_BLOCK),
                               (uint16_t)(block ? block->used : 0)};
}

struct wire_place lane_place(const struct lane *lane)
{
    if (lane->generation != agent.generation)
        return (struct wire_place){WIRE_NO_BLOCK, 0};
    return lane->out_of_step ? (struct wire_place){WIRE_PLACE_UNKNOWN, 0} : true_place(lane);
}

static bool send_by_ring(struct agent_thread *self, struct wire_range range, const struct lane_event *event)
{
    size_t extra = event && event->payload == WIRE_PARTS ? payload_parts_size(event->parts, event->value) : 0;
    struct ring_record record;
    range.ticks = lane_ticks(); // before any wait, which is no part of a range that ends here
    if (!channel_reserve_patiently(WIRE_RANGE, sizeof range + extra, &record))
        return false;
    range.tid = self->tid;
    range.place = true_place(&self->lane);
    if (event) {
        range.label = event->label;
        range.payload = (uint8_t)event->payload;
        range.argument = extra ? payload_parts_copy(event->parts, event->value,
                                                    (char *)record.payload + sizeof range, extra)
                               : event->value;
    }
    if (range.action == WIRE_PUSH || range.action == WIRE_START || range.action == WIRE_EVENT)
        range.ticks = lane_ticks();
    memcpy(record.payload, &range, sizeof range);
    channel_commit(&record);
    return true;
}

static void fall_out_of_step(struct lane *lane)
{
    for (uint32_t slot = 0; slot < lane->slot_count && !lane->out_of_step; slot++)
        lane->slots[slot].intact = lane->slots[slot].depth;
    lane->out_of_step = true;
    lane->room = 0;
}

static bool get_in_step(struct agent_thread *self)
{
    struct lane *lane = &self->lane;
    for (uint32_t i = 0; i < lane->slot_count && lane->out_of_step; i++) {
        const struct lane_slot *slot = &lane->slots[i];
        struct wire_range resync = {
            .action = WIRE_RESYNC, .slot = (uint8_t)i, .id = slot->intact, .argument = slot->depth};
        if (!send_by_ring(self, resync, NULL))
            return false;
    }
    lane->out_of_step = false;
    return true;
}

// A thread that fills blocks faster than they are read waits, since the ring would only slow the recorder
// further. If that frees none, they belong to other threads, and it gives up its own.
static bool take_new_block(struct agent_thread *self)
{
    struct wire_block *block = NULL;
    uint32_t number = channel_take_block(&block);
    if (number == WIRE_NO_BLOCK && !self->lane.block)
        return false;
    if (number == WIRE_NO_BLOCK) {
        channel_wait_for_blocks();
        number = channel_take_block(&block);
    }
    if (block)
        block->used = 0;
    struct wire_range notice = {.tid = self->tid, .place.block = (uint16_t)number};
    if (!channel_send_patiently(WIRE_BLOCK, &notice, sizeof notice, NULL, 0)) {
        if (block)
            channel_return_block(number);
        return false;
    }
    // A sample in between must not find the new number with the old block.
    self->lane.block = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    self->lane.block_number = number;
    atomic_signal_fence(memory_order_seq_cst);
    self->lane.block = block;
    self->lane.room = block ? WIRE_BLOCK_WORDS : 0;
    return block != NULL;
}

static inline void write_to_block(struct lane *lane, enum wire_action action, uint32_t slot,
                                  const struct lane_event *event, uint64_t ticks)
{
    uint32_t used = WIRE_BLOCK_WORDS - lane->room;
    uint64_t *words = lane->block->words, payload = event ? event->payload : 0;
    __builtin_prefetch(words + used + PREFETCHED_WORDS, true); // the recorder's core had it last
    words[used++] =
        ticks << WIRE_TICKS_SHIFT | slot << WIRE_SLOT_SHIFT | payload << WIRE_PAYLOAD_SHIFT | action;
    if (event)
        words[used++] = event->label;
    if (payload)
        words[used++] = event->value;
    lane->room = WIRE_BLOCK_WORDS - used;
    atomic_store_explicit(&lane->block->used, used, memory_order_release);
}

// When all blocks are taken, as by thousands of threads, the ring serves.
__attribute__((noinline)) static void send_slowly(struct agent_thread *self, enum wire_action action,
                                                  uint32_t slot, const struct lane_event *event)
{
    if (!channel_is_open())
        return;
    uint64_t before = lane_ticks();
    bool sent = get_in_step(self);
    if (sent && !(event && event->payload == WIRE_PARTS) && take_new_block(self))
        write_to_block(&self->lane, action, slot, event, action == WIRE_PUSH ? lane_ticks() : before);
    else
        sent =
            sent &&
            send_by_ring(self, (struct wire_range){.action = (uint8_t)action, .slot = (uint8_t)slot}, event);
    if (!sent && action != WIRE_MARK)
        fall_out_of_step(&self->lane);
    if (!sent && action != WIRE_POP) // the recorder counts a range whose pop is missing
        count_loss();
}

static inline void send_event(struct agent_thread *self, enum wire_action action, uint32_t slot,
                              const struct lane_event *event, uint64_t ticks)
{
    if (__builtin_expect(self->lane.room >= LONGEST_EVENT && !(event && event->payload == WIRE_PARTS), true))
        write_to_block(&self->lane, action, slot, event, ticks);
    else
        send_slowly(self, action, slot, event);
}

static inline struct lane_slot *find_slot(struct lane *lane, uint64_t domain)
{
    for (struct lane_slot *slot = lane->slots; slot < lane->slots + lane->slot_count; slot++)
        if (slot->domain == domain)
            return slot;
    return NULL;
}

static struct lane_slot *add_slot(struct lane *lane, uint64_t domain)
{
    struct lane_slot *slot = lane->slots;
    while (slot < lane->slots + lane->slot_count && (slot->depth || lane->slot_count < WIRE_SLOTS))
        slot++;
    if (slot == lane->slots + WIRE_SLOTS)
        return NULL;
    lane->slot_count = MAX(lane->slot_count, (uint32_t)(slot - lane->slots) + 1);
    *slot = (struct lane_slot){.domain = domain};
    return slot;
}

int lane_push(uint64_t domain, const struct lane_event *event, uint64_t ticks)
{
    struct agent_thread *self = enter();
    if (!self)
        return -1;
    domain &= ~(uint64_t)WIRE_NAMED_DEFAULT;
    struct lane_slot *slot = find_slot(&self->lane, domain);
    int depth = -1;
    if (slot || (slot = add_slot(&self->lane, domain)) != NULL) {
        if (!(domain & WIRE_EXCLUDED))
            send_event(self, WIRE_PUSH, (uint32_t)(slot - self->lane.slots), event, ticks);
        depth = (int)(slot->depth++ & INT32_MAX);
    } else {
        count_loss();
    }
    leave(self);
    return depth;
}

int lane_pop(uint64_t domain)
{
    uint64_t ticks = lane_ticks();
    struct agent_thread *self = enter();
    if (!self)
        return -1;
    struct lane_slot *slot = find_slot(&self->lane, domain & ~(uint64_t)WIRE_NAMED_DEFAULT);
    int depth = -1;
    if (slot && slot->depth) {
        if (!(domain & WIRE_EXCLUDED))
            send_event(self, WIRE_POP, (uint32_t)(slot - self->lane.slots), NULL, ticks);
        depth = (int)(--slot->depth & INT32_MAX);
        slot->intact = MIN(slot->intact, slot->depth);
    } else if (!(domain & WIRE_EXCLUDED)) {
        channel_note(WIRE_POP_WITHOUT_PUSH);
    }
    leave(self);
    return depth;
}

void lane_pop_at(uint64_t domain, int depth)
{
    struct agent_thread *self = enter();
    if (!self)
        return;
    struct lane_slot *slot = find_slot(&self->lane, domain & ~(uint64_t)WIRE_NAMED_DEFAULT);
    bool is_inner = slot && (uint64_t)depth + 1 < slot->depth && !(domain & WIRE_EXCLUDED);
    if (is_inner) {
        struct wire_range pop = {.action = WIRE_POP,
                                 .slot = (uint8_t)(slot - self->lane.slots),
                                 .id = slot->depth - 1 - (uint32_t)depth};
        if (!get_in_step(self) || !send_by_ring(self, pop, NULL))
            fall_out_of_step(&self->lane);
        slot->depth--;
        slot->intact = MIN(slot->intact, (uint32_t)depth);
    }
    leave(self);
    if (!is_inner)
        lane_pop(domain);
}

void lane_mark(const struct lane_event *event)
{
    struct agent_thread *self = enter();
    if (self) {
        send_event(self, WIRE_MARK, 0, event, lane_ticks());
        leave(self);
    }
}

void lane_act(enum wire_action action, uint64_t id, const struct lane_event *event)
{
    struct agent_thread *self = enter();
    if (!self)
        return;
    self->lane.has_tasks |= action == WIRE_BIND;
    if (!send_by_ring(self, (struct wire_range){.action = (uint8_t)action, .id = id}, event) &&
        action != WIRE_IN_TASK)
        count_loss();
    leave(self);
}

int32_t lane_tid(void)
{
    const struct agent_thread *self = this_thread ? this_thread : adopt();
    return self ? self->tid : 0;
}

void lane_restart_in_child(struct lane *lane)
{
    lane->block = NULL;
    lane->room = 0;
    for (uint32_t slot = 0; slot < lane->slot_count; slot++) {
        lane->slots[slot].intact = 0;
        lane->out_of_step |= lane->slots[slot].depth > 0;
    }
}
