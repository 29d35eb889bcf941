// Reports, in the summary, the resident memory and what it is made of. Also reports growth that no allocation
// explains: memory outside the heap, and pages that forked processes have copied by writing to them.
#include "analysis/measures/resident.h"
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/alloc.h"

#define NOTABLE_BYTES (INT64_C(32) << 20)

enum size {
    RESIDENT,     // RSS
    PROPORTIONAL, // PSS, in which each shared page is divided among its users
    FILES,        // the part of the PSS that is mapped files
    SHARED,       // the part of the PSS that is shared memory
    UNTOUCHED,    // allocated, but never written to
    RESERVED,     // address space that is no part of the heap
    COPIED,       // shared at a fork, and written to since
    HEAP,         // the live blocks
    SIZE_COUNT
};

// Each size over time. A level is a stretch of time in which a size stayed the same.
struct sizes {
    struct levels of[SIZE_COUNT];
    bool knows_overlap; // the recording says which part of the RSS is shared between processes
};

static uint32_t process_of(void *result, const struct event *allocation)
{
    return ((const struct result *)result)->threads.at[allocation->thread].process;
}

static bool read_sizes(struct selection *selection, struct sizes *out, struct error *err)
{
    static const enum event_kind kinds[HEAP] = {EVENT_RESIDENT, EVENT_PROPORTIONAL, EVENT_FILE_BACKED,
                                                EVENT_SHARED,   EVENT_UNTOUCHED,    EVENT_RESERVED,
                                                EVENT_COPIED};
    for (int size = 0; size < SIZE_COUNT; size++) {
        struct levels *levels = &out->of[size];
        bool is_read;
        if (size == RESIDENT)
            is_read = resident_read_levels(levels, selection, false, &out->knows_overlap, err);
        else if (size == HEAP)
            is_read = heap_read_levels(levels, selection, process_of, selection->result, err);
        else
            is_read = levels_read(levels, selection, kinds[size], false, err);
        if (!is_read)
            return false;
        levels_seal(levels, selection->result);
    }
    return true;
}

static void sizes_fini(struct sizes *sizes)
{
    for (int size = 0; size < SIZE_COUNT; size++)
        levels_fini(&sizes->of[size]);
}

static void add_resident(const struct selection *selection, const struct sizes *sizes, struct table *out)
{
    int64_t bytes = levels_highest(&sizes->of[RESIDENT], selection).bytes;
    int64_t limit = selection->result->memory_limit;
    if (!bytes)
        return;
    struct finding finding = {.section = "notes"};
    finding.title =
        findings_say(selection, "Resident memory reached %s%s%s", findings_size(selection, bytes),
                     limit ? ", under a limit of " : "", limit ? findings_size(selection, limit) : "");
    if (selection->totals.processes > 1)
        finding.detail = sizes->knows_overlap ? "Pages that processes share count once."
                                              : "Pages that processes share count once for each.";
    finding.next_command = findings_command(selection, "timeline", "--metric", "rss");
    findings_add(out, finding);
}

// What the PSS was made of at its peak, in bytes.
struct parts {
    int64_t time_ns;
    int64_t all, heap, files, shared, other; // the last four add up to the first
    int64_t untouched, reserved, copied;
};

// Each part is limited to what the earlier ones leave. Anonymous shared memory also counts as heap, and an
// estimate of the heap can be larger than the memory that is there.
static struct parts find_parts(const struct selection *selection, const struct sizes *sizes)
{
    struct level most = levels_highest(&sizes->of[PROPORTIONAL], selection);
    int64_t at[SIZE_COUNT];
    for (int size = 0; size < SIZE_COUNT; size++)
        at[size] = MAX(levels_at(&sizes->of[size], most.from_ns), 0);
    struct parts parts = {.time_ns = most.from_ns,
                          .all = most.bytes,
                          .files = MIN(at[FILES], most.bytes),
                          .untouched = MIN(at[UNTOUCHED], at[HEAP]),
                          .reserved = at[RESERVED],
                          .copied = at[COPIED]};
    parts.heap = MIN(at[HEAP] - parts.untouched, parts.all - parts.files);
    parts.shared = MIN(at[SHARED], parts.all - parts.files - parts.heap);
    parts.other = parts.all - parts.files - parts.heap - parts.shared;
    return parts;
}

static void add_parts(const struct selection *selection, const struct parts *parts, struct table *out)
{
    SCOPED(drop_vec) buffer detail = {0};
    buffer_printf(&detail, "%s is files, ", findings_size(selection, parts->files));
    int64_t other = parts->other;
    if (parts->shared >= NOTABLE_BYTES / 8)
        buffer_printf(&detail, "%s shared memory, ", findings_size(selection, parts->shared));
    else
        other += parts->shared;
    buffer_printf(&detail, "and %s other memory.", findings_size(selection, other));
    if (selection->result->attached_pid)
        buffer_add_text(&detail, " That includes the blocks that were allocated before plait attached.");
    if (parts->untouched >= NOTABLE_BYTES)
        buffer_printf(&detail, " Another %s was allocated but untouched.",
                      findings_size(selection, parts->untouched));
    if (parts->reserved >= NOTABLE_BYTES)
        buffer_printf(&detail, " %s of address space was reserved, outside the heap.",
                      findings_size(selection, parts->reserved));
    const char *about = selection->result->memory_interval == HEAP_EXACT ? "" : "about ";
    struct finding finding = {.section = "notes", .code = "resident_parts"};
    finding.title = findings_say(selection, "The heap explains %s%s of the %s in use (PSS) after %s", about,
                                 findings_size(selection, parts->heap), findings_size(selection, parts->all),
                                 findings_time(selection, parts->time_ns));
    finding.detail = findings_say(selection, "%s", detail.at);
    finding.next_command = findings_command(selection, "timeline", "--metric", "heap");
    findings_add(out, finding);
}

static bool add_outside_heap(struct selection *selection, const struct parts *parts, struct table *out,
                             struct error *err)
{
    int64_t unexplained = parts->other - parts->copied;
    if (unexplained < 4 * NOTABLE_BYTES || unexplained < parts->all / 2 || selection->result->attached_pid)
        return true;
    struct finding finding = {.section = "diagnoses", .code = "outside_heap"};
    if (!findings_explain_outside_heap(selection, parts->time_ns, unexplained, &finding.detail, err))
        return false;
    finding.title = findings_say(selection, "Most memory is outside the heap: %s of %s belongs to no line",
                                 findings_size(selection, unexplained), findings_size(selection, parts->all));
    finding.next_command = findings_command(selection, "timeline", "--metric", "pss");
    findings_add(out, finding);
    return true;
}

// Sums the bytes by which processes' heaps shrank between two moments. Heaps that grew are left out.
static int64_t sum_shrinkage(const struct result *result, const struct levels *heap, int64_t from_ns,
                             int64_t to_ns)
{
    SCOPED(drop_memory) int64_t *growth = alloc_zeroed(result->processes.count, sizeof *growth);
    vec_each (change, &heap->changes)
        growth[change->series] += change->time_ns > from_ns && change->time_ns <= to_ns ? change->bytes : 0;
    int64_t bytes = 0;
    for (size_t process = 0; process < result->processes.count; process++)
        bytes += MAX(-growth[process], 0);
    return bytes;
}

// A child's pages also become private when its parent frees them or ends, and that takes no more memory. So
// the copies are reported only if memory is in use that neither the heap nor files explain.
static void add_copy_on_write(const struct selection *selection, const struct sizes *sizes, struct table *out)
{
    const struct levels *copies = &sizes->of[COPIED];
    struct level most = levels_highest(copies, selection);
    int64_t workers = 0, forked_ns = most.from_ns;
    vec_each (part, &copies->parts) {
        const struct result_process *process = &selection->result->processes.at[part->process];
        bool is_alive = process->start_ns <= most.from_ns && most.from_ns <= process->end_ns;
        workers += is_alive;
        forked_ns = is_alive ? MIN(forked_ns, process->start_ns) : forked_ns;
    }
    int64_t used = levels_at(&sizes->of[PROPORTIONAL], most.from_ns);
    int64_t files = levels_at(&sizes->of[FILES], most.from_ns);
    int64_t touched_heap =
        levels_at(&sizes->of[HEAP], most.from_ns) - levels_at(&sizes->of[UNTOUCHED], most.from_ns);
    int64_t freed = sum_shrinkage(selection->result, &sizes->of[HEAP], forked_ns, most.from_ns);
    int64_t unexplained = used - files - touched_heap - freed;
    bool is_large =
        most.bytes >= NOTABLE_BYTES && most.bytes >= used / 5 && most.bytes >= workers * (NOTABLE_BYTES / 2);
    if (!is_large || unexplained < most.bytes / 2)
        return;
    struct finding finding = {.section = "diagnoses", .code = "copy_on_write"};
    finding.title =
        findings_say(selection, "Copy-on-write: %d forked process%s grew by %s without allocating",
                     (int)workers, workers == 1 ? "" : "es", findings_size(selection, most.bytes));
    finding.detail = "Pages that were shared at the fork have been written to, and even reading a "
                     "Python object writes its reference count. Keep shared data in arrays, and call "
                     "gc.freeze() before the fork.";
    finding.next_command = findings_command(selection, "timeline --group-by pid", "--metric", "pss");
    findings_add(out, finding);
}

bool findings_add_resident(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(sizes_fini) struct sizes sizes = {0};
    // Resident memory belongs to whole processes, so a finer filter cannot apply to it.
    if (query_filtered_keys(selection->query) & (FRAME_KEYS | RANGE_KEYS | 1 << KEY_THREAD | 1 << KEY_TID))
        return true;
    if (!read_sizes(selection, &sizes, err))
        return false;
    add_copy_on_write(selection, &sizes, out);
    add_resident(selection, &sizes, out);
    struct parts parts = find_parts(selection, &sizes);
    if (parts.all)
        add_parts(selection, &parts, out);
    return add_outside_heap(selection, &parts, out, err);
}
