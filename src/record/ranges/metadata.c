#include "record/ranges/metadata.h"

#include "common/base/alloc.h"
#include "common/base/json_writer.h"

enum { MOST_REPEATS = 64 };

int64_t metadata_set_open(struct metadata_set *set)
{
    size_t index = set->spare.count ? set->spare.at[--set->spare.count] : set->all.count;
    vec_slot(&set->all, index)->id = 0;
    return ~(int64_t)index;
}

void metadata_set_close(struct metadata_set *set, struct range_log *log, struct range_event *range)
{
    buffer *members = &metadata_set_at(set, range->payload)->members;
    vec_push(&set->spare, (uint32_t)~range->payload);
    range->payload_type = range->payload = 0;
    if (members->count) {
        struct json json = json_resume(members, "{");
        json_end(&json);
        range->payload_type = PAYLOAD_JSON;
        range->payload = range_log_put_payload(log, members->at);
    }
    members->count = 0;
}

void metadata_set_fini(struct metadata_set *set)
{
    vec_each (metadata, &set->all)
        vec_fini(&metadata->members);
    vec_fini(&set->all);
    vec_fini(&set->spare);
}

static bool has_key(const buffer *members, const char *key)
{
    SCOPED(drop_vec) buffer written = {0};
    json_key(&(struct json){.out = &written}, key);
    return members->count && strstr(members->at, written.at);
}

static void add_member(buffer *members, const char *key, const char *value)
{
    struct json json = {.out = members};
    if (members->count)
        json = json_resume(members, "{");
    else
        json_begin_object(&json);
    buffer_add_text(json_raw(json_key(&json, key)), value);
}

bool metadata_add(struct metadata *metadata, const char *key, const char *json)
{
    buffer *members = &metadata->members;
    for (int repeat = 1; repeat <= MOST_REPEATS && members->count < WIRE_LARGEST_PAYLOAD; repeat++) {
        SCOPED(drop_memory) char *name = repeat > 1 ? alloc_printf("%s %d", key, repeat) : alloc_text(key);
        if (!has_key(members, name)) {
            add_member(members, name, json);
            return true;
        }
    }
    return false;
}
