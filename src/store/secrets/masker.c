#include "store/secrets/masker.h"

#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "store/secrets/search.h"

#define MASK "***"

// A long run may meet new secrets without end. Those beyond this many are counted each time.
enum { MOST_REMEMBERED = 1 << 16 };

static void count_secret(struct masker *masker, struct slice secret)
{
    uint64_t hash = hash_bytes(0, secret.start, (size_t)(secret.end - secret.start));
    if (idmap_get(&masker->counted, hash))
        return;
    masker->count++;
    if (masker->counted.count < MOST_REMEMBERED)
        idmap_put(&masker->counted, hash, 1);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct slice *)left)->start, ((const struct slice *)right)->start);
}

static void replace(struct masker *masker, struct slice text, slice_vec *secrets, buffer *out)
{
    vec_sort(secrets, compare_starts);
    const char *copied_to = text.start;
    for (size_t next = 0; next < secrets->count;) {
        struct slice secret = secrets->at[next++];
        for (; next < secrets->count && secrets->at[next].start <= secret.end; next++)
            secret.end = MAX(secret.end, secrets->at[next].end);
        count_secret(masker, secret);
        buffer_add(out, copied_to, (size_t)(secret.start - copied_to));
        buffer_add_text(out, MASK);
        for (const char *c = secret.start; c < secret.end; c++)
            if (*c == '\n')
                buffer_add_text(out, "\n");
        copied_to = secret.end;
    }
    buffer_add(out, copied_to, (size_t)(text.end - copied_to));
}

static bool mask_slice(struct masker *masker, enum text_kind kind, struct slice text, buffer *out)
{
    SCOPED(drop_vec) slice_vec secrets = {0};
    masker->matcher.has_failed = false;
    search_shapes(&masker->matcher, text, &secrets);
    if (kind == TEXT_CODE)
        search_code(&masker->matcher, text, &secrets);
    else if (kind != TEXT_SYMBOL)
        search_text(&masker->matcher, text, &secrets);
    // A text that could not be searched, as for lack of memory, may hold anything.
    if (masker->matcher.has_failed)
        vec_push(&secrets, text);
    if (secrets.count)
        replace(masker, text, &secrets, out);
    return secrets.count > 0;
}

// Undoes buffer_add_shell_word, and puts a NUL before each word.
static void split_words(const char *command, buffer *out)
{
    bool is_quoted = false;
    buffer_add(out, "", 1);
    for (const char *c = command; *c; c++) {
        if (*c == '\'') {
            is_quoted = !is_quoted;
        } else if (*c == ' ' && !is_quoted) {
            buffer_add(out, "", 1);
        } else {
            bool is_escape = *c == '\\' && c[1] && !is_quoted;
            if (is_escape)
                c++;
            buffer_add(out, c, 1);
        }
    }
}

static bool mask_command(struct masker *masker, const char *command, buffer *out)
{
    SCOPED(drop_vec) buffer words = {0};
    SCOPED(drop_vec) buffer masked = {0};
    split_words(command, &words);
    if (!mask_slice(masker, TEXT_COMMAND, (struct slice){words.at, words.at + words.count}, &masked))
        return false;
    const char *first = masked.at + (masked.at[0] == '\0');
    for (const char *word = first; word <= masked.at + masked.count; word += strlen(word) + 1) {
        buffer_add_text(out, word == first ? "" : " ");
        buffer_add_shell_word(out, word);
    }
    return true;
}

bool masker_mask(struct masker *masker, enum text_kind kind, const char *text, buffer *out)
{
    if (kind == TEXT_COMMAND)
        return mask_command(masker, text, out);
    return *text && mask_slice(masker, kind, (struct slice){text, text + strlen(text)}, out);
}

void masker_fini(struct masker *masker)
{
    idmap_fini(&masker->counted);
    matcher_fini(&masker->matcher);
}
