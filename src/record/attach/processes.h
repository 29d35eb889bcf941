// The processes on this machine, and finding one by its name.
#pragma once
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

struct listed_process {
    pid_t pid, parent;
    uid_t user;
    char *name;   // its comm
    buffer words; // the words of its command line; each ends in a NUL
    int64_t cpu_ns, resident_bytes, start_unix_ns;
};

typedef VEC(struct listed_process) process_list;

// Fails for one that is gone, or is the kernel's own.
bool processes_read(pid_t pid, struct listed_process *out);
void listed_process_fini(struct listed_process *process);
// The command line, quoted for a shell. The caller frees it.
char *listed_process_command(const struct listed_process *process);
// What to name a result after. The caller frees it.
char *processes_result_name(pid_t pid);

// Lists all processes but the caller.
void processes_list(process_list *out);
void process_list_fini(process_list *list);
void processes_list_children(pid_t pid, id_vec *out);
// The pid that was given out last, to a process or a thread; 0 if that is not known.
pid_t processes_newest_pid(void);

// `name` is that of a program, script or module, and may have wildcards. Of a process and descendants that
// match too, it takes the first.
MUST_USE bool processes_find(const char *name, pid_t *out, struct error *err);
