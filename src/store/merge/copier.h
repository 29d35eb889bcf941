// Copies the names, stacks and events of one result file after another into a new one. What they have in
// common, such as source text and stacks, is kept once.
//
// A "label" is the name and attributes of an NVTX range. A "context" is the ranges that are open at an event,
// each with its owner, which is a thread or an asyncio task. An "object" is what a thread waits for.
#pragma once
#include "store/read/result.h"
#include "store/write/writer.h"

// All zeros at first, but for the writer.
struct copier {
    struct store_writer *writer;
    struct interner files, modules, functions, locations, labels;
    int64_t processes, threads, contexts, objects, payloads, tasks; // how many have been written
    VEC(int64_t) rows[EVENT_KIND_END];                              // by kind, until they fill a chunk
};

// Adds `shift_ns` to all its times. Its processes get the ids after `copier->processes`.
MUST_USE bool copier_add(struct copier *copier, struct result *result, int64_t shift_ns, struct error *err);
// Hands the remaining rows to the writer. Call it after the last result.
void copier_flush(struct copier *copier);
void copier_fini(struct copier *copier);
