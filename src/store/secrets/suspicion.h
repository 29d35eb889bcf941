// Judges whether a value is a secret, by the name that it has and by its own looks.
#pragma once
#include "store/secrets/matcher.h"

// The less a name says, the more its value must look like a secret.
enum suspicion {
    SUSPICION_NONE,    // as of `tokenizer`
    SUSPICION_SLIGHT,  // as of `key` and `pad_token`: the value must look random
    SUSPICION_FAIR,    // as of `token`: it must not look like a word or a number
    SUSPICION_STRONG,  // as of `password_admin`: it must be one word, and not be about passwords
    SUSPICION_CERTAIN, // as of `password`: any value that is no placeholder
};

// Every name with any suspicion has one of these in it.
#define SUSPECT_WORDS "(?i:pass|pw|secret|token|key|auth|credential|sig|cookie)"

// `name` is that of a variable, a key or an option, with its dashes.
enum suspicion suspicion_of_name(struct matcher *matcher, struct slice name);
bool suspicion_is_confirmed(struct matcher *matcher, enum suspicion suspicion, struct slice value);
