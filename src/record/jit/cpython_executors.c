#include "record/jit/cpython_executors.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/cpython/objects.h"

enum {
    PAGE = 4096,
    LARGEST_CODE = 16 << 20,
    MOST_EXECUTORS = 1 << 16,
    HEADER_LIMIT = 256,
    FURTHEST_SHIFT = 256,
    LISTING_SHARE = 20, // listing them takes at most one part in so many of the time
};

static bool read_process(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                         size_t size)
{
    (void)trust;
    return proc_read_memory(((struct executors *)memory)->reading_tid, address, out, size) == size;
}

bool executors_init(struct executors *executors, pid_t reading_tid, const struct cpython_symbols *symbols,
                    const struct cpython_jit_tables *tables)
{
    *executors = (struct executors){.memory = {read_process}, .reading_tid = reading_tid, .tables = *tables};
    return cpython_identify(symbols, &executors->memory, &executors->runtime) == CPYTHON_SUPPORTED &&
           executors->runtime.offsets.interpreter_executors;
}

static uint64_t word_at(struct executors *executors, uint64_t address)
{
    return cpython_read_word(&executors->memory, CPYTHON_SHARED, address);
}

static bool is_executor(struct executors *executors, uint64_t object)
{
    char type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(&(struct cpython_objects){&executors->runtime, &executors->memory}, object,
                              type);
    return strcmp(type, "uop_executor") == 0;
}

static bool read_fields(struct executors *executors, uint64_t address, struct executor_fields *out)
{
    const struct cpython_offsets *at = &executors->runtime.offsets;
    unsigned char copy[HEADER_LIMIT];
    size_t size = MAX(at->executor_code, at->executor_side_entry) + sizeof(uint64_t);
    if (!read_process(&executors->memory, CPYTHON_SHARED, address, copy, size))
        return false;
    *out = (struct executor_fields){
        .trace = cpython_word_in(copy, at->executor_trace),
        .length = (uint32_t)cpython_int_in(copy, at->executor_length),
        .start = cpython_word_in(copy, at->executor_code),
        .size = cpython_word_in(copy, at->executor_code_size),
        .trace_start = cpython_word_in(copy, at->executor_side_entry ?: at->executor_code),
    };
    return out->start && out->start % PAGE == 0 && out->size <= LARGEST_CODE &&
           out->trace_start - out->start < out->size;
}

static struct executor *known_at(const struct executors *executors, uint64_t address)
{
    uint32_t id = idmap_get(&executors->by_page, address / PAGE);
    return id ? &executors->all.at[id - 1] : NULL;
}

static void take_executor(struct executors *executors, uint64_t address, int64_t now_ns)
{
    struct executor_fields fields;
    if (!read_fields(executors, address, &fields))
        return;
    struct executor *known = known_at(executors, fields.start);
    if (known && memcmp(&known->fields, &fields, sizeof fields) == 0) {
        known->seen_ns = now_ns;
        return;
    }
    vec_push(&executors->all, {.fields = fields, .address = address, .seen_ns = now_ns});
    for (uint64_t offset = 0; offset < fields.size; offset += PAGE)
        idmap_put(&executors->by_page, (fields.start + offset) / PAGE, (uint32_t)executors->all.count);
}

// Up to 3.14 the interpreter has the head of a linked list there. Later it has an array, and then its length.
static uint64_t first_executor(struct executors *executors, uint64_t list)
{
    uint64_t pointer = word_at(executors, list);
    return executors->runtime.offsets.executor_next ? pointer : word_at(executors, pointer);
}

// The interpreter's state changes between patch releases, and CPython does not publish this offset. So it is
// searched for around its usual value.
static uint32_t find_list_offset(struct executors *executors, uint64_t interpreter)
{
    uint32_t usual = executors->runtime.offsets.interpreter_executors;
    for (uint32_t shift = 0; shift <= FURTHEST_SHIFT; shift += sizeof(uint64_t)) {
        if (is_executor(executors, first_executor(executors, interpreter + usual - shift)))
            return usual - shift;
        if (is_executor(executors, first_executor(executors, interpreter + usual + shift)))
            return usual + shift;
    }
    return 0;
}

static void list_interpreter(struct executors *executors, uint64_t interpreter, int64_t now_ns)
{
    if (!executors->list_offset)
        executors->list_offset = find_list_offset(executors, interpreter);
    if (!executors->list_offset)
        return;
    uint32_t next = executors->runtime.offsets.executor_next;
    uint64_t list = interpreter + executors->list_offset, pointer = word_at(executors, list);
    if (next) {
        for (size_t i = 0; pointer && i < MOST_EXECUTORS; i++, pointer = word_at(executors, pointer + next))
            take_executor(executors, pointer, now_ns);
    } else {
        uint64_t count = MIN(word_at(executors, list + sizeof(uint64_t)), MOST_EXECUTORS);
        for (size_t i = 0; i < count; i++)
            take_executor(executors, word_at(executors, pointer + i * sizeof(uint64_t)), now_ns);
    }
}

static void list_all(struct executors *executors)
{
    int64_t now_ns = clock_read_ns(CLOCK_MONOTONIC), cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (now_ns < executors->next_listing_ns)
        return;
    if (executors->all.count > MOST_EXECUTORS)
        executors_fini(executors);
    uint64_t interpreter = word_at(executors, executors->runtime.interpreters);
    for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        list_interpreter(executors, interpreter, now_ns);
        interpreter = word_at(executors, interpreter + executors->runtime.offsets.interpreter_next);
    }
    executors->listed_ns = now_ns;
    executors->next_listing_ns =
        now_ns + LISTING_SHARE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
}

struct executor *executors_find(struct executors *executors, uint64_t address, int64_t time_ns)
{
    struct executor *known = known_at(executors, address);
    if (known && known->seen_ns < time_ns && is_executor(executors, known->address))
        take_executor(executors, known->address, clock_read_ns(CLOCK_MONOTONIC));
    known = known_at(executors, address);
    // Another may have taken its place. If none has, it was freed after the sample.
    if ((!known || known->seen_ns < time_ns) && executors->listed_ns < time_ns)
        list_all(executors);
    return known_at(executors, address);
}

static void read_trace(struct executors *executors, struct executor *executor)
{
    const struct executor_fields *fields = &executor->fields;
    trace_piece_vec *pieces = &executor->pieces;
    struct executor_fields afterwards;
    executor->trace_is_read = true;
    bool is_sound = cpython_trace_read(&executors->runtime.offsets, &executors->memory, &executors->tables,
                                       fields->trace, fields->length, pieces) &&
                    fields->trace_start + pieces->at[pieces->count - 1].end <= fields->start + fields->size &&
                    read_fields(executors, executor->address, &afterwards) &&
                    memcmp(fields, &afterwards, sizeof afterwards) == 0;
    if (!is_sound)
        vec_fini(pieces);
}

bool executors_instruction_at(struct executors *executors, struct executor *executor, uint64_t address,
                              int32_t *instruction)
{
    if (!executor->trace_is_read)
        read_trace(executors, executor);
    *instruction = TRACE_NO_INSTRUCTION;
    vec_each (piece, &executor->pieces) {
        if (address - executor->fields.trace_start < piece->end) {
            *instruction = piece->instruction;
            break;
        }
    }
    return executor->pieces.count > 0;
}

void executors_fini(struct executors *executors)
{
    vec_each (executor, &executors->all)
        vec_fini(&executor->pieces);
    vec_fini(&executors->all);
    idmap_fini(&executors->by_page);
}
