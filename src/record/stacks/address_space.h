// Maps a process's code addresses to libraries or to generated code, as they were at the time of the record
// that is being read from its ring buffer. The agent (plait's library in the process) sends the mappings
// before any can go away. A "site" is what is cached about one code address: its unwinding rules, and its
// "location", the id that stands for it in stored stacks.
#pragma once
#include "record/core/recording.h"
#include "record/stacks/code_copies.h"
#include "record/stacks/library.h"

struct mapping {
    uint64_t start, end, offset, inode;
    char *path;
    bool looked_for;         // its file has been searched for
    struct library *library; // NULL for generated code, and for a file that cannot be read
    uint64_t bias;           // what the process adds to the library's addresses
};

struct address_space {
    struct code_reader reader; // of the live process
    struct recording *recording;
    const struct ring *ring;
    struct wire_shared *shared;
    pid_t pid;
    pid_t reading_tid; // the first thread's maps are empty once it has exited

    VEC(struct mapping) mappings;
    bool fresh;                    // the mappings were read in this pass over the ring
    struct idmap unmapped;         // pages that even fresh mappings lacked
    struct site_table other_sites; // the sites of code that is in no library, and so may be rewritten
    int64_t forget_at_ns;          // when those two are emptied

    struct generated *generated; // names and unwinding rules of JIT code; record/jit sets it
    struct code_copies code_copies;
    bool ran_generated_code; // in this pass
    bool knows_gdb_lists;    // the present mappings have been searched for lists of GDB's JIT interface
    bool generated_is_fresh; // the names of generated code were read in this pass

    // If the agent finds no Python interpreter by itself, the recorder tells it of one that it has seen in a
    // stack.
    bool has_own_interpreter;
    uint64_t offered_eval_loop; // an address in that one's eval loop; or 0
};

// Where a frame is. Valid until the next address_space_begin_pass or address_space_take_jit.
struct frame_site {
    struct site *site;
    struct library *library; // may be NULL
    uint64_t address;        // the library's own, if there is one
    bool interrupted;        // the address is that of the next instruction to run, not a return address
};

void address_space_init(struct address_space *space, struct recording *recording, pid_t pid,
                        const struct ring *ring, struct wire_shared *shared);
void address_space_fini(struct address_space *space);

// Before each pass over the ring.
void address_space_begin_pass(struct address_space *space, int64_t now_ns);
// Takes the lines of a maps file, in place of all that was known.
void address_space_set(struct address_space *space, const char *maps, size_t size);

// Takes a record in which a JIT compiler announces a function or an object file. Fails for a malformed
// record.
bool address_space_take_jit(struct address_space *space, const struct ring_record *record);

// Fails if no code is mapped there.
bool address_space_find(struct address_space *space, uint64_t address, bool interrupted,
                        struct frame_site *out);
// Derives an unwinding rule from the machine code. NULL if that gives none.
const struct unwind_rule *address_space_decode(struct address_space *space, const struct frame_site *frame);
// The frame's location. A new one is queued to have its symbol looked up.
location_id address_space_location(struct address_space *space, const struct frame_site *frame);
