#include "target/agent/ranges/function_search.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/base/cleanup.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/ranges/function_hooks.h"

enum { LONGEST_NAME = 512, DEEPEST = 16 };

struct search {
    const char *request, *function; // MODULE:FUNCTION, and its second part
    char module[LONGEST_NAME];
    char name[LONGEST_NAME]; // of the code object in hand, such as Server.handle
};

// The length of what stands before `suffix`, if the path ends in it from a slash on; else -1.
static ssize_t folder_before(const char *path, const char *suffix)
{
    ssize_t length = (ssize_t)strlen(path) - (ssize_t)strlen(suffix);
    if (length < 0 || strcmp(path + length, suffix) != 0)
        return -1;
    bool starts_at_slash = length == 0 || path[length - 1] == '/' || *suffix == '/';
    return starts_at_slash ? length : -1;
}

static bool is_running_as_main(void)
{
    python_object *globals = api.PyEval_GetGlobals();
    if (!globals)
        return true;
    SCOPED(drop_object) python_object *code = python_api_attribute(api.PyEval_GetFrame(), "f_code");
    SCOPED(drop_object) python_object *name = python_api_attribute(code, "co_name");
    return strcmp(python_api_text(name), "_run_code") == 0 &&
           strcmp(python_api_text(api.PyDict_GetItemString(globals, "__name__")), "runpy") == 0;
}

// The module may also be given as the end of its path.
static bool is_file_of(const char *module, const char *path)
{
    if (strcmp(module, "__main__") == 0)
        return is_running_as_main();
    char text[PATH_MAX + LONGEST_NAME];
    stpcpy(stpcpy(stpcpy(text, "<frozen "), module), ">");
    if (strcmp(text, path) == 0 || folder_before(path, module + (strncmp(module, "./", 2) == 0 ? 2 : 0)) >= 0)
        return true;
    char *end = stpcpy(text, module);
    for (char *dot = strchr(text, '.'); dot; dot = strchr(dot, '.'))
        *dot = '/';
    stpcpy(end, ".py");
    ssize_t length = folder_before(path, text);
    stpcpy(end, "/__init__.py");
    if (length < 0)
        length = folder_before(path, text);
    if (length < 0 || length >= PATH_MAX)
        return false;
    // If the folder is a package, the module's true name is longer than `module`, unless it was run as a
    // script.
    stpcpy(mempcpy(text, path, (size_t)length), "__init__.py");
    return access(text, F_OK) != 0 || is_running_as_main();
}

// "handle" finds Server.handle too.
static bool is_wanted(const struct search *search)
{
    size_t length = strlen(search->name), wanted = strlen(search->function);
    return length >= wanted && strcmp(search->name + length - wanted, search->function) == 0 &&
           (length == wanted || search->name[length - wanted - 1] == '.');
}

static void search_constants(struct search *search, python_object *code, int depth);

static void search_code(struct search *search, python_object *code, int depth)
{
    SCOPED(drop_object) python_object *name_object = python_api_attribute(code, "co_name");
    SCOPED(drop_object) python_object *flags_object = python_api_attribute(code, "co_flags");
    const char *name = python_api_text(name_object);
    size_t length = strlen(search->name);
    if (!flags_object || length + strlen(name) + sizeof "..<locals>" > sizeof search->name)
        return;
    long flags = api.PyLong_AsLong(flags_object);
    if (*name != '<') { // not a lambda, nor the scope of type parameters
        char *end = stpcpy(stpcpy(search->name + length, length ? "." : ""), name);
        struct wire_name found = {.what = WIRE_FUNCTION_FOUND};
        if (flags & PYTHON_FUNCTION && is_wanted(search) &&
            function_hooks_add(code, flags, search->module, search->name))
            channel_send_blocking(WIRE_NAME, &found, sizeof found, search->request, strlen(search->request));
        stpcpy(end, flags & PYTHON_FUNCTION ? ".<locals>" : "");
    }
    search_constants(search, code, depth + 1);
    search->name[length] = '\0';
}

static bool is_code(python_object *object)
{
    const struct cpython_runtime *runtime = python_runtime();
    return cpython_word_in((const unsigned char *)object, runtime->offsets.object_type) ==
           runtime->symbols.address[CPYTHON_CODE_TYPE];
}

static void search_constants(struct search *search, python_object *code, int depth)
{
    SCOPED(drop_object)
    python_object *constants = depth < DEEPEST ? python_api_attribute(code, "co_consts") : NULL;
    for (ssize_t i = 0; constants && i < api.PyTuple_Size(constants); i++)
        if (is_code(api.PyTuple_GetItem(constants, i)))
            search_code(search, api.PyTuple_GetItem(constants, i), depth);
}

// The value of the next --range-function, or NULL.
static const char *next_request(const char *previous)
{
    return launch_next_option(&agent.setting, LAUNCH_OPTION_RANGE_FUNCTION, previous);
}

static int on_audit(const char *event, python_object *arguments, void *unused)
{
    (void)unused;
    if (strcmp(event, "exec") != 0 || !python_runtime() || !channel_is_open() ||
        api.PyTuple_Size(arguments) != 1 || !is_code(api.PyTuple_GetItem(arguments, 0)))
        return 0;
    python_object *code = api.PyTuple_GetItem(arguments, 0);
    SCOPED(drop_object) python_object *path = python_api_attribute(code, "co_filename");
    if (folder_before(python_api_text(path), "greenlet/__init__.py") >= 0)
        function_hooks_expect_greenlets();
    for (const char *request = next_request(NULL); request; request = next_request(request)) {
        size_t length = strcspn(request, ":");
        if (!request[length] || length >= LONGEST_NAME)
            continue;
        struct search search = {.request = request, .function = request + length + 1};
        memcpy(search.module, request, length);
        if (is_file_of(search.module, python_api_text(path)))
            search_constants(&search, code, 0);
    }
    return 0;
}

void function_search_begin_if_requested(void)
{
    static atomic_bool begun;
    if (begun || !next_request(NULL) || !python_runtime() || !agent_owns_process() || !python_api_find() ||
        !api.PyGILState_GetThisThreadState() || atomic_exchange(&begun, true))
        return;
    if (api.PySys_AddAuditHook(on_audit, NULL) != 0)
        api.PyErr_Clear();
}
