#include "record/waits/futex_users.h"

#include "common/base/text.h"
#include "record/waits/wait_source.h"

struct search {
    uint64_t address;
    enum wire_object found;
};

static void match_function(void *context, const char *name, const Elf64_Sym *symbol)
{
    static const struct {
        const char *prefix;
        enum wire_object object;
    } functions[] = {{"pthread_mutex_", WIRE_ON_MUTEX},
                     {"pthread_rwlock_", WIRE_ON_RWLOCK},
                     {"pthread_cond_", WIRE_ON_CONDITION},
                     {"pthread_barrier_", WIRE_ON_BARRIER},
                     {"sem_", WIRE_ON_SEMAPHORE}};
    struct search *search = context;
    for (size_t i = 0; search->address - symbol->st_value < symbol->st_size && i < COUNT_OF(functions); i++)
        if (text_starts_with(name, functions[i].prefix))
            search->found = functions[i].object;
}

static enum wire_object object_of_frame(struct process *process, const struct native_frame *frame)
{
    uint32_t known = idmap_get(&waits_of_process(process)->futex_users, frame->pc);
    struct frame_site at;
    if (!known && address_space_find(&process->space, frame->pc, false, &at) && at.library) {
        struct search search = {at.address - 1, WIRE_ON_FUTEX};
        image_each_symbol(at.library->named.image, SHT_DYNSYM, match_function, &search);
        known = search.found;
        idmap_put(&waits_of_process(process)->futex_users, frame->pc, known);
    }
    return known ? known : WIRE_ON_FUTEX;
}

enum wire_object futex_users_find(struct process *process)
{
    const struct native_stack *stack = &process->work.native;
    const struct library *libc = stack->frames.count ? stack->frames.at[0].library : NULL;
    size_t depth = 1;
    while (depth < stack->frames.count && stack->frames.at[depth].library == libc)
        depth++;
    if (!libc || depth >= stack->frames.count)
        return WIRE_ON_FUTEX;
    // sem_wait makes a tail call to a function that libc does not export, and so leaves no name.
    enum wire_object object = object_of_frame(process, &stack->frames.at[depth - 1]);
    const struct library *caller = stack->frames.at[depth].library;
    if (caller && (object == WIRE_ON_FUTEX || object == WIRE_ON_SEMAPHORE)) {
        if (caller->named.origin == ORIGIN_INTERPRETER)
            return WIRE_ON_PYTHON_LOCK;
        if (text_starts_with(text_file_name(caller->named.path), "_multiprocessing."))
            return WIRE_ON_NAMED_SEMAPHORE;
    }
    return object;
}
