#include "target/agent/python/python.h"

#include <dlfcn.h>
#include <pthread.h>

#include "common/base/cut_text.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/cpython/thread_name.h"
#include "common/wire/code_record.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/imports.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/seen.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/python/python_signals.h"

enum { GENERATIONS = 4 };

// The descriptions of interpreters are used in rotation, since a signal handler on another thread may still
// be reading the previous one when a new interpreter is loaded.
static struct cpython_runtime runtimes[GENERATIONS];
static const struct cpython_runtime *_Atomic current;
static _Atomic uint32_t generation_taken;
static struct wire_python announcement;

static struct seen seen; // code objects and long texts that have been sent, and strings known to be readable

static bool adopt(const struct cpython_symbols *symbols, struct safe_reader *reader,
                  struct cpython_runtime *runtime)
{
    safe_reader_begin(reader, 0);
    enum cpython_support support = cpython_identify(symbols, &reader->memory, runtime);
    if (support == CPYTHON_UNREADABLE)
        return false;
    announcement = (struct wire_python){true, runtime->version, runtime->free_threaded, support, *symbols};
    channel_send(WIRE_PYTHON, &announcement, sizeof announcement);
    current = support == CPYTHON_SUPPORTED ? runtime : NULL;
    return true;
}

struct loaded python_image;

void python_start(void)
{
    struct cpython_symbols symbols = {0};
    struct safe_reader reader;
    if (python_image.end) { // from an earlier recording
        python_announce();
    } else if (dlsym(RTLD_DEFAULT, cpython_symbol_names[CPYTHON_CODE_TYPE])) {
        for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++)
            symbols.address[i] = (uint64_t)dlsym(RTLD_DEFAULT, cpython_symbol_names[i]);
        adopt(&symbols, &reader, &runtimes[0]);
        python_image = loaded_find(dlsym(RTLD_DEFAULT, "PyOS_setsig"));
        python_signals_start();
    }
    libc_forget_failure();
}

void python_forget_sent(void)
{
    seen_clear(&seen);
    generation_taken = 0;
}

void python_announce(void)
{
    if (announcement.present)
        channel_send(WIRE_PYTHON, &announcement, sizeof announcement);
}

static bool adopt_as_next(const struct cpython_symbols *symbols, struct safe_reader *reader)
{
    static _Atomic unsigned adopted;
    bool is_adopted = adopt(symbols, reader, &runtimes[(adopted + 1) % GENERATIONS]);
    adopted += is_adopted;
    return is_adopted;
}

struct library_search {
    uint64_t inside;
    struct cpython_symbols symbols;
};

static int take_symbols_if_it_holds(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct library_search *search = context;
    if (!imports_object_holds(object, search->inside))
        return false;
    if (imports_find_export(object, cpython_symbol_names[CPYTHON_CODE_TYPE]))
        for (int i = 0; i < CPYTHON_SYMBOL_COUNT; i++)
            search->symbols.address[i] = imports_find_export(object, cpython_symbol_names[i]);
    return true;
}

// All zeros unless an interpreter is loaded there.
static struct cpython_symbols symbols_of_library_at(uint64_t address)
{
    struct library_search search = {.inside = address};
    dl_iterate_phdr(take_symbols_if_it_holds, &search);
    return search.symbols;
}

void python_adopt_library_at(const void *address)
{
    uint64_t known = announcement.symbols.address[CPYTHON_CODE_TYPE];
    if (python_image.end || (known && symbols_of_library_at(known).address[CPYTHON_CODE_TYPE] == known))
        return;
    struct cpython_symbols symbols = symbols_of_library_at((uint64_t)address);
    struct safe_reader reader;
    if (symbols.address[CPYTHON_CODE_TYPE])
        adopt_as_next(&symbols, &reader);
}

// python_generation works as a seqlock: it is odd while the recorder is writing the symbols.
static void adopt_interpreter_from_recorder(struct safe_reader *reader)
{
    struct wire_shared *shared = channel_shared();
    uint32_t generation = shared->python_generation, taken = generation_taken;
    if (generation == taken || generation % 2 ||
        !atomic_compare_exchange_strong(&generation_taken, &taken, generation))
        return;
    struct cpython_symbols symbols = shared->python;
    if (shared->python_generation != generation || !adopt_as_next(&symbols, reader))
        generation_taken = taken;
}

static bool was_text_sent(uint64_t text_key)
{
    return seen_has(&seen, text_key);
}

// Returns the code's identity, or 0 if it cannot be read.
static uint64_t send_code_if_new(const struct cpython_walk *walk, const struct cpython_code *code,
                                 uint64_t identity)
{
    uint64_t refinement_key = code->version ? 0 : code_record_refinement_key(identity);
    bool is_refined = refinement_key && seen_has(&seen, refinement_key);
    if (is_refined)
        identity = cpython_refine_identity(walk->runtime, walk->memory, code, identity);
    if (seen_has(&seen, identity))
        return identity;

    struct code_record described;
    struct ring_record record;
    size_t size = code_record_measure(walk, code, identity, was_text_sent, &described);
    if (!size)
        return 0;
    if (!is_refined && code_record_refine(walk, &described))
        seen_add(&seen, refinement_key);
    identity = described.header.identity;
    if (!channel_reserve(WIRE_CODE, size, &record))
        return identity; // the recorder shows a frame without a name, and a later sample tries again
    bool whole = code_record_write(walk, &described, record.payload);
    channel_commit(&record);
    if (whole)
        seen_add(&seen, identity);
    if (whole && described.parts.text_key && !described.parts.is_excerpt)
        seen_add(&seen, described.parts.text_key);
    return whole ? identity : 0;
}

static uint64_t identify_and_send(struct cpython_walk *walk, const struct cpython_code *code)
{
    // Returns a hash that identifies the code object, and sends the object if it is new. Its strings are read
    // unchecked (CPYTHON_LIVE) if they were readable at the same addresses before; else their pages are
    // probed first (CPYTHON_OWN).
    uint64_t references =
        hash_word(hash_word(hash_word(code->address, code->name), code->file), code->line_table) | 1;
    bool known = code->version || seen_has(&seen, references);
    uint64_t identity =
        cpython_code_identity(walk->runtime, walk->memory, known ? CPYTHON_LIVE : CPYTHON_OWN, code);
    if (identity)
        identity = send_code_if_new(walk, code, identity);
    if (!identity)
        return 0;
    if (!known && !cpython_has_trait(walk->runtime->minor, CPYTHON_HAS_CODE_VERSIONS))
        seen_add(&seen, references);
    return identity;
}

static _Atomic __typeof__(((struct cpython_memory *)NULL)->read) read_safely;

static bool read_unless_finalizing(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address,
                                   void *out, size_t size)
{
    int (*is_initialized)(void) = (void *)runtimes[0].symbols.address[CPYTHON_IS_INITIALIZED];
    return read_safely(memory, is_initialized() ? trust : CPYTHON_SHARED, address, out, size);
}

// During finalization all reads must go through the kernel (CPYTHON_SHARED). Python 2 exports no flag for
// that, so Py_IsInitialized is called before each read. In an interpreter that was loaded by dlopen that
// function may be gone, so there all reads go through the kernel anyway.
static void begin_reading(struct safe_reader *reader, const struct cpython_runtime *runtime)
{
    static const uint64_t never;
    bool asks = !runtime->finalizing && python_image.end && runtime->symbols.address[CPYTHON_IS_INITIALIZED];
    safe_reader_begin(reader, asks ? (uint64_t)&never : runtime->finalizing);
    if (asks) {
        read_safely = reader->memory.read;
        reader->memory.read = read_unless_finalizing;
    }
}

static bool begin_walk(struct python_stack *stack, size_t capacity)
{
    const struct cpython_runtime *runtime = current;
    stack->walk = (struct cpython_walk){
        .runtime = runtime,
        .memory = &stack->reader.memory,
        .identify = identify_and_send,
        .frames = stack->frames,
        .capacity = capacity,
    };
    if (runtime)
        begin_reading(&stack->reader, runtime);
    return runtime != NULL;
}

void python_take_stack(struct python_stack *stack)
{
    adopt_interpreter_from_recorder(&stack->reader);
    if (!begin_walk(stack, WIRE_PYTHON_LIMIT))
        return;
    cpython_walk_thread(&stack->walk, &stack->search, pthread_self());
    if (greenlets_are_loaded)
        greenlets_complete_walk(&stack->walk);
}

bool python_read_unchecked(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address,
                           void *out, size_t size)
{
    (void)memory;
    if (trust == CPYTHON_SHARED)
        return safe_read_prefix(address, out, size) == size;
    if (address >= 4096)
        memcpy(out, (const void *)address, size);
    return address >= 4096;
}

void python_take_trusted_stack(struct python_stack *stack, uint64_t thread_state)
{
    stack->reader.memory.read = python_read_unchecked;
    stack->walk = (struct cpython_walk){.runtime = current,
                                        .memory = &stack->reader.memory,
                                        .identify = identify_and_send,
                                        .frames = stack->frames,
                                        .capacity = WIRE_PYTHON_LIMIT};
    if (thread_state) {
        stack->search.thread_state = thread_state;
        cpython_walk_frames(&stack->walk, thread_state);
    }
}

const struct cpython_runtime *python_runtime(void)
{
    return current;
}

uint64_t python_context(const struct python_stack *stack)
{
    const struct cpython_walk *walk = &stack->walk;
    uint64_t state = stack->search.thread_state, context = 0;
    if (walk->top_frame && state && walk->runtime->offsets.thread_context)
        context = cpython_read_word(walk->memory, CPYTHON_OWN, state + walk->runtime->offsets.thread_context);
    return walk->greenlet ? greenlet_task_key(walk->runtime, walk->memory, walk->greenlet, context) : context;
}

static bool ends_with(struct cpython_memory *memory, const struct cpython_contents *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text->length < length)
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        if (!memory->read(memory, CPYTHON_OWN, text->address + (text->length - length + i) * text->width,
                          &character, text->width) ||
            character != (unsigned char)suffix[i])
            return false;
    }
    return true;
}

static uint64_t accept_only_thread_start(struct cpython_walk *walk, const struct cpython_code *code)
{
    const char *name =
        cpython_has_trait(walk->runtime->minor, CPYTHON_HAS_QUALIFIED_NAMES) ? "Thread.start" : "start";
    struct cpython_code_contents contents;
    return cpython_locate_contents(walk->runtime, walk->memory, CPYTHON_OWN, code, &contents) &&
           contents.name.length == strlen(name) && ends_with(walk->memory, &contents.name, name) &&
           ends_with(walk->memory, &contents.file, "/threading.py");
}

uint64_t python_name_of_starting_thread(struct python_stack *stack, char *name, size_t room)
{
    if (!begin_walk(stack, 2))
        return 0;
    stack->walk.identify = accept_only_thread_start;
    struct cpython_search search = stack->search; // a copy, since this walk rejects most frames
    cpython_walk_thread(&stack->walk, &search, pthread_self());
    const uint64_t *address = stack->walk.runtime->symbols.address;
    if (!stack->walk.top_frame || !stack->walk.holds_gil || !address[CPYTHON_GET_ATTRIBUTE])
        return 0;
    void *thread = (void *)cpython_first_local(&stack->walk, 0);
    if (!thread)
        return 0;
    if (address[CPYTHON_IF_PYTHON_2]) {
        cpython_name_of_thread_object(stack->walk.runtime, stack->walk.memory, (uint64_t)thread, name, room);
        return (uint64_t)thread;
    }

    // CPython calls pthread_create with the GIL held. These calls run no Python code: the generic
    // look-up passes over a subclass's __getattr__, and strings cannot start a collection.
    void *(*from_string)(const char *) = (void *)address[CPYTHON_TEXT_FROM_STRING];
    void *(*get_attribute)(void *, void *) = (void *)address[CPYTHON_GET_ATTRIBUTE];
    const char *(*as_utf8)(void *) = (void *)address[CPYTHON_TEXT_AS_UTF8];
    void (*clear_error)(void) = (void *)address[CPYTHON_CLEAR_ERROR];
    void (*release)(void *) = (void *)address[CPYTHON_RELEASE];
    void *key = from_string("_name");
    void *value = key ? get_attribute(thread, key) : NULL;
    const char *text = value ? as_utf8(value) : NULL;
    if (text)
        cut_text_copy(name, room, text, strlen(text));
    else
        clear_error();
    release(value);
    release(key);
    return (uint64_t)thread;
}

// The check comes last, because another thread may free the Thread while its name is read.
bool python_name_of_ending_thread(struct python_stack *stack, uint64_t thread, char *name, size_t room)
{
    const struct cpython_walk *walk = &stack->walk;
    return begin_walk(stack, 0) &&
           cpython_name_of_thread_object(walk->runtime, walk->memory, thread, name, room) &&
           cpython_thread_object_lives(walk->runtime, walk->memory, thread, pthread_self());
}
