// Turns the names in NVTX calls into hashes, and sends each text when it is new. Nothing is kept but
// a set of fixed size, so any number of distinct messages cost the program no memory.
//
// A "handle" is the hash of a domain's name or of a registered string. A "label" is the hash of all the
// attributes of an NVTX range or mark but its payload: domain, message, category and colour.
#pragma once

#include <stddef.h>

#include "common/wire/ranges.h"

// NULL is the default domain. The handle has WIRE_EXCLUDED if the user wants none of its ranges.
uint64_t labels_domain(const char *name);
uint64_t labels_default_domain(void);
uint64_t labels_register(const char *text);
void labels_name_category(uint64_t domain, uint32_t category, const char *name);
void labels_name_thread(uint32_t tid, const char *name);

// Returns the label of `attributes`, whose own label is ignored. `message` may be NULL.
uint64_t labels_intern(const struct wire_label *attributes, const char *message);

// Room for a wide string as UTF-8. It is longer than any text that is kept, so that a cut is noticed.
struct labels_text {
    char text[WIRE_LONGEST_TEXT + 8];
};
const char *labels_narrow(const wchar_t *text, struct labels_text *out);

void labels_forget_sent(void);
