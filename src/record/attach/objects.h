// The program and the libraries that another process has loaded, and the symbols that they export. It reads
// them from the process's memory, so it does not matter what has become of the files.
#pragma once
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/cpython/runtime.h"

struct remote_object {
    uint64_t start, end, inode;
    uint64_t code_start, code_end, code_offset; // its first executable mapping
    char *path;
    bool is_program;
    bool was_read; // the fields below are set
    uint64_t bias, symbols, names, gnu_hash;
};

// All zeros is an empty list.
struct remote_objects {
    pid_t tid;
    VEC(struct remote_object) list;
    buffer code_lines; // the maps file's lines for executable mappings
};

// Replaces the list. `tid` is any thread that is alive.
void remote_objects_read(struct remote_objects *objects, int proc_fd, pid_t tid);
void remote_objects_fini(struct remote_objects *objects);

// 0 if it does not define that symbol.
uint64_t remote_object_symbol(const struct remote_objects *objects, struct remote_object *object,
                              const char *name);
// The first object that defines the symbol, or NULL.
struct remote_object *remote_objects_with(const struct remote_objects *objects, const char *name);
// NULL if none holds the address.
struct remote_object *remote_objects_at(const struct remote_objects *objects, uint64_t address);
// NULL if there is no interpreter.
struct remote_object *remote_objects_find_python(const struct remote_objects *objects,
                                                 struct cpython_symbols *out);
