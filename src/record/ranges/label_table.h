// Gives ids to labels and contexts, and writes each to the result once. A label is the domain, name, category
// and colour of a range, which is a span of time that the program marks through NVTX or ITT. A context is the
// list of the ranges that are open at an event.
//
// An agent (plait's library in a profiled process) sends a label in full only once, and afterwards just its
// hash. All processes share this table, since equal labels have equal hashes everywhere. When there are very
// many, a new "generation" begins, which tells the agents to send theirs again. The generation before it is
// kept for the records that are still in the processes' ring buffers.
#pragma once

#include "common/base/idmap.h"
#include "common/base/intern.h"
#include "store/write/writer.h"

struct label {
    uint64_t domain; // its handle, without flags
    label_id id;     // in the result; 0 for a range that is only a placeholder
    bool is_trigger; // it is the range that --capture-range names
    bool has_no_name;
};

struct label_generation {
    struct idmap by_hash;
    VEC(struct label) labels;
};

struct label_table {
    struct store_writer *writer;
    const char *trigger;    // NAME or NAME@DOMAIN; may be NULL
    struct idmap by_handle; // the id in `strings` of each registered text
    struct interner strings;
    struct label_generation current, previous;
    uint64_t generation;
    int64_t generation_at_ns;
    uint32_t label_count, context_count;
    struct idmap contexts;
    uint64_t invalid_texts;
};

struct label_description {
    uint64_t domain;
    const char *name;
    const char *category_name, *unit; // may be NULL
    uint32_t category;                // 0 for none
    int64_t color;                    // negative for none
};

void label_table_add_string(struct label_table *labels, uint64_t handle, const char *text);
// Returns MARKER_UNKNOWN for a text whose record was lost.
const char *label_table_string(const struct label_table *labels, uint64_t handle);
// If the hash is known, this only returns its label.
struct label label_table_add(struct label_table *labels, uint64_t hash,
                             const struct label_description *description);
// Looks in the previous generation. An unknown hash gives a label named MARKER_UNKNOWN.
struct label label_table_find_old(struct label_table *labels, uint64_t hash);

static inline struct label label_table_find(struct label_table *labels, uint64_t hash)
{
    uint32_t position = idmap_get(&labels->current.by_hash, hash);
    return position ? labels->current.labels.at[position - 1] : label_table_find_old(labels, hash);
}

// The context that has the ranges of `parent`, and within them one with this label. `owner` is the thread or
// asyncio task that this range belongs to.
context_id label_table_context(struct label_table *labels, context_id parent, label_id label, owner_id owner);
// Call this regularly. It begins a new generation if the table is full.
void label_table_limit_size(struct label_table *labels, int64_t now_ns);
// Forgets the contexts, and the labels unless they are few.
void label_table_renew(struct label_table *labels, int64_t now_ns);
// Appends the ids that it may still give out.
void label_table_list(const struct label_table *labels, id_vec *out);
void label_table_fini(struct label_table *labels);
