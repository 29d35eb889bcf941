// Replaces the secrets in a text, such as passwords and API tokens, by "***", and counts them.
// docs/secrets.md says what is taken for one. Line numbers stay as they were, JSON stays valid, and masking a
// second time changes nothing. One thread at a time.
#pragma once
#include "common/base/buffer.h"
#include "store/secrets/matcher.h"

enum text_kind {
    TEXT_SYMBOL,  // a function's name, in which `Token=Word` is no assignment
    TEXT_PLAIN,   // a name that the program made up, a path or a message
    TEXT_COMMAND, // a command line, quoted as for a shell
    TEXT_CODE,    // source text or JSON
};

// All zeros at first.
struct masker {
    int64_t count; // of the different secrets so far
    struct idmap counted;
    struct matcher matcher;
};

// Returns whether `text` holds any secret. Only then is its masked form appended to `out`.
bool masker_mask(struct masker *masker, enum text_kind kind, const char *text, buffer *out);
void masker_fini(struct masker *masker);
