// Reads the tasks of one library in one process, for a look (see task_library.h): it lists them, reads the
// chosen ones, and makes sure that no stack was torn by the running program.
#pragma once
#include "record/tasks/task_choice.h"
#include "record/tasks/task_samples.h"

// All zeros at first, but for `library`.
struct task_reader {
    const struct task_library *library;
    uint64_t module; // 0 until the program has imported it
    void *state;
    bool is_prepared;
    address_vec listed;
    struct task_choice choice;
    struct idmap trusted; // the hashes of the stacks on which two readings have agreed
};

// Sets `listed`. With `renews`, the library finds its types and objects anew.
void task_reader_list(struct task_reader *reader, struct task_look *look, bool renews);
// Reads that share of the listed tasks. The look stands for `period_ns`.
void task_reader_read(struct task_reader *reader, struct task_look *look, double share, int64_t period_ns,
                      struct task_samples *out);
void task_reader_fini(struct task_reader *reader);
