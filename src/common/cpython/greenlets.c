#include "common/cpython/greenlets.h"

#include "common/arch/arch.h"
#include "common/base/numbers.h"

enum { WORD = sizeof(uint64_t), MOST_WORDS = 48, MOST_PARENTS = 256 };

// Words of an implementation, counted from `stack_stop`.
enum { STACK_START = -1, CONTEXT = 4, TOP_FRAME = 5 };
// From greenlet 3.1 an implementation has its object in this word. Before, that came first after the base.
enum { OBJECT_IN_BASE = 1 };

#define STACK_STOP_OF_MAIN UINT64_MAX

static bool copy(const struct greenlet_reader *reader, uint64_t address, void *out, size_t size)
{
    struct cpython_memory *memory = reader->objects.memory;
    return address % WORD == 0 && memory->read(memory, reader->trust, address, out, size);
}

static uint64_t word_at(const struct greenlet_reader *reader, uint64_t address)
{
    return cpython_read_word(reader->objects.memory, reader->trust, address);
}

// The object has a list of weak references, a dict, and then this pointer.
uint64_t greenlet_implementation_of(const struct greenlet_reader *reader, uint64_t object)
{
    return word_at(reader, object + reader->objects.runtime->offsets.object_size + 2 * (uint64_t)WORD);
}

// On Python 3.12, greenlet before 3.0.3 cut a greenlet's top frame off from its callers, and kept the link in
// one more word.
static bool hides_callers(const struct cpython_runtime *runtime, const uint64_t *words, uint64_t main,
                          struct greenlet_layout layout)
{
    enum { WORDS_WITHOUT_THE_LINK = 13 };
    bool has_shims = runtime->offsets.frame_owner && !runtime->offsets.frame_is_entry;
    return has_shims && words[OBJECT_IN_BASE] != main &&
           layout.base_size - layout.stack_stop != WORDS_WITHOUT_THE_LINK;
}

bool greenlet_learn_layout(struct greenlet_reader *reader, uint64_t main)
{
    enum { FIRST_STOP = 7, LAST_STOP = 10, LEAST_WORDS = 16 };
    bool has_contexts = reader->objects.runtime->offsets.thread_context != 0;
    uint64_t implementation = has_contexts ? greenlet_implementation_of(reader, main) : 0;
    uint64_t words[MOST_WORDS];
    uint32_t count = MOST_WORDS;
    // The size is not known yet, and the object may be the last in its mapping.
    while (implementation && count >= LEAST_WORDS &&
           !copy(reader, implementation, words, count * sizeof *words))
        count--;
    if (!implementation || count < LEAST_WORDS)
        return false;

    struct greenlet_layout layout = {.stack_stop = FIRST_STOP};
    while (layout.stack_stop <= LAST_STOP && words[layout.stack_stop] != STACK_STOP_OF_MAIN)
        layout.stack_stop++;
    // In every version, a main greenlet's own members are its object and its thread.
    layout.base_size = layout.stack_stop + TOP_FRAME + 1;
    while (layout.base_size < count && words[layout.base_size] != main)
        layout.base_size++;
    if (layout.stack_stop > LAST_STOP || layout.base_size + 1 >= count || layout.base_size + 4 > MOST_WORDS ||
        hides_callers(reader->objects.runtime, words, main, layout))
        return false;
    reader->layout = layout;
    return true;
}

bool greenlet_read(const struct greenlet_reader *reader, uint64_t object, struct greenlet *out)
{
    uint32_t stop = reader->layout.stack_stop, base_size = reader->layout.base_size;
    uint64_t implementation = object && base_size ? greenlet_implementation_of(reader, object) : 0;
    uint64_t words[MOST_WORDS];
    if (!implementation || !copy(reader, implementation, words, (base_size + 2) * sizeof *words))
        return false;
    *out = (struct greenlet){.object = object,
                             .implementation = implementation,
                             .top_frame = words[stop + TOP_FRAME],
                             .context = words[stop + CONTEXT],
                             .stack_stop = words[stop],
                             .is_active = words[(int)stop + STACK_START] != 0};
    if (out->stack_stop == STACK_STOP_OF_MAIN) {
        out->main = object;
        out->thread = words[base_size + 1];
        return words[base_size] == object;
    }
    if (words[OBJECT_IN_BASE] != object && words[base_size] != object)
        return false;
    // Any other greenlet goes on with its main greenlet, the function that it runs, and its parent.
    uint32_t main_at = base_size + (words[OBJECT_IN_BASE] != object);
    out->main = words[main_at];
    out->parent = word_at(reader, implementation + (main_at + 2) * sizeof *words);
    return out->stack_stop && out->main && out->parent;
}

uint64_t greenlet_of_implementation(const struct greenlet_reader *reader, uint64_t implementation)
{
    const uint32_t places[] = {OBJECT_IN_BASE, reader->layout.base_size};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t object = word_at(reader, implementation + places[i] * (uint64_t)WORD);
        if (object && greenlet_implementation_of(reader, object) == implementation)
            return object;
    }
    return 0;
}

bool greenlet_read_thread(struct greenlet_reader *reader, uint64_t variable, struct greenlet_thread *out)
{
    uint64_t state = word_at(reader, variable);
    struct greenlet main;
    return state && copy(reader, state, out, sizeof *out) && greenlet_learn_layout(reader, out->main) &&
           greenlet_read(reader, out->main, &main) && main.thread == state;
}

// glibc gives each thread a table (the DTV) with the block of thread-locals of each library. The thread's
// descriptor points to the table's second entry, and its first has its length.
uint64_t greenlet_find_variable(const struct cpython_objects *objects, uint64_t pthread)
{
    enum { TABLE_IN_DESCRIPTOR = WORD, ENTRY = 2 * WORD, MOST_ENTRIES = 1024, LARGEST_BLOCK = 3 * WORD };
    struct greenlet_reader reader = {.objects = *objects, .trust = CPYTHON_SHARED};
    uint64_t table = ARCH_ELF_MACHINE == EM_X86_64 ? word_at(&reader, pthread + TABLE_IN_DESCRIPTOR) : 0;
    uint64_t length = table ? word_at(&reader, table - ENTRY) : 0;
    for (uint64_t entry = MIN(length, MOST_ENTRIES); entry > 0; entry--) {
        uint64_t block = word_at(&reader, table + entry * ENTRY);
        if (!block || block % WORD)
            continue;
        struct greenlet_thread thread;
        for (uint64_t variable = block; variable < block + LARGEST_BLOCK; variable += WORD)
            if (greenlet_read_thread(&reader, variable, &thread))
                return variable;
    }
    return 0;
}

// From Python 3.12 a chain of frames leads through shims on the C stack. greenlet links around them before it
// lets another greenlet have the stack, so a shim is to be trusted only as a switch begins.
static bool add_saved_frames(struct cpython_walk *walk, uint64_t top_frame, bool may_have_shims,
                             uint64_t *addresses)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    uint64_t frame = top_frame;
    if (!cpython_has_trait(walk->runtime->minor, CPYTHON_HAS_FRAME_OBJECTS)) // f_frame follows f_back
        frame = cpython_read_word(walk->memory, CPYTHON_OWN, top_frame + at->object_size + WORD);
    if (!frame)
        return false;
    for (size_t steps = 0; frame; steps++) {
        walk->cut = walk->count + 2 > walk->capacity || steps > 2 * walk->capacity;
        if (walk->cut)
            return true;
        unsigned char head[128];
        size_t size = MAX(at->frame_previous + WORD, at->frame_owner + 1);
        if (!walk->memory->read(walk->memory, CPYTHON_OWN, frame, head, size))
            return false;
        if (addresses)
            addresses[walk->count] = frame;
        bool is_shim = at->frame_owner && head[at->frame_owner] >= CPYTHON_OWNER_SHIM;
        if (is_shim ? !may_have_shims : !cpython_add_frame(walk, frame))
            return false;
        frame = cpython_word_in(head, at->frame_previous);
    }
    return true;
}

bool greenlet_add_frames(struct cpython_walk *walk, const struct greenlet *greenlet, uint64_t *addresses)
{
    return greenlet->top_frame && add_saved_frames(walk, greenlet->top_frame, false, addresses);
}

static bool ends_with(struct cpython_memory *memory, const struct cpython_contents *text, const char *suffix)
{
    unsigned char bytes[32 * sizeof(uint32_t)];
    size_t length = strlen(suffix), size = length * text->width;
    if (text->length < length || size > sizeof bytes ||
        !memory->read(memory, CPYTHON_OWN, text->address + (text->length - length) * text->width, bytes,
                      size))
        return false;
    for (size_t i = 0; i < length; i++)
        if (bytes[i * text->width] != (unsigned char)suffix[i])
            return false;
    return true;
}

// Whether the outermost frame so far is that of a hub. A walk keeps the last code object that it has read.
static bool ends_in_hub(const struct cpython_walk *walk)
{
    struct cpython_code_contents code;
    if (!walk->code_identity || walk->cut ||
        !cpython_locate_contents(walk->runtime, walk->memory, CPYTHON_OWN, &walk->code, &code))
        return false;
    return ends_with(walk->memory, &code.name, "run") &&
           (ends_with(walk->memory, &code.file, "/gevent/hub.py") ||
            ends_with(walk->memory, &code.file, "/eventlet/hubs/hub.py"));
}

// During a switch the thread's state and its C stack are partly one greenlet's and partly another's. The
// switch counts for the greenlet that leaves, which has saved its frames by then, or has none left.
static void restart_in_switch(struct cpython_walk *walk, const struct greenlet *leaving)
{
    walk->count = walk->inner_count = walk->code_identity = 0;
    walk->cut = false;
    walk->frames[walk->count++] = (struct cpython_frame){.kind = CPYTHON_SWITCH};
    walk->torn = leaving->top_frame && !add_saved_frames(walk, leaving->top_frame, true, NULL);
}

// Returns false, and adds nothing, for a parent that is a hub or whose frames cannot be read.
static bool add_parent(struct cpython_walk *walk, const struct greenlet *parent, bool is_switching)
{
    size_t count = walk->count, inner_count = walk->inner_count;
    walk->frames[walk->count++] = (struct cpython_frame){.kind = CPYTHON_PARENT};
    bool is_read = greenlet_add_frames(walk, parent, NULL);
    bool is_added = is_read && !ends_in_hub(walk);
    // At the end of a switch to the parent, that is taking its frames back.
    walk->torn = !is_read && is_switching;
    if (!is_added)
        walk->count = count;
    walk->inner_count = inner_count;
    return is_added;
}

void greenlet_complete_walk(struct cpython_walk *walk, uint64_t variable)
{
    struct greenlet_reader reader = {.objects = {walk->runtime, walk->memory}, .trust = CPYTHON_OWN};
    struct greenlet_thread thread;
    struct greenlet greenlet;
    if (!variable || !walk->capacity || !greenlet_read_thread(&reader, variable, &thread) ||
        !greenlet_read(&reader, thread.running, &greenlet) || greenlet.main != thread.main)
        return;
    walk->greenlet = greenlet.parent ? greenlet.object : 0;
    bool is_switching = greenlet.top_frame || !greenlet.is_active;
    if (is_switching)
        restart_in_switch(walk, &greenlet);
    if (!greenlet.parent || walk->torn || ends_in_hub(walk))
        return;
    for (int steps = 0; steps < MOST_PARENTS && !walk->cut && walk->count < walk->capacity; steps++) {
        if (!greenlet_read(&reader, greenlet.parent, &greenlet) || greenlet.main != thread.main)
            return;
        // A parent that has ended has left its children to its own parent.
        if (greenlet.is_active && !add_parent(walk, &greenlet, is_switching))
            return;
    }
}

uint64_t greenlet_task_key(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                           uint64_t greenlet, uint64_t context)
{
    // A context has a link to the previous one, its variables, its weak references, and then this flag.
    uint64_t is_entered_at = context + runtime->offsets.object_size + 3 * (uint64_t)WORD;
    bool goes_by_context = !greenlet || (context && cpython_read_int(memory, CPYTHON_OWN, is_entered_at));
    struct greenlet_reader reader = {.objects = {runtime, memory}, .trust = CPYTHON_OWN};
    return goes_by_context ? context : greenlet_implementation_of(&reader, greenlet);
}
