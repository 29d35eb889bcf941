// The API of torch.cuda.nvtx: plain messages in the default domain. Tools differ in what they return,
// so the depth is counted here.
#include "target/annotate/blocks.h"
#include "target/annotate/domain.h"
#include "target/annotate/tasks.h"

static _Thread_local long depth;

// `*owner` is for the caller to release.
static const char *text_of(PyObject *message, PyObject **owner)
{
    const char *text = PyUnicode_Check(message) ? PyUnicode_AsUTF8(message) : NULL;
    if (text)
        return text;
    PyErr_Clear();
    *owner = text_as_bytes(message);
    return *owner ? PyBytes_AS_STRING(*owner) : NULL;
}

static const char *parse_message(const char *function, FAST_PARAMETERS, PyObject **owner)
{
    struct arguments given = {0};
    injected_tool_check();
    if (!arguments_parse(&(struct signature){function, 1, 1, 1, {MSG}}, args, count, keywords, &given))
        return NULL;
    return text_of(given.of[MSG], owner);
}

// `block` is the object of a `with` statement, or NULL.
static long push(const char *text, const void *block)
{
    injected_tool_check();
    // Tells plait which asyncio task is running, since the push may lie inside a range of that task.
    tasks_announce();
    int tools_depth = nvtxRangePushA(text);
    if (block)
        blocks_enter(block, NULL, tools_depth);
    return depth++;
}

static long pop(const void *block)
{
    if (!block || !blocks_leave(block, NULL))
        nvtxRangePop();
    return depth ? --depth : -1;
}

static PyObject *range_push(UNUSED PyObject *module, FAST_PARAMETERS)
{
    OWNED *owner = NULL;
    const char *text = parse_message("range_push", args, count, keywords, &owner);
    return text ? PyLong_FromLong(push(text, NULL)) : NULL;
}

static PyObject *range_pop(UNUSED PyObject *module, UNUSED PyObject *none)
{
    return PyLong_FromLong(pop(NULL));
}

static PyObject *range_start(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static _Atomic uint64_t unrecorded;
    OWNED *owner = NULL;
    const char *text = parse_message("range_start", args, count, keywords, &owner);
    if (!text)
        return NULL;
    nvtxRangeId_t range = nvtxRangeStartA(text);
    return PyLong_FromUnsignedLongLong(range || nvtxDomainIsEnabled(NULL) ? range : ++unrecorded);
}

static PyObject *range_end(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = {"range_end", 1, 1, 1, {RANGE_ID}};
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    if (!PyLong_Check(given.of[RANGE_ID]))
        return PyErr_Format(PyExc_TypeError, "range_id must be int, not %.100s",
                            Py_TYPE(given.of[RANGE_ID])->tp_name);
    nvtxRangeEnd(PyLong_AsUnsignedLongLongMask(given.of[RANGE_ID]));
    Py_RETURN_NONE;
}

static PyObject *mark(UNUSED PyObject *module, FAST_PARAMETERS)
{
    OWNED *owner = NULL;
    const char *text = parse_message("mark", args, count, keywords, &owner);
    if (!text)
        return NULL;
    tasks_announce();
    nvtxMarkA(text);
    Py_RETURN_NONE;
}

struct formatted_range {
    PyObject ob_base;
    PyObject *message, *args, *keywords;
};

static PyObject *range_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    PyObject *message = NULL;
    if (PyTuple_GET_SIZE(args))
        message = PyTuple_GET_ITEM(args, 0);
    else if (keywords)
        message = PyDict_GetItemString(keywords, "msg");
    if (!message || !PyUnicode_Check(message))
        return PyErr_Format(PyExc_TypeError, "msg must be str, not %.100s",
                            message ? Py_TYPE(message)->tp_name : "left out");
    OWNED *rest = PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX);
    struct formatted_range *self = rest ? (struct formatted_range *)type->tp_alloc(type, 0) : NULL;
    if (self) {
        self->message = Py_NewRef(message);
        self->args = MOVE(rest);
        self->keywords = Py_XNewRef(keywords);
    }
    return (PyObject *)self;
}

static int range_traverse(PyObject *object, visitproc visit, void *arg)
{
    Py_VISIT(((struct formatted_range *)object)->args);
    Py_VISIT(((struct formatted_range *)object)->keywords);
    return 0;
}

static void range_free(PyObject *object)
{
    struct formatted_range *self = (struct formatted_range *)object;
    PyObject_GC_UnTrack(object);
    Py_XDECREF(self->message);
    Py_XDECREF(self->args);
    Py_XDECREF(self->keywords);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *format(const struct formatted_range *self)
{
    Py_ssize_t length = PyUnicode_GET_LENGTH(self->message);
    if (PyUnicode_FindChar(self->message, '{', 0, length, 1) < 0 &&
        PyUnicode_FindChar(self->message, '}', 0, length, 1) < 0)
        return Py_NewRef(self->message);
    OWNED *method = PyObject_GetAttrString(self->message, "format");
    return method ? PyObject_Call(method, self->args, self->keywords) : NULL;
}

static PyObject *range_enter(struct formatted_range *self, UNUSED PyObject *none)
{
    OWNED *message = format(self), *owner = NULL;
    const char *text = message ? text_of(message, &owner) : NULL;
    if (!text)
        return NULL;
    push(text, self);
    Py_RETURN_NONE;
}

static PyObject *range_leave(PyObject *self, UNUSED PyObject *const *args, UNUSED Py_ssize_t count)
{
    pop(self);
    Py_RETURN_FALSE;
}

static PyObject *range_call(PyObject *self, PyObject *args, UNUSED PyObject *keywords)
{
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O:range", &function))
        return NULL;
    return call_helper("plait.nvtx._decorators", "enter_around", "(OO)", self, function);
}

static PyTypeObject range_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.cuda.nvtx.range",
    .tp_doc = "range(msg, *args, **kwargs)\n--\n\nA range named msg.format(*args, **kwargs), around a `with` "
              "block or as a decorator around each call.",
    .tp_basicsize = sizeof(struct formatted_range),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = range_new,
    .tp_traverse = range_traverse,
    .tp_dealloc = range_free,
    .tp_call = range_call,
    .tp_methods = (PyMethodDef[]){{"__enter__", METHOD(range_enter), METH_NOARGS, NULL},
                                  {"__exit__", METHOD(range_leave), METH_FASTCALL, NULL},
                                  {0}},
};

static PyMethodDef functions[] = {
    {"range_push", METHOD(range_push), FAST,
     "range_push(msg)\n--\n\nBegins a range on this thread, and returns its zero-based depth."},
    {"range_pop", range_pop, METH_NOARGS,
     "range_pop()\n--\n\nEnds the range that was pushed last, and returns its zero-based depth, or -1."},
    {"range_start", METHOD(range_start), FAST,
     "range_start(msg)\n--\n\nBegins a range that any thread may end, and returns its id."},
    {"range_end", METHOD(range_end), FAST, "range_end(range_id)\n--\n\nEnds a range that range_start began."},
    {"mark", METHOD(mark), FAST, "mark(msg)\n--\n\nMarks an instant."},
    {0},
};

// These functions get a module of their own, since plait.nvtx has a `mark` too.
bool cuda_add_to(PyObject *module)
{
    OWNED *cuda = PyModule_New("plait.cuda.nvtx");
    return cuda && PyModule_AddFunctions(cuda, functions) == 0 && PyModule_AddType(cuda, &range_type) == 0 &&
           PyModule_AddObjectRef(module, "cuda", cuda) == 0;
}
