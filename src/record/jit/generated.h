// Names one process's JIT-compiled code. It gathers what the program says of that code in any of four ways:
// ITT's JIT Profiling API, ITT's module loads, GDB's JIT interface and a perf map. With that it turns
// addresses into *locations*: ids in the result that stand for the frames at an address. ITT is Intel's
// instrumentation API.
#pragma once
#include "common/wire/records.h"
#include "record/jit/gdb_list.h"
#include "record/jit/perf_map.h"

struct unnamed_location {
    uint64_t address;
    location_id location;
};

struct generated {
    struct recording *recording;
    struct jit_regions regions;
    struct gdb_lists gdb;
    struct perf_map perf_map;
    // A perf map may be written long after the code has run.
    struct idmap unnamed_by_address;
    VEC(struct unnamed_location) unnamed;
};

void generated_init(struct generated *code, struct recording *recording, pid_t pid, pid_t own_pid);
// For WIRE_JIT_FUNCTION and WIRE_JIT_OBJECT. Fails for a malformed record.
bool generated_take(struct generated *code, const struct ring_record *record);
// Reads what is new in the GDB lists and the perf map. Returns whether there was anything.
bool generated_refresh(struct generated *code, pid_t reading_tid);

// Fails unless an object has CFI for that address.
bool generated_rule(struct generated *code, uint64_t address, struct unwind_rule *out);
// `reader` gives the process's code. `interrupted` is for the address at which a sample stopped the thread,
// as opposed to a return address.
location_id generated_location(struct generated *code, const struct code_reader *reader, uint64_t address,
                               bool interrupted);
// Reads the perf map for a last time.
void generated_finish(struct generated *code);
void generated_fini(struct generated *code);
