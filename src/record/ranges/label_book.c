#include "record/ranges/label_book.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/wire/ranges.h"

enum { MOST_LABELS = 1 << 17, FEW_LABELS = 1 << 10 };

void label_book_add_string(struct label_book *book, uint64_t handle, const char *text)
{
    idmap_put(&book->by_handle, handle, intern(&book->strings, text, strlen(text), NULL));
}

const char *label_book_string(const struct label_book *book, uint64_t handle)
{
    uint32_t id = idmap_get(&book->by_handle, handle);
    return id ? interned_at(&book->strings, id).bytes : MARKER_UNKNOWN;
}

static bool is_valid(const char *text)
{
    while (*text)
        if (text_is_stray_byte(text_next(&text)))
            return false;
    return true;
}

static struct label keep(struct label_book *book, uint64_t hash, struct label label)
{
    vec_push(&book->current.labels, label);
    idmap_put(&book->current.by_hash, hash, (uint32_t)book->current.labels.count);
    return label;
}

struct label label_book_add(struct label_book *book, uint64_t hash,
                            const struct label_description *description)
{
    uint32_t place = idmap_get(&book->current.by_hash, hash);
    if (place)
        return book->current.labels.at[place - 1];
    if ((place = idmap_get(&book->previous.by_hash, hash)) != 0)
        return keep(book, hash, book->previous.labels.at[place - 1]);

    struct label label = {.domain = description->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS,
                          .id = ++book->label_count,
                          .has_no_name = !*description->name};
    const char *domain = label.domain ? label_book_string(book, label.domain) : DEFAULT_DOMAIN;
    label.is_trigger = book->trigger && text_matches_range(book->trigger, domain, description->name);
    book->invalid_texts += !is_valid(description->name);
    store_put(book->writer, STORE_LABELS, STORE_INTEGER(label.id), STORE_TEXT(domain),
              STORE_TEXT(description->name),
              description->category_name ? STORE_TEXT(description->category_name)
                                         : STORE_INTEGER_IF(description->category, description->category),
              STORE_INTEGER_IF(description->color >= 0, description->color), STORE_TEXT(description->unit));
    return keep(book, hash, label);
}

struct label label_book_find_old(struct label_book *book, uint64_t hash)
{
    uint32_t place = idmap_get(&book->previous.by_hash, hash);
    return place ? book->previous.labels.at[place - 1]
                 : label_book_add(book, 0, &(struct label_description){.name = MARKER_UNKNOWN, .color = -1});
}

uint32_t label_book_context(struct label_book *book, uint32_t parent, uint32_t label, int64_t owner)
{
    uint64_t key = hash_word(hash_word(0, (uint64_t)parent << 32 | label), (uint64_t)owner);
    uint32_t id = idmap_get(&book->contexts, key);
    if (!id) {
        idmap_put(&book->contexts, key, id = ++book->context_count);
        store_put(book->writer, STORE_CONTEXTS, STORE_INTEGER(id), STORE_INTEGER(parent),
                  STORE_INTEGER(label), STORE_INTEGER(owner));
    }
    return id;
}

static void generation_fini(struct label_generation *generation)
{
    idmap_fini(&generation->by_hash);
    vec_fini(&generation->labels);
}

static void begin_generation(struct label_book *book, size_t fewest, int64_t now_ns)
{
    if (book->current.labels.count < fewest || now_ns - book->generation_at_ns < SECOND / 2)
        return;
    generation_fini(&book->previous);
    book->previous = book->current;
    book->current = (struct label_generation){0};
    book->generation++;
    book->generation_at_ns = now_ns;
}

void label_book_tend(struct label_book *book, int64_t now_ns)
{
    if (book->contexts.count > MOST_LABELS)
        idmap_fini(&book->contexts);
    begin_generation(book, MOST_LABELS, now_ns);
}

void label_book_turn(struct label_book *book, int64_t now_ns)
{
    idmap_fini(&book->contexts);
    begin_generation(book, FEW_LABELS, now_ns);
}

void label_book_list(const struct label_book *book, id_vec *out)
{
    vec_each (label, &book->current.labels)
        vec_push(out, label->id);
    vec_each (label, &book->previous.labels)
        vec_push(out, label->id);
}

void label_book_fini(struct label_book *book)
{
    idmap_fini(&book->by_handle);
    interner_fini(&book->strings);
    generation_fini(&book->current);
    generation_fini(&book->previous);
    idmap_fini(&book->contexts);
}
