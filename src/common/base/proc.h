// Reads another process's files in /proc, and its memory. `proc_fd` is a descriptor of its folder there,
// which cannot come to mean a later process with the same pid.
#pragma once
#include <sys/types.h>

#include "common/base/buffer.h"

// The fields of a stat file, as proc_number counts them.
enum proc_stat_field {
    PROC_PARENT = 1,
    PROC_GROUP,
    PROC_FLAGS = 6,
    PROC_CHILDREN_FAULTS = 8,
    PROC_USER_TICKS = 11,
    PROC_SYSTEM_TICKS,
    PROC_CHILDREN_USER_TICKS,
    PROC_CHILDREN_SYSTEM_TICKS,
    PROC_THREADS = 17,
    PROC_START_TICKS = 19,
    PROC_RESIDENT_PAGES = 21,
    PROC_STACK_START = 25,
};

struct proc_text {
    char text[1024];
};

// -1 if there is no such process.
int proc_open(pid_t pid);
// The start of a short file; "" if it cannot be read.
struct proc_text proc_read(int proc_fd, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Sets `out` to a file of any length. Fails if it cannot be opened.
bool proc_read_whole(int proc_fd, const char *file, buffer *out);
// As buffer_add_file, for a path that the process knows, which may be in a container. Once the process has
// ended, it is taken for one of ours.
bool proc_add_file_as_seen(buffer *out, pid_t pid, const char *path, size_t limit);
// Where a link leads, which the caller frees; "" if it cannot be read.
char *proc_read_link(int proc_fd, const char *link);
// The numbers that name the entries of a folder, such as "task".
void proc_list(int proc_fd, const char *folder, id_vec *out);

// A field of a one-line file, counting from 0, and from after the process's name if the line has that.
uint64_t proc_number(const char *line, int field);
// The letter in a stat file, or NUL.
char proc_state(const char *stat);
// The sum of two adjacent fields of a stat file, such as PROC_USER_TICKS and the next.
int64_t proc_time_ns(const char *stat, enum proc_stat_field first);
int64_t proc_start_unix_ns(const char *stat);
// What follows "NAME:" in a status file, up to the end of the text; "" if there is no such line.
const char *proc_status_field(const char *status, const char *name);
// Whether the process has ended, but has not been reaped yet.
bool proc_is_zombie(int proc_fd);
// Whether the process is a zombie or is gone.
bool proc_has_ended(int proc_fd);

// Returns how many bytes it could copy.
size_t proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size);
