#include "record/tasks/task_look.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/cpython/members.h"
#include "record/stacks/remote_code.h"

// The copies of pages are dropped when they are this many, which is a little less than fit.
enum { MOST_PAGES = 960, SET_ENTRIES_AT_ONCE = 4096 };
enum { WHOLE_PAGE = 4096, SMALL_PAGE = 512 };

static uint64_t identify(struct cpython_walk *walk, const struct cpython_code *code)
{
    struct task_look *look = (struct task_look *)walk;
    const uint64_t header[] = {code->address, code->name, code->file, code->line_table,
                               (uint64_t)code->version << 32 | (uint32_t)code->first_line};
    uint64_t key = hash_bytes(0, header, sizeof header);
    uint32_t position = idmap_get(&look->codes->by_header, key);
    if (position)
        return look->codes->identities.at[position - 1];
    uint64_t identity = remote_code_identify(look->process, walk, code);
    if (identity) {
        vec_push(&look->codes->identities, identity);
        idmap_put(&look->codes->by_header, key, (uint32_t)look->codes->identities.count);
    }
    return identity;
}

struct task_look *task_look_new(void)
{
    struct task_look *look = NEW(struct task_look);
    remote_memory_init(&look->remote);
    look->objects.memory = &look->remote.memory;
    look->walk = (struct cpython_walk){.memory = &look->remote.memory,
                                       .identify = identify,
                                       .frames = look->frames,
                                       .capacity = TASK_MOST_FRAMES};
    return look;
}

void task_look_free(struct task_look *look)
{
    if (look)
        remote_memory_fini(&look->remote);
    free(look);
}

bool task_look_begin(struct task_look *look, struct process *process, const struct cpython_runtime *runtime,
                     struct known_codes *codes)
{
    look->process = process;
    look->codes = codes;
    look->page_size = WHOLE_PAGE;
    look->walk.runtime = look->objects.runtime = runtime;
    task_look_refresh(look);
    // The list of interpreters begins with the newest.
    look->interpreter = 0;
    uint64_t next = cpython_field(&look->objects, runtime->interpreters, 0);
    for (int steps = 0; next && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        look->interpreter = next;
        next = cpython_field(&look->objects, next, runtime->offsets.interpreter_next);
    }
    return look->interpreter != 0;
}

static void refresh(struct task_look *look, const page_vec *likely)
{
    look->refreshed_ns = clock_now_ns();
    look->ring_head = look->process->shared->ring.head;
    remote_memory_begin_sized(&look->remote, look->process->pid, look->page_size, likely);
}

void task_look_use_small_pages(struct task_look *look, const page_vec *likely)
{
    look->page_size = SMALL_PAGE;
    refresh(look, likely);
}

void task_look_refresh(struct task_look *look)
{
    refresh(look, NULL);
}

void task_look_make_room(struct task_look *look)
{
    if (look->remote.count < MOST_PAGES)
        return;
    look->page_size = WHOLE_PAGE; // there is much to read, so fewer system calls matter more
    task_look_refresh(look);
}

void task_look_list_set(struct task_look *look, uint64_t set, uint64_t tag, address_vec *out)
{
    uint64_t table = 0;
    uint64_t size = cpython_locate_set(&look->objects, set, &table);
    struct cpython_set_entry entries[SET_ENTRIES_AT_ONCE];
    for (uint64_t first = 0; first < size && out->count < TASK_MOST_LISTED; first += COUNT_OF(entries)) {
        size_t count = MIN(size - first, COUNT_OF(entries));
        if (!cpython_copy(&look->objects, table + first * sizeof *entries, entries, count * sizeof *entries))
            return;
        // Which entries are used is too irregular for a branch.
        vec_reserve(out, out->count + count);
        for (size_t i = 0; i < count; i++) {
            out->at[out->count] = entries[i].key + tag;
            out->count += cpython_set_entry_is_used(entries[i]);
        }
    }
}

void task_look_list_threads(struct task_look *look, address_vec *out)
{
    const struct cpython_offsets *at = &look->objects.runtime->offsets;
    out->count = 0;
    uint64_t thread = cpython_field(&look->objects, look->interpreter, at->interpreter_threads);
    while (thread && out->count < CPYTHON_MOST_THREADS) {
        vec_push(out, thread);
        thread = cpython_field(&look->objects, thread, at->thread_next);
    }
}

struct python_name task_look_name_frame(struct task_look *look, uint64_t frame)
{
    cpython_clear_walk(&look->walk);
    if (!cpython_add_frame(&look->walk, frame) || !look->walk.count)
        return (struct python_name){.name = "", .path = ""};
    return python_codes_name(look->process->recording, &look->process->codes, &look->frames[0]);
}

uint64_t task_look_hash_floats(struct task_look *look, uint64_t frame, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        double value;
        if (cpython_read_float(&look->objects, cpython_local(&look->objects, frame, i), &value))
            hash = hash_word(hash, double_to_bits(value)) | 1;
    }
    return hash;
}

bool python_name_is(struct python_name function, const char *name, const char *end_of_path)
{
    const char *dot = strrchr(function.name, '.');
    return strcmp(dot ? dot + 1 : function.name, name) == 0 && text_ends_with(function.path, end_of_path);
}

void known_codes_fini(struct known_codes *codes)
{
    idmap_fini(&codes->by_header);
    vec_fini(&codes->identities);
}
