#include "target/agent/heap/backtrace.h"

#include "common/arch/arch.h"
#include "common/base/numbers.h"

// Counts the frames of the previous stack, from the root, whose saved return addresses are still in place.
// Some of them may belong to calls that have returned.
static size_t count_intact(const struct backtrace *trace, uint64_t sp)
{
    const struct backtrace_frame *frame = trace->frames + 1, *end = trace->frames + trace->count;
    while (frame < end && frame->sp >= sp &&
           (*frame->caller_pc_at & ARCH_CODE_ADDRESS_BITS) == frame[-1].pc &&
           (!frame->caller_fp_at || *frame->caller_fp_at == frame[-1].fp))
        frame++;
    return MIN((size_t)(frame - trace->frames), trace->count);
}

static inline bool is_within(uint64_t address, uint64_t sp, uint64_t stack_high)
{
    return address >= sp && address <= stack_high - sizeof address && address % sizeof address == 0;
}

// Puts the frames from `first` to the end of the array, which run from the root, after the first `kept`.
static void join(struct backtrace *trace, size_t kept, size_t first)
{
    struct backtrace_frame *to = trace->frames + kept;
    for (const struct backtrace_frame *from = trace->frames + first; from < trace->frames + BACKTRACE_DEEPEST;
         from++, to++) {
        bool has_caller = to > trace->frames, caller_needs_fp = has_caller && to[-1].needs_fp;
        uint64_t hash = ((has_caller ? to[-1].hash : 0) ^ from->pc) * UINT64_C(0x9e3779b97f4a7c15);
        *to = (struct backtrace_frame){from->pc,
                                       from->sp,
                                       from->fp,
                                       from->caller_pc_at,
                                       caller_needs_fp ? from->caller_fp_at : NULL,
                                       hash ^ hash >> 32,
                                       from->needs_fp || (caller_needs_fp && !from->caller_fp_at)};
    }
    trace->count = (size_t)(to - trace->frames);
}

bool backtrace_update(struct backtrace *trace, struct wire_rules rules, const struct backtrace_start *start)
{
    if (trace->stack_high != start->stack_high || trace->unloads != start->unloads) {
        trace->stack_high = start->stack_high;
        trace->unloads = start->unloads;
        trace->count = 0;
    }
    uint64_t pc = start->pc, sp = start->sp, fp = start->fp;
    // The first `kept` frames are the previous stack's. New frames are collected from the end of the array
    // downwards, until one of them matches a kept frame or the root is reached.
    size_t kept = count_intact(trace, sp), first = BACKTRACE_DEEPEST;
    for (;;) {
        while (kept && trace->frames[kept - 1].sp < sp)
            kept--;
        const struct backtrace_frame *old = kept ? &trace->frames[kept - 1] : NULL;
        if (old && old->sp == sp && old->pc == pc && (!old->needs_fp || old->fp == fp))
            break;

        union wire_rule rule = wire_rule_find(rules, wire_rule_key(pc, start->unloads));
        uint64_t base = rule.kind == WIRE_RULE_FROM_FP ? fp : sp;
        uint64_t caller_sp = base + (uint64_t)(int64_t)rule.frame_size;
        uint64_t pc_at = caller_sp + (uint64_t)(int64_t)rule.return_address_at;
        uint64_t fp_at = rule.frame_pointer_at ? caller_sp + (uint64_t)(int64_t)rule.frame_pointer_at : 0;
        bool is_outermost = rule.kind == WIRE_RULE_OUTERMOST;
        if (rule.kind == WIRE_RULE_UNKNOWN || first <= kept ||
            (!is_outermost && (caller_sp <= sp || !is_within(pc_at, sp, start->stack_high) ||
                               (fp_at && !is_within(fp_at, sp, start->stack_high))))) {
            trace->count = kept;
            return false;
        }
        trace->frames[--first] = (struct backtrace_frame){
            pc, sp, fp, (const uint64_t *)pc_at, (const uint64_t *)fp_at, 0, rule.kind == WIRE_RULE_FROM_FP};
        if (is_outermost) {
            kept = 0;
            break;
        }
        pc = *(const uint64_t *)pc_at & ARCH_CODE_ADDRESS_BITS;
        fp = fp_at ? *(const uint64_t *)fp_at : fp;
        sp = caller_sp;
    }
    join(trace, kept, first);
    return true;
}
