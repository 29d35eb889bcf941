// The Python class `annotate`, a decorator and context manager that makes an NVTX range. One object may be
// entered again and again, from any thread or task, and from inside itself.
//
// In a coroutine or a greenlet, the range is started and ended by its id, since tasks interleave on a thread.
// Elsewhere it is pushed and popped. A task is known by its contextvars.Context. An object is "live" if an
// NVTX tool records its domain.
#include "target/annotate/attributes.h"
#include "target/annotate/blocks.h"
#include "target/annotate/tasks.h"
#include "target/annotate/turns.h"

enum { ARGUMENT_COUNT = 5 };

// One open use of the object: a range that a task has started, or a push that was made inside such a range
// and must be left first.
struct entry {
    const void *task;
    nvtxRangeId_t range;
    bool is_push;
};

struct annotation {
    PyObject ob_base;
    struct domain *domain; // NULL while NVTX_DISABLE is set
    PyObject *given[ARGUMENT_COUNT];
    bool rereads_payload;
    uint32_t pushes, entry_count; // the pushes are those that have no entry
    struct entry *entries;
    PyObject *weak_references;
    struct event event; // if the domain is enabled
};

static const struct signature signature = RANGE_SIGNATURE("annotate");
static PyTypeObject annotation_type;

static bool is_live(const struct annotation *self)
{
    return self->domain && self->domain->enabled;
}

static bool can_change(PyObject *payload)
{
    return is_given(payload) && !PyLong_Check(payload) && !PyFloat_Check(payload) &&
           !PyTuple_Check(payload) && !PyBytes_Check(payload) && !PyRange_Check(payload);
}

// `self` has no arguments and no domain yet.
static inline bool take_arguments(struct annotation *self, struct arguments *given)
{
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        self->given[i] = Py_XNewRef(given->of[i]);
    struct domain *domain = domain_find(given->of[DOMAIN]);
    if (!domain || !domain->enabled) {
        self->domain = domain;
        return domain != NULL;
    }
    self->event = EMPTY_EVENT;
    self->domain = domain;
    self->rereads_payload = can_change(given->of[PAYLOAD]);
    if (self->rereads_payload)
        given->of[PAYLOAD] = NULL;
    return event_set(&self->event, domain, given);
}

static void drop_arguments(struct annotation *self)
{
    if (is_live(self))
        event_fini(&self->event);
    self->domain = NULL;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        Py_CLEAR(self->given[i]);
}

static PyObject *decorate(struct annotation *self, PyObject *target)
{
    if (!is_live(self))
        return Py_NewRef(target);
    PyObject *decorated = call_helper("plait.nvtx._decorators", "decorate", "(OO)", self, target);
    if (decorated || !PyErr_ExceptionMatches(PyExc_Exception))
        return decorated;
    PyErr_Clear(); // as when nothing can be imported any more
    return Py_NewRef(target);
}

static bool is_decorated_bare(PyObject *first)
{
    return !PyUnicode_CheckExact(first) && (PyCallable_Check(first) || Py_TYPE(first)->tp_descr_get);
}

// The usual way in, which spares the tuple and the dict of __new__ and __init__.
static PyObject *construct(PyObject *type, PyObject *const *args, size_t flagged_count, PyObject *keywords)
{
    Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    if (count == 1 && !keywords && is_decorated_bare(args[0])) {
        OWNED *plain = construct(type, NULL, 0, NULL);
        return plain ? decorate((struct annotation *)plain, args[0]) : NULL;
    }
    struct arguments given = {0};
    if (!switched_off && !arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    struct annotation *self = PyObject_New(struct annotation, &annotation_type);
    if (!self)
        return NULL;
    memset(&self->domain, 0, offsetof(struct annotation, event) - offsetof(struct annotation, domain));
    if (!switched_off && !take_arguments(self, &given))
        Py_CLEAR(self);
    return (PyObject *)self;
}

// For subclasses.
static int initialize(PyObject *object, PyObject *args, PyObject *keywords)
{
    struct annotation *self = (struct annotation *)object;
    struct arguments given = {0};
    drop_arguments(self);
    if (switched_off)
        return 0;
    return arguments_parse_tuple(&signature, args, keywords, &given) && take_arguments(self, &given) ? 0 : -1;
}

static void annotation_free(PyObject *object)
{
    struct annotation *self = (struct annotation *)object;
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    drop_arguments(self);
    if (self->entries)
        PyMem_Free(self->entries);
    Py_TYPE(object)->tp_free(object);
}

static bool send_event(struct annotation *self, enum event_action action, nvtxRangeId_t *range)
{
    if (!self->rereads_payload && !self->event.payload_bytes) {
        *range = event_send(&self->event, self->domain, action);
        return true;
    }
    SCOPED(event_fini) struct event event = event_copy(&self->event);
    if (self->rereads_payload &&
        !event_set(&event, self->domain, &(struct arguments){.of[PAYLOAD] = self->given[PAYLOAD]}))
        return false;
    *range = event_send(&event, self->domain, action);
    return true;
}

static const void *current_task(void)
{
    const void *task = tasks_running();
    return task ? task : PyThreadState_Get();
}

static struct entry *last_entry_of(const struct annotation *self, const void *task)
{
    for (uint32_t i = self->entry_count; i-- > 0;)
        if (self->entries[i].task == task)
            return &self->entries[i];
    return NULL;
}

static bool note_entry(struct annotation *self, struct entry entry)
{
    LOCKED(self);
    // A push needs an entry only if the same task has one already. Otherwise it is just counted.
    bool needs_entry = !entry.is_push;
    if (entry.is_push && self->entry_count) {
        entry.task = current_task();
        needs_entry = last_entry_of(self, entry.task) != NULL;
    }
    if (!needs_entry) {
        self->pushes++;
        return true;
    }
    struct entry *entries = PyMem_Realloc(self->entries, (self->entry_count + 1) * sizeof entry);
    if (!entries)
        return PyErr_NoMemory() != NULL;
    self->entries = entries;
    entries[self->entry_count++] = entry;
    return true;
}

// Finds and removes the use that is being left. If the current task has none, it takes a push, or else the
// oldest entry: the garbage collector closes a dropped coroutine outside its task.
static struct entry take_entry(struct annotation *self)
{
    LOCKED(self);
    struct entry *found = self->entry_count ? last_entry_of(self, current_task()) : NULL;
    if (!found && (self->pushes || !self->entry_count)) {
        self->pushes -= self->pushes > 0;
        return (struct entry){.is_push = true};
    }
    found = found ? found : self->entries;
    struct entry entry = *found;
    self->entry_count--;
    size_t following = (size_t)(self->entries + self->entry_count - found);
    memmove(found, found + 1, following * sizeof entry);
    return entry;
}

static bool give_to_task(struct annotation *self, nvtxRangeId_t range)
{
    tasks_open_ranges++;
    tasks_bind(range);
    return note_entry(self, (struct entry){.task = current_task(), .range = range});
}

static bool begin(struct annotation *self, bool in_task)
{
    nvtxRangeId_t range;
    if (!send_event(self, in_task ? EVENT_START : EVENT_PUSH, &range))
        return false;
    if (in_task)
        return give_to_task(self, range);
    blocks_enter(self, self->domain->handle, (int)range);
    return note_entry(self, (struct entry){.range = range, .is_push = true});
}

// Enables an object that was made before plait attached to the running process, which sets plait_late_tool.
static bool enable_late(struct annotation *self)
{
    LOCKED(self);
    struct arguments given = {0};
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        given.of[i] = self->given[i];
    struct annotation fresh = {0};
    bool is_sound = is_live(self) || take_arguments(&fresh, &given);
    if (is_sound && is_live(&fresh)) {
        self->event = fresh.event;
        self->rereads_payload = fresh.rereads_payload;
        atomic_thread_fence(memory_order_release);
        self->domain = MOVE(fresh.domain);
    }
    drop_arguments(&fresh);
    return is_sound;
}

static bool can_be_suspended(void)
{
    return tasks_in_greenlet() || (tasks_may_be_running(PyThreadState_Get()) && tasks_caller_can_await());
}

static PyObject *enter(struct annotation *self, UNUSED PyObject *none)
{
    if (plait_late_tool && self->domain && !is_live(self) && !enable_late(self))
        return NULL;
    if (is_live(self) && !begin(self, can_be_suspended()))
        return NULL;
    return Py_NewRef(self->domain ? (PyObject *)self : Py_None);
}

static void pop(const struct annotation *self)
{
    if (!blocks_leave(self, self->domain->handle))
        nvtxDomainRangePop(self->domain->handle);
}

static PyObject *leave(struct annotation *self, UNUSED PyObject *const *args, UNUSED Py_ssize_t count)
{
    if (!is_live(self))
        Py_RETURN_FALSE;
    struct entry entry = take_entry(self);
    if (entry.is_push) {
        pop(self);
    } else {
        nvtxDomainRangeEnd(self->domain->handle, entry.range);
        tasks_open_ranges--;
    }
    Py_RETURN_FALSE;
}

static PyObject *enter_async(struct annotation *self, UNUSED PyObject *none)
{
    if (is_live(self) && !begin(self, true))
        return NULL;
    return turns_ready(self->domain ? (PyObject *)self : Py_None);
}

static PyObject *leave_async(struct annotation *self, PyObject *const *args, Py_ssize_t count)
{
    OWNED *result = leave(self, args, count);
    return turns_ready(result);
}

// It begins a range even if it raises, since it is called inside the `try` whose `finally` ends that.
static PyObject *enter_call(struct annotation *self, UNUSED PyObject *none)
{
    // The decorator's own frame must not count towards the recursion limit.
    turns_lend_depth(1);
    if (!is_live(self))
        Py_RETURN_NONE;
    enum event_action action = tasks_in_greenlet() ? EVENT_START : EVENT_PUSH;
    nvtxRangeId_t range;
    bool sent = send_event(self, action, &range);
    if (!sent)
        range = event_send(&self->event, self->domain, action);
    if (action == EVENT_START)
        sent &= give_to_task(self, range);
    else
        blocks_enter(self, self->domain->handle, (int)range);
    return sent ? Py_NewRef(Py_None) : NULL;
}

static PyObject *leave_call(struct annotation *self, UNUSED PyObject *none)
{
    turns_lend_depth(-1);
    if (self->entry_count && tasks_in_greenlet())
        return leave(self, NULL, 0);
    if (is_live(self))
        pop(self);
    Py_RETURN_NONE;
}

static PyObject *start_for_generator(struct annotation *self, UNUSED PyObject *none)
{
    nvtxRangeId_t range = 0;
    return is_live(self) && !send_event(self, EVENT_START, &range) ? NULL
                                                                   : PyLong_FromUnsignedLongLong(range);
}

static PyObject *call(PyObject *self, PyObject *args, PyObject *keywords)
{
    static const char *names[] = {"func", NULL};
    PyObject *target;
    return PyArg_ParseTupleAndKeywords(args, keywords, "O:annotate", (char **)names, &target)
               ? decorate((struct annotation *)self, target)
               : NULL;
}

static PyObject *get_init_args(PyObject *object, UNUSED void *closure)
{
    PyObject *tuple = PyTuple_New(ARGUMENT_COUNT), *const *given = ((struct annotation *)object)->given;
    for (int i = 0; tuple && i < ARGUMENT_COUNT; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(given[i] ? given[i] : Py_None));
    return tuple;
}

static PyObject *get_domain(PyObject *object, UNUSED void *closure)
{
    const struct annotation *self = (struct annotation *)object;
    return Py_NewRef(self->domain ? (PyObject *)self->domain : Py_None);
}

static PyObject *get_attributes(PyObject *object, UNUSED void *closure)
{
    const struct annotation *self = (struct annotation *)object;
    struct arguments given = {0};
    memcpy(given.of, self->given, sizeof self->given);
    return is_live(self) ? attributes_new(self->domain, &given) : Py_NewRef(Py_None);
}

static PyObject *reduce(PyObject *self, UNUSED PyObject *none)
{
    return Py_BuildValue("ON", Py_TYPE(self), get_init_args(self, NULL));
}

static PyTypeObject annotation_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.nvtx.annotate",
    .tp_doc = "annotate(message=None, color=None, domain=None, category=None, payload=None)\n--\n\n"
              "A range around a `with` or `async with` block, or as a decorator around each call.\n"
              "A decorator's message defaults to the function's name.",
    .tp_basicsize = sizeof(struct annotation),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_vectorcall = construct,
    .tp_new = PyType_GenericNew,
    .tp_init = initialize,
    .tp_dealloc = annotation_free,
    .tp_call = call,
    .tp_weaklistoffset = offsetof(struct annotation, weak_references),
    .tp_methods = (PyMethodDef[]){{"__enter__", METHOD(enter), METH_NOARGS, NULL},
                                  {"__exit__", METHOD(leave), METH_FASTCALL, NULL},
                                  {"__aenter__", METHOD(enter_async), METH_NOARGS, NULL},
                                  {"__aexit__", METHOD(leave_async), METH_FASTCALL, NULL},
                                  {"__reduce__", reduce, METH_NOARGS, NULL},
                                  {"_enter_call", METHOD(enter_call), METH_NOARGS, NULL},
                                  {"_leave_call", METHOD(leave_call), METH_NOARGS, NULL},
                                  {"_start", METHOD(start_for_generator), METH_NOARGS, NULL},
                                  {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "init_args", .get = get_init_args},
                                 {.name = "domain", .get = get_domain},
                                 {.name = "attributes", .get = get_attributes},
                                 {0}},
};

bool annotation_add_to(PyObject *module)
{
    return PyModule_AddType(module, &annotation_type) == 0;
}
