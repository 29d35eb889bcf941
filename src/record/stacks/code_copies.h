// Reads a process's generated code, and keeps a copy of each page. A stack is unwound some milliseconds
// after it was taken, when the code may have been unmapped or the process may have ended.
// All zeros is an empty set.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"

struct code_copies {
    struct idmap by_page;
    VEC(struct code_page *) pages;
    uint64_t pass;
};

// Call this before each batch of samples. It lets each page be copied anew, since code may have been added to
// it.
void code_copies_begin_pass(struct code_copies *copies);
// Reads the process if it can, and otherwise the copies. Returns how many bytes it could give.
size_t code_copies_read(struct code_copies *copies, pid_t tid, uint64_t address, void *out, size_t size);
bool code_copies_hold(const struct code_copies *copies, uint64_t address);
void code_copies_fini(struct code_copies *copies);
