// Keeps the Python code objects that one process has sent, and turns its Python frames into locations: a
// function and a line. A process sends each code object once, with a number (its "identity") by which frames
// then refer to it. The catalog writes the functions and lines to the result.
#pragma once
#include "common/wire/records.h"
#include "record/core/recording.h"
#include "record/origins/python_origin.h"
#include "record/stacks/dynamic_source.h"
#include "record/stacks/python_jit.h"

// All zeros at first.
struct python_codes {
    struct idmap by_identity;      // into the recording's `codes`, which all processes share
    uint32_t minor;                // of the Python version
    const char *first_folder;      // where the process started; may be NULL
    struct python_command command; // what follows its -c
    pid_t pid;
    struct long_texts long_texts;
    // For each function with a text from linecache: code_traces_hash, by a hash of its path, line and name.
    struct idmap traces_by_definition;
    struct idmap refinement_keys; // for code that the recorder reads itself (common/wire/code_record.h)
    struct python_jit jit;        // the machine code that the interpreter has made of them
};

// Fails for a malformed record.
bool python_codes_add(struct recording *recording, struct python_codes *codes,
                      const struct ring_record *record);
location_id python_codes_locate(struct recording *recording, const struct python_codes *codes,
                                const struct cpython_frame *frame);

struct python_name {
    const char *name, *path; // "" if they are not known
    bool is_library;
};

struct python_name python_codes_name(const struct recording *recording, const struct python_codes *codes,
                                     const struct cpython_frame *frame);
// Whether code of an installed package that this dotted module belongs to has been seen.
bool python_codes_know_package(const struct recording *recording, const char *module);
// Whether code has been seen whose path contains this text.
bool python_codes_know_file(const struct recording *recording, const char *part_of_path);
void python_codes_fini(struct python_codes *codes);

// Frees what all processes share.
void python_codes_forget_all(struct recording *recording);
