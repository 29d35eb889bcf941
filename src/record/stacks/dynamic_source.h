// Makes sense of the parts that come with a dynamic code object (common/wire/code_parts.h): it gives a
// generated method its class, a pickled function its file, and code from linecache its text.
#pragma once
#include "common/base/buffer.h"
#include "native/symbols/source_match.h"

// The long texts that one process has sent last. All zeros at first.
struct long_texts {
    VEC(struct long_text) kept;
    size_t size;
};

void long_texts_fini(struct long_texts *texts);

// The buffers are empty for what the record does not have.
struct dynamic_source {
    buffer class_name, class_module, module_file;
    buffer text; // from linecache
    struct code_traces traces;
};

// Fills `out`, which is all zeros but for `traces.name` and `traces.lines`. It points into `parts` from then
// on. Fails for malformed parts.
bool dynamic_source_read(const unsigned char *parts, size_t size, struct long_texts *long_texts,
                         struct dynamic_source *out);
void dynamic_source_fini(struct dynamic_source *source);
