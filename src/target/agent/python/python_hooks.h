// Puts a function of the agent's (plait's library in the profiled program) before one of the interpreter's C
// functions, by changing the pointer in a type's slot or in a table of methods. No Python object is replaced,
// so the program sees the same objects, signatures, hashes and tracebacks as before. A hook is never taken
// out, and must pass calls on when nothing is being recorded.
//
// None of this is signal-safe. Putting a hook in needs no GIL.
#pragma once
#include "common/cpython/type_slots.h"
#include "target/agent/python/python_api.h"

// Has room for the arguments of every kind of C method. Those that a method lacks are passed on unused.
typedef python_object *any_method(python_object *self, void *second, void *third, void *fourth, void *fifth);

struct method_hook {
    any_method *ours;
    any_method *_Atomic theirs; // set before `ours` can be called
};

// Objects that the interpreter exports.
extern struct python_hooks_objects {
    uint64_t none, context_type, function_type;
    uint64_t method_type; // 0 before Python 3.9
} python_hooks_objects;

// Finds those and `api`, as the agent starts. Later that would wait for the loader's lock with the GIL held.
void python_hooks_start(void);
// Whether that has worked, which the other functions need. It does only if the program was linked with
// Python.
bool python_hooks_are_possible(void);

// Whether any interpreter has.
bool python_hooks_has_imported(const char *module);
// 0 unless the module is loaded, and its attribute is still what C has defined. `full_name` is the type's
// own, such as "_queue.SimpleQueue".
uint64_t python_hooks_find_type(const char *module, const char *name, const char *full_name);
// NULL if the type's own table has no such method. Accepts the type 0.
const struct python_method *python_hooks_find_method(uint64_t type, const char *name);

// For a hook, which has the GIL: the address that the running task goes by, as in a sample's
// `python_context`.
uint64_t python_hooks_running_task(void);

// Each hook serves one C function. These fail if it is in use already, if there is no such function, or if
// Python code could notice the change. The first accepts the type 0.
bool python_hooks_put_before_method(uint64_t type, const char *name, struct method_hook *hook);
bool python_hooks_put_before_function(const char *module, const char *name, struct method_hook *hook);
bool python_hooks_put_before_slot(uint64_t type, enum cpython_slot slot, void *ours, void *_Atomic *theirs);
