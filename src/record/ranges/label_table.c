#include "record/ranges/label_table.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/wire/ranges.h"

enum { MOST_LABELS = 1 << 17, FEW_LABELS = 1 << 10 };

void label_table_add_string(struct label_table *labels, uint64_t handle, const char *text)
{
    idmap_put(&labels->by_handle, handle, intern(&labels->strings, text, strlen(text), NULL));
}

const char *label_table_string(const struct label_table *labels, uint64_t handle)
{
    uint32_t id = idmap_get(&labels->by_handle, handle);
    return id ? interned_at(&labels->strings, id).bytes : MARKER_UNKNOWN;
}

static bool is_valid(const char *text)
{
    while (*text)
        if (text_is_stray_byte(text_next(&text)))
            return false;
    return true;
}

static struct label keep(struct label_table *labels, uint64_t hash, struct label label)
{
    vec_push(&labels->current.labels, label);
    idmap_put(&labels->current.by_hash, hash, (uint32_t)labels->current.labels.count);
    return label;
}

struct label label_table_add(struct label_table *labels, uint64_t hash,
                             const struct label_description *description)
{
    uint32_t position = idmap_get(&labels->current.by_hash, hash);
    if (position)
        return labels->current.labels.at[position - 1];
    position = idmap_get(&labels->previous.by_hash, hash);
    if (position)
        return keep(labels, hash, labels->previous.labels.at[position - 1]);

    struct label label = {.domain = description->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS,
                          .id = ++labels->label_count,
                          .has_no_name = !*description->name};
    const char *domain = label.domain ? label_table_string(labels, label.domain) : DEFAULT_DOMAIN;
    label.is_trigger = labels->trigger && text_matches_range(labels->trigger, domain, description->name);
    labels->invalid_texts += !is_valid(description->name);
    store_put(labels->writer, STORE_LABELS, STORE_INTEGER(label.id), STORE_TEXT(domain),
              STORE_TEXT(description->name),
              description->category_name ? STORE_TEXT(description->category_name)
                                         : STORE_INTEGER_IF(description->category, description->category),
              STORE_INTEGER_IF(description->color >= 0, description->color), STORE_TEXT(description->unit));
    return keep(labels, hash, label);
}

struct label label_table_find_old(struct label_table *labels, uint64_t hash)
{
    uint32_t position = idmap_get(&labels->previous.by_hash, hash);
    return position
               ? labels->previous.labels.at[position - 1]
               : label_table_add(labels, 0, &(struct label_description){.name = MARKER_UNKNOWN, .color = -1});
}

context_id label_table_context(struct label_table *labels, context_id parent, label_id label, owner_id owner)
{
    uint64_t key = hash_word(hash_word(0, (uint64_t)parent << 32 | label), (uint64_t)owner);
    uint32_t id = idmap_get(&labels->contexts, key);
    if (!id) {
        id = ++labels->context_count;
        idmap_put(&labels->contexts, key, id);
        store_put(labels->writer, STORE_CONTEXTS, STORE_INTEGER(id), STORE_INTEGER(parent),
                  STORE_INTEGER(label), STORE_INTEGER(owner));
    }
    return id;
}

static void generation_fini(struct label_generation *generation)
{
    idmap_fini(&generation->by_hash);
    vec_fini(&generation->labels);
}

static void begin_generation(struct label_table *labels, size_t fewest, int64_t now_ns)
{
    if (labels->current.labels.count < fewest || now_ns - labels->generation_at_ns < SECOND / 2)
        return;
    generation_fini(&labels->previous);
    labels->previous = labels->current;
    labels->current = (struct label_generation){0};
    labels->generation++;
    labels->generation_at_ns = now_ns;
}

void label_table_limit_size(struct label_table *labels, int64_t now_ns)
{
    if (labels->contexts.count > MOST_LABELS)
        idmap_fini(&labels->contexts);
    begin_generation(labels, MOST_LABELS, now_ns);
}

void label_table_renew(struct label_table *labels, int64_t now_ns)
{
    idmap_fini(&labels->contexts);
    begin_generation(labels, FEW_LABELS, now_ns);
}

void label_table_list(const struct label_table *labels, id_vec *out)
{
    vec_each (label, &labels->current.labels)
        vec_push(out, label->id);
    vec_each (label, &labels->previous.labels)
        vec_push(out, label->id);
}

void label_table_fini(struct label_table *labels)
{
    idmap_fini(&labels->by_handle);
    interner_fini(&labels->strings);
    generation_fini(&labels->current);
    generation_fini(&labels->previous);
    idmap_fini(&labels->contexts);
}
