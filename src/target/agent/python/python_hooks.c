#include "target/agent/python/python_hooks.h"

#include "common/base/numbers.h"
#include "common/cpython/dicts.h"
#include "common/cpython/slot_wrappers.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/python/python.h"

enum { MOST_METHOD_HOOKS = 8, LONGEST_NAME = 32 };
#define IS_TYPE_FLAG (UINT64_C(1) << 31) // in the tp_flags of an object's type

static struct method_hook *_Atomic method_hooks[MOST_METHOD_HOOKS];
static _Atomic size_t method_hook_count;

struct python_hooks_objects python_hooks_objects;
static atomic_bool are_possible;

void python_hooks_start(void)
{
    if (are_possible || !python_runtime() || !python_image.end || !python_api_find())
        return;
    struct python_hooks_objects found = {.none = (uint64_t)python_api_symbol("_Py_NoneStruct"),
                                         .context_type = (uint64_t)python_api_symbol("PyContext_Type"),
                                         .function_type = (uint64_t)python_api_symbol("PyCFunction_Type"),
                                         .method_type = (uint64_t)python_api_symbol("PyCMethod_Type")};
    python_hooks_objects = found;
    are_possible = found.none && found.context_type && found.function_type;
}

bool python_hooks_are_possible(void)
{
    return are_possible;
}

uint64_t python_hooks_running_task(void)
{
    uint64_t context = cpython_word_in(api.PyThreadState_Get(), python_runtime()->offsets.thread_context);
    return greenlets_running() ? greenlets_running_task(context) : context;
}

// Looks in every interpreter, since they share the C functions of a module.
static uint64_t find_in_module(const struct cpython_objects *objects, const char *module, const char *name)
{
    const struct cpython_runtime *runtime = objects->runtime;
    uint64_t interpreter = cpython_field(objects, runtime->interpreters, 0);
    for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        uint64_t found = cpython_attribute(objects, cpython_module(objects, interpreter, module), name);
        if (found)
            return found;
        interpreter = cpython_field(objects, interpreter, runtime->offsets.interpreter_next);
    }
    return 0;
}

static bool is_c_text(const struct cpython_objects *objects, uint64_t address, const char *text)
{
    char copy[LONGEST_NAME];
    size_t size = strlen(text) + 1;
    return address && size <= sizeof copy && cpython_copy(objects, address, copy, size) &&
           memcmp(copy, text, size) == 0;
}

bool python_hooks_has_imported(const char *module)
{
    struct safe_reader reader;
    safe_reader_begin(&reader, 0);
    struct cpython_objects objects = {python_runtime(), &reader.memory};
    return find_in_module(&objects, module, "__name__") != 0;
}

uint64_t python_hooks_find_type(const char *module, const char *name, const char *full_name)
{
    struct safe_reader reader;
    safe_reader_begin(&reader, 0);
    struct cpython_objects objects = {python_runtime(), &reader.memory};
    uint64_t type = find_in_module(&objects, module, name);
    uint64_t its_name = cpython_field(&objects, type, objects.runtime->offsets.type_name);
    bool is_type = cpython_flags_of(&objects, type) & IS_TYPE_FLAG;
    return is_type && is_c_text(&objects, its_name, full_name) ? type : 0;
}

// Returns the PyMethodDef of a module's function, or NULL.
static struct python_method *find_function(const char *module, const char *name)
{
    struct safe_reader reader;
    safe_reader_begin(&reader, 0);
    struct cpython_objects objects = {python_runtime(), &reader.memory};
    uint64_t function = find_in_module(&objects, module, name);
    if (!function || cpython_type_of(&objects, function) != python_hooks_objects.function_type)
        return NULL;
    uint64_t method = cpython_first_field(&objects, function);
    uint64_t its_name = cpython_field(&objects, method, offsetof(struct python_method, name));
    return is_c_text(&objects, its_name, name) ? (struct python_method *)method : NULL;
}

static struct python_method *methods_of(uint64_t type)
{
    return *(struct python_method **)cpython_slot_address(python_runtime(), type, CPYTHON_SLOT_METHODS);
}

const struct python_method *python_hooks_find_method(uint64_t type, const char *name)
{
    for (const struct python_method *method = type ? methods_of(type) : NULL; method && method->name;
         method++)
        if (strcmp(method->name, name) == 0)
            return method;
    return NULL;
}

bool python_hooks_put_before_slot(uint64_t type, enum cpython_slot slot, void *ours, void *_Atomic *theirs)
{
    void *_Atomic *place = (void *_Atomic *)cpython_slot_address(python_runtime(), type, slot);
    void *before = *place, *unused = NULL;
    return before && atomic_compare_exchange_strong(theirs, &unused, before) &&
           atomic_compare_exchange_strong(place, &before, ours);
}

// The hash of a built-in function or a bound method, such as `queue.put`, is made of its `self` and of the
// address of its C function. The program may already have one in a set, so the hash must stay as it was.

typedef ssize_t hash_function(const void *object);
static void *_Atomic their_function_hash, *_Atomic their_method_hash;

static any_method *find_hooked(const void *function)
{
    for (size_t i = 0; i < MOST_METHOD_HOOKS; i++) {
        const struct method_hook *hook = method_hooks[i];
        if (hook && (const void *)hook->ours == function)
            return hook->theirs;
    }
    return NULL;
}

static ssize_t hash_as_before(const void *object, hash_function *their_hash)
{
    enum { LARGEST_HEADER_WORDS = 4, HASHED_WORDS = 2 }; // m_ml and m_self follow the header
    size_t header_words = python_runtime()->offsets.object_size / sizeof(void *);
    struct python_method method = *((const struct python_method *const *)object)[header_words];
    any_method *hooked = find_hooked((const void *)method.call);
    if (!hooked || header_words > LARGEST_HEADER_WORDS)
        return their_hash(object);
    const void *copy[LARGEST_HEADER_WORDS + HASHED_WORDS];
    memcpy((void *)copy, object, (header_words + HASHED_WORDS) * sizeof *copy);
    method.call = (void *)hooked;
    copy[header_words] = &method;
    return their_hash((const void *)copy);
}

static ssize_t hash_of_function(const void *object)
{
    return hash_as_before(object, their_function_hash);
}

static ssize_t hash_of_method(const void *object)
{
    return hash_as_before(object, their_method_hash);
}

// A call of `__hash__` goes through a slot wrapper, which the type of methods inherits from that of
// functions. An interpreter that starts later makes its wrapper from the slot, and so gets the hook by
// itself.
static bool hook_wrappers_of_hash(void)
{
    struct safe_reader reader;
    safe_reader_begin(&reader, 0);
    struct cpython_objects objects = {python_runtime(), &reader.memory};
    bool has_found_any = false;
    uint64_t interpreter = cpython_field(&objects, objects.runtime->interpreters, 0);
    for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        void *_Atomic *place = (void *_Atomic *)cpython_find_wrapped_function(
            &objects, interpreter, python_hooks_objects.function_type, "__hash__");
        void *theirs = their_function_hash;
        if (place) {
            atomic_compare_exchange_strong(place, &theirs, (void *)hash_of_function);
            has_found_any = true;
        }
        interpreter = cpython_field(&objects, interpreter, objects.runtime->offsets.interpreter_next);
    }
    return has_found_any;
}

static bool keep_hashes(void)
{
    static atomic_bool are_kept;
    if (are_kept)
        return true;
    const struct python_hooks_objects *objects = &python_hooks_objects;
    python_hooks_put_before_slot(objects->function_type, CPYTHON_SLOT_HASH, hash_of_function,
                                 &their_function_hash);
    if (objects->method_type)
        python_hooks_put_before_slot(objects->method_type, CPYTHON_SLOT_HASH, hash_of_method,
                                     &their_method_hash);
    if (hook_wrappers_of_hash())
        are_kept = true;
    return are_kept;
}

// Makes a hook ready to take the place of a method's C function.
static bool prepare_hook(const struct python_method *method, struct method_hook *hook)
{
    any_method *unused = NULL;
    if (!method || !atomic_compare_exchange_strong(&hook->theirs, &unused, (void *)method->call))
        return false;
    size_t index = method_hook_count++;
    if (index >= MOST_METHOD_HOOKS)
        return false;
    method_hooks[index] = hook;
    return keep_hashes();
}

static void put_hook_in(struct python_method *method, const struct method_hook *hook)
{
    void *theirs = (void *)hook->theirs;
    atomic_compare_exchange_strong((void *_Atomic *)&method->call, &theirs, (void *)hook->ours);
}

// Bound methods are equal if they have the same `self` and C function, as `lock.acquire` and `lock.__enter__`
// may. So the hook goes before all methods that have the function.
bool python_hooks_put_before_method(uint64_t type, const char *name, struct method_hook *hook)
{
    if (!prepare_hook(python_hooks_find_method(type, name), hook))
        return false;
    for (struct python_method *method = methods_of(type); method->name; method++)
        if ((void *)method->call == (void *)hook->theirs)
            put_hook_in(method, hook);
    return true;
}

bool python_hooks_put_before_function(const char *module, const char *name, struct method_hook *hook)
{
    struct python_method *function = find_function(module, name);
    if (!prepare_hook(function, hook))
        return false;
    put_hook_in(function, hook);
    return true;
}
