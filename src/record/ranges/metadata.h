// ITT's metadata, which a range gathers while it is open, and which becomes its payload as it ends: a JSON
// object. Until then the range's payload is a negative number, which stands for its place here.
#pragma once
#include "record/ranges/range_log.h"

struct metadata {
    uint64_t id; // by which the program knows a pushed range; or 0
    buffer members;
};

// All zeros at first.
struct metadata_set {
    VEC(struct metadata) all;
    id_vec spare;
};

static inline bool metadata_is_pending(int64_t payload_type, int64_t payload)
{
    return payload_type == PAYLOAD_JSON && payload < 0;
}

static inline struct metadata *metadata_set_at(const struct metadata_set *set, int64_t payload)
{
    return &set->all.at[~payload];
}

// Returns the payload.
int64_t metadata_set_open(struct metadata_set *set);
// Gives the range its true payload.
void metadata_set_close(struct metadata_set *set, struct range_log *log, struct range_event *range);
void metadata_set_fini(struct metadata_set *set);

// A key that it has already gets a number. Fails if it is full.
bool metadata_add(struct metadata *metadata, const char *key, const char *json);
