#include "record/stacks/greenlet_stack.h"

#include "common/base/text.h"
#include "record/callers/caller.h"

bool greenlet_stack_is_library(const char *path)
{
    return text_starts_with(text_file_name(path), "_greenlet.");
}

static void note_entry(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct code_range *entry = context;
    if (text_starts_with(name, "_ZN8greenlet12UserGreenlet15inner_bootstrapE"))
        *entry = (struct code_range){symbol->st_value, symbol->st_value + symbol->st_size};
}

struct code_range greenlet_stack_find_entry(const char *path, const struct image *image)
{
    struct code_range entry = {0};
    if (greenlet_stack_is_library(path))
        image_each_symbol(image, SHT_DYNSYM, note_entry, &entry);
    return entry;
}

size_t greenlet_stack_count_own(const struct cpython_frame *frames, size_t count)
{
    size_t own = 0;
    while (own < count && frames[own].kind != CPYTHON_PARENT)
        own++;
    return own;
}

bool greenlet_stack_is_switching(const struct cpython_frame *frames, size_t count)
{
    return count && frames[0].kind == CPYTHON_SWITCH;
}

void greenlet_stack_make_switch(struct process *process, const struct interleave_input *input, id_vec *out)
{
    out->count = 0;
    vec_push(out, catalog_marker(process->recording->catalog, MARKER_GREENLET_SWITCH));
    for (size_t i = 0; i < input->python_count; i++)
        if (input->python[i].location)
            vec_push(out, input->python[i].location);
    if (input->python_gap)
        vec_push(out, input->python_gap);
}

void greenlet_stack_append_parents(struct process *process, const struct cpython_frame *frames, size_t count,
                                   id_vec *stack)
{
    for (size_t first = 1; first < count;) {
        size_t end = first + greenlet_stack_count_own(frames + first, count - first);
        SCOPED(caller_fini) struct caller parent = {0};
        for (size_t i = first; i < end; i++)
            if (frames[i].kind == CPYTHON_FRAME)
                vec_push(&parent.stack, python_codes_locate(process->recording, &process->codes, &frames[i]));
        caller_append_to(&parent, process->recording->catalog, MARKER_GREENLET, stack);
        first = end + 1;
    }
}
