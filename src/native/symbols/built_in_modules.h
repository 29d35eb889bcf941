// Tells the C modules that are linked into a Python interpreter from the interpreter itself, so that they
// look much as they would in libraries of their own.
//
// A module's functions are those in its method and type tables, and those that they jump to: after a tail
// call, or a jump to a `.cold` part, the listed function has no frame of its own on the stack. Code that the
// rest of the interpreter also uses is never a module's.
#pragma once
#include "common/base/idmap.h"
#include "common/base/intern.h"
#include "native/symbols/image.h"

#define NAME_ALTERNATIVE " or "

struct built_in_function {
    const char *module; // "_pickle"
    const char *name;   // "_pickle.dumps"
    bool is_shared;     // by several of the module's functions. Its name is then like "math.sin or cos"
};

// All zeros is an empty set.
struct built_in_modules {
    struct idmap by_start;
    VEC(struct built_in_function) functions;
    struct interner texts;
    struct module_analysis *unfinished; // NULL once `functions` has all of them
};

// `interpreter` is the ELF file of the executable or of libpython, and must outlive `modules`.
void built_in_modules_init(struct built_in_modules *modules, const struct image *interpreter);
// `start` is that of a function in the unwind table. NULL if it is the interpreter's own. The
// answer is valid until the next call. To tell whether the interpreter too uses a function that a module
// jumps to, all of its code must be read. That takes some 10 ms, so it is put off until such a function is
// asked for.
const struct built_in_function *built_in_modules_find(struct built_in_modules *modules, uint64_t start);
void built_in_modules_fini(struct built_in_modules *modules);
