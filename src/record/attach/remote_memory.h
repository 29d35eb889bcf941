// Reads another process's memory a page at a time, so that a Python stack takes few system calls. The
// "pages" can be made smaller than the kernel's.
#pragma once
#include <sys/types.h>

#include "common/base/vec.h"
#include "common/cpython/memory.h"

typedef VEC(uint64_t) page_vec;

struct remote_memory {
    struct cpython_memory memory;
    pid_t tid;
    size_t page_size;
    size_t count;
    struct remote_page *pages;
    unsigned char *bytes;
    uint16_t *places; // a hash table of numbers in `pages`, counted from 1
};

void remote_memory_init(struct remote_memory *remote);
void remote_memory_fini(struct remote_memory *remote);
// Forgets all that was read. `likely` pages, which may be NULL, are fetched at once.
void remote_memory_begin(struct remote_memory *remote, pid_t tid, const page_vec *likely);
// The same with pages of `page_size` bytes: a power of two, up to 4,096.
void remote_memory_begin_sized(struct remote_memory *remote, pid_t tid, size_t page_size,
                               const page_vec *likely);
// The pages that have been read from since either of those.
void remote_memory_list_used(const struct remote_memory *remote, page_vec *out);
