#include "record/waits/objects.h"

#include <limits.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/cut_text.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/wire/file_identity.h"
#include "record/ranges/range_source.h"
#include "record/waits/blocked_stacks.h"
#include "record/waits/wait_source.h"

static const struct {
    const char *type;
    enum wait_kind kind;
} plain[WIRE_OBJECT_COUNT] = {
    [WIRE_ON_NOTHING] = {"sleep", WAIT_SLEEP},
    [WIRE_ON_GIL] = {"GIL", WAIT_GIL},
    [WIRE_ON_PYTHON_LOCK] = {"Lock", WAIT_LOCK},
    [WIRE_ON_SEMAPHORE] = {"semaphore", WAIT_LOCK},
    [WIRE_ON_NAMED_SEMAPHORE] = {"named semaphore", WAIT_LOCK},
    [WIRE_ON_FUTEX] = {"futex", WAIT_LOCK},
    [WIRE_ON_MUTEX] = {"mutex", WAIT_LOCK},
    [WIRE_ON_RWLOCK] = {"rwlock", WAIT_LOCK},
    [WIRE_ON_CONDITION] = {"condition variable", WAIT_LOCK},
    [WIRE_ON_BARRIER] = {"barrier", WAIT_LOCK},
    [WIRE_ON_DECLARED] = {"sync object", WAIT_LOCK},
    [WIRE_ON_THREAD] = {"Thread", WAIT_LOCK},
    [WIRE_ON_OTHER_GIL] = {"GIL of a subinterpreter", WAIT_LOCK},
    [WIRE_ON_CHILD] = {"child process", WAIT_LOCK},
    [WIRE_ON_DESCRIPTOR] = {"descriptor", WAIT_IO},
    [WIRE_ON_POLL_LIST] = {"poll", WAIT_IO},
    [WIRE_ON_SELECT_SET] = {"poll", WAIT_IO},
    [WIRE_ON_EPOLL] = {"poll", WAIT_IO},
    [WIRE_ON_PATH] = {"file", WAIT_IO},
    [WIRE_ON_LOOKUP] = {"name lookup", WAIT_IO},
    [WIRE_ON_SYSTEM_V_QUEUE] = {"System V queue", WAIT_IO},
    [WIRE_ON_SYSTEM_V_SEMAPHORE] = {"System V semaphore", WAIT_LOCK},
    [WIRE_ON_KERNEL] = {"kernel", WAIT_IO},
};

static const char *const lock_types[CPYTHON_LOCK_KIND_COUNT] = {
    [CPYTHON_LOCK] = "Lock",
    [CPYTHON_RLOCK] = "RLock",
    [CPYTHON_SHARED_LOCK] = "multiprocessing.Lock",
    [CPYTHON_SHARED_RLOCK] = "multiprocessing.RLock",
    [CPYTHON_SHARED_SEMAPHORE] = "multiprocessing.Semaphore",
    [CPYTHON_SHARED_BOUNDED_SEMAPHORE] = "multiprocessing.BoundedSemaphore",
};

// Methods of the standard library that wait through another one. Before 3.11 their names lack the class.
static const struct method {
    const char *file, *name, *type;
} methods[] = {
    {"/threading.py", "wait", "Condition"}, // or, around that, an Event
    {"/threading.py", "wait_for", "Condition"},
    {"/threading.py", "acquire", "Semaphore"},
    {"/threading.py", "_wait", "Barrier"},
    {"/threading.py", "_wait_for_tstate_lock", "Thread"},
    {"/threading.py", "join", "Thread"},
    {"/threading.py", "start", "Thread start"},
    {"/queue.py", "get", "Queue"},
    {"/queue.py", "put", "Queue"},
    {"/queue.py", "join", "Queue"},
    {"/concurrent/futures/_base.py", "result", "Future"},
    {"/concurrent/futures/_base.py", "exception", "Future"},
    {"/concurrent/futures/_base.py", "as_completed", "Future"},
    {"/concurrent/futures/_base.py", "wait", "Future"},
    {"/multiprocessing/synchronize.py", "__enter__", "multiprocessing.Lock"},
    {"/multiprocessing/synchronize.py", "wait", "multiprocessing.Condition"},
    {"/multiprocessing/queues.py", "get", "multiprocessing.Queue"},
    {"/multiprocessing/queues.py", "put", "multiprocessing.Queue"},
    {"/multiprocessing/pool.py", "wait", "multiprocessing.AsyncResult"},
    {"/multiprocessing/pool.py", "next", "multiprocessing.AsyncResult"},
};

enum wait_kind objects_kind(enum wire_object object)
{
    return plain[object].kind;
}

static const struct method *method_of(const struct python_name *code)
{
    const char *dot = strrchr(code->name, '.'), *name = dot ? dot + 1 : code->name;
    for (const struct method *method = methods; code->is_library && method < methods + COUNT_OF(methods);
         method++)
        if (strcmp(name, method->name) == 0 && text_ends_with(code->path, method->file))
            return method;
    return NULL;
}

// Returns the type of the awaited object. If the stack ends in a run of `methods`, the outermost of them
// gives the type, and its `self` the identity.
static const char *look_through_library(const struct process *process, const struct wire_wait *wait,
                                        const struct sample_stack *stack, uint64_t *identity)
{
    const char *type = plain[wait->target.object].type;
    // A thread that wakes inside such a method must take the GIL again, which is another wait.
    if (wait->target.object == WIRE_ON_GIL || wait->target.object == WIRE_ON_OTHER_GIL)
        return type;
    bool is_named = wait->target.object == WIRE_ON_NAMED_SEMAPHORE;
    if (is_named && stack->sample.python_count)
        type = "multiprocessing.Lock";
    for (size_t i = 0, depth = 0; i < stack->sample.python_count && depth < CPYTHON_INNER_FRAMES; i++) {
        if (stack->frames[i].kind != CPYTHON_FRAME)
            continue;
        struct python_name code = python_codes_name(process->recording, &process->codes, &stack->frames[i]);
        const struct method *method = method_of(&code);
        if (!method)
            break;
        type = method != methods || depth == 0  ? method->type
               : strcmp(type, "Condition") == 0 ? "Event"
                                                : type;
        if (depth && strcmp(method->type, "multiprocessing.Condition") == 0 &&
            strcmp(code.name, "Event.wait") == 0)
            type = "multiprocessing.Event";
        *identity = is_named || !wait->selves[depth] ? *identity : wait->selves[depth];
        depth++;
    }
    return type;
}

// The type or the name that the program has given to a sync object through Intel's ITT API.
static const char *declared_text(const struct process *process, enum definition_kind kind, uint64_t address,
                                 const char *otherwise)
{
    struct interned text = definitions_find(&ranges_of_process(process)->definitions, kind, 0, address);
    return text.size ? text.bytes : otherwise;
}

// For a path that may have been cut to fit the record: reads it again from /proc. If the descriptor has been
// closed since, the path is marked as cut.
static const char *complete_path(const struct process *process, const struct wire_wait *wait,
                                 char out[PATH_MAX])
{
    SCOPED(drop_memory) char *link = alloc_printf("fd/%d", (int)wait->target.address);
    ssize_t length =
        wait->target.object == WIRE_ON_DESCRIPTOR ? readlinkat(process->proc_fd, link, out, PATH_MAX - 1) : 0;
    out[MAX(length, 0)] = '\0';
    if (!text_starts_with(out, wait->name) ||
        wire_file_identity(process->proc_fd, link) != wait->target.identity)
        cut_text_mark(memcpy(out, wait->name, WIRE_WAIT_NAME), WIRE_WAIT_NAME - 1, WIRE_WAIT_NAME);
    return out;
}

// Only some records of a lock say what kind it is, so the kind is no part of the key by which the object is
// found.
static const char *exact_type(struct process *process, const struct wire_wait *wait,
                              const struct sample_stack *stack, const char *type)
{
    // An interpreter that was loaded late has locks that the agent (plait's library in the process) takes for
    // any semaphore.
    bool is_plain_lock = strcmp(type, "Lock") == 0 || strcmp(type, "multiprocessing.Lock") == 0 ||
                         (strcmp(type, "semaphore") == 0 && stack->sample.python_count);
    if (!is_plain_lock)
        return type;
    uint32_t kind = wait->lock_kind
                        ? wait->lock_kind
                        : blocked_stacks_find_lock_kind(process, wire_lock_of(wait->target), stack);
    return kind && kind < CPYTHON_LOCK_KIND_COUNT ? lock_types[kind] : type;
}

object_id objects_find(struct process *process, const struct wire_wait *wait,
                       const struct sample_stack *stack)
{
    struct recording *recording = process->recording;
    uint32_t object = wait->target.object;
    uint64_t identity = object == WIRE_ON_GIL || wire_is_poll(object) ? 0 : wait->target.identity;
    if (object == WIRE_ON_SEMAPHORE && wait->inner_lock)
        identity = wait->inner_lock;
    if (wire_is_named_by_text(object))
        identity = hash_bytes(0, wait->name, strlen(wait->name));
    const char *type = look_through_library(process, wait, stack, &identity), *name = wait->name;
    if (text_starts_with(name, "pipe:[") ||
        text_starts_with(name, "socket:[")) { // these names mean nothing to a user
        type = *name == 'p' ? "pipe" : "socket";
        name = "";
    }
    uint64_t key =
        hash_bytes(hash_word(releases_are_shared(object) ? 0 : process->id, identity), type, strlen(type));
    if (wire_is_lock(object) && !releases_are_shared(object)) {
        // An object of the standard library ends with the lock inside it.
        uint64_t lock = wait->inner_lock ? wait->inner_lock : wait->target.identity;
        key = hash_word(hash_word(key, wait->inner_lock),
                        lock_lives_count(&waits_of_recording(recording)->releases.lives, process->id, lock));
        // A later Thread at the same address may have its lock elsewhere.
        if (strcmp(type, "Thread") == 0)
            key = hash_word(key, lock);
    }
    if (object == WIRE_ON_DECLARED) {
        type = declared_text(process, DEFINED_SYNC_TYPE, identity, type);
        name = declared_text(process, DEFINED_SYNC_NAME, identity, "");
        key = hash_bytes(hash_bytes(key, type, strlen(type)), name, strlen(name));
    }
    uint32_t id = recent_rows_find(&waits_of_recording(recording)->objects, key);
    if (id)
        return id;
    // A socket that was seen from outside has only its inode. Otherwise the agent has already named it.
    if (wait->unasked_count && socket_names_inode(wait->name))
        name = socket_names_find(&waits_of_process(process)->sockets, process->proc_fd,
                                 socket_names_inode(wait->name));
    char path[PATH_MAX];
    if (object == WIRE_ON_LOOKUP && *name) {
        snprintf(path, sizeof path, "lookup of %s", name);
        name = path;
    }
    if (name == wait->name && strlen(name) == WIRE_WAIT_NAME - 1)
        name = complete_path(process, wait, path);
    id = recent_rows_add(&waits_of_recording(recording)->objects, key);
    store_put(recording->writer, STORE_OBJECTS, STORE_INTEGER(id),
              STORE_TEXT(exact_type(process, wait, stack, type)), STORE_TEXT(*name ? name : NULL));
    return id;
}
