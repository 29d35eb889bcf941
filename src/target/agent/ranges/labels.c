#include "target/agent/ranges/labels.h"

#include <string.h>

#include "common/base/hash.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/seen.h"

static struct seen sent;
static _Atomic uint64_t handle_plus_one; // of the default domain
// A hash of all the names of categories, which a label with a category depends on.
static _Atomic uint64_t categories;

// The length to send of a text, which may be NULL. A long one is cut between two characters.
static inline size_t measure(const char *text)
{
    size_t length = text ? strnlen(text, WIRE_LONGEST_TEXT + 1) : 0;
    if (__builtin_expect(length <= WIRE_LONGEST_TEXT, true))
        return length;
    channel_count_warning(WIRE_TEXT_CUT);
    for (length--; length > WIRE_LONGEST_TEXT - 3 && (text[length] & 0xc0) == 0x80;)
        length--;
    return length;
}

static bool send_name(struct wire_name name, const char *text, size_t length)
{
    bool delivered = channel_send_blocking(WIRE_NAME, &name, sizeof name, text, length);
    if (!delivered && channel_is_open())
        channel_shared()->lost_records++;
    return delivered;
}

uint64_t labels_register(const char *text)
{
    size_t length = measure(text);
    uint64_t handle = (hash_bytes(0, text, length) | UINT64_C(1) << 63) & ~(uint64_t)WIRE_DOMAIN_FLAGS;
    if (!seen_has(&sent, handle) && send_name((struct wire_name){handle, 0, WIRE_STRING}, text, length))
        seen_add(&sent, handle);
    return handle;
}

uint64_t labels_domain(const char *name)
{
    bool is_default = !name || strcmp(name, "NVTX") == 0;
    const char *shown = is_default ? "NVTX" : name;
    bool excluded = launch_has_option(&agent.setting, LAUNCH_OPTION_EXCLUDED_DOMAIN, shown) ||
                    (launch_next_option(&agent.setting, LAUNCH_OPTION_DOMAIN, NULL) &&
                     !launch_has_option(&agent.setting, LAUNCH_OPTION_DOMAIN, shown));
    // A domain that is named "NVTX" shares the default domain's ranges, but numbers its categories apart.
    uint64_t handle = 0;
    if (name)
        handle = is_default ? WIRE_NAMED_DEFAULT : labels_register(name);
    return handle | (excluded ? WIRE_EXCLUDED : 0);
}

uint64_t labels_default_domain(void)
{
    if (__builtin_expect(!handle_plus_one, false))
        handle_plus_one = labels_domain(NULL) + 1;
    return handle_plus_one - 1;
}

void labels_name_category(uint64_t domain, uint32_t category, const char *name)
{
    size_t length = measure(name);
    send_name((struct wire_name){domain, category, WIRE_CATEGORY}, name, length);
    uint64_t before = categories;
    while (!atomic_compare_exchange_weak(&categories, &before,
                                         hash_bytes(hash_word(before ^ domain, category), name, length))) {
    }
}

void labels_name_thread(uint32_t tid, const char *name)
{
    send_name((struct wire_name){0, tid, WIRE_THREAD}, name, measure(name));
}

__attribute__((noinline)) static void send_label(const struct wire_label *attributes, uint64_t label,
                                                 uint64_t key, const char *message, size_t length)
{
    struct wire_label record = *attributes;
    record.label = label;
    if (channel_send_blocking(WIRE_LABEL, &record, sizeof record, message, length))
        seen_add(&sent, key);
}

uint64_t labels_intern(const struct wire_label *attributes, const char *message)
{
    const struct wire_shared *shared = channel_shared();
    if (!shared)
        return 0;
    size_t length = message ? measure(message) : 0;
    // A domain's handle is a hash already, or nearly 0.
    uint64_t hash = attributes->domain +
                    ((uint64_t)attributes->color << 1 | attributes->has_color) * UINT64_C(0xa0761d6478bd642f);
    if (attributes->category)
        hash = hash_word(hash + categories, attributes->category);
    uint64_t label =
        (message ? hash_bytes(hash, message, length) : hash_word(~hash * 3, attributes->registered)) | 1;
    // The recorder (the plait process) raises label_generation when it needs all labels sent again.
    uint64_t key = label + (shared->label_generation << 8);
    if (!seen_has(&sent, key))
        send_label(attributes, label, key, message, length);
    return label;
}

const char *labels_narrow(const wchar_t *text, struct labels_text *out)
{
    char *next = out->text;
    for (; text && *text && next <= out->text + WIRE_LONGEST_TEXT; text++) {
        uint32_t character = (uint32_t)*text > 0x10ffff ? 0xfffd : (uint32_t)*text;
        int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
        *next++ = (char)((more ? 0xff80 >> more : 0) | character >> 6 * more);
        while (more-- > 0)
            *next++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    }
    *next = '\0';
    return text ? out->text : NULL;
}

void labels_forget_sent(void)
{
    seen_clear(&sent);
    handle_plus_one = 0;
}
