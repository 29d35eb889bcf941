// Names and creates the result's file. It is made before the program starts, so that a bad name or a full
// disk is reported before any work is lost. It replaces ("claims") an old file only once the program has
// started.
#pragma once
#include "record/launch/recorder.h"

struct output {
    char *path;
    char *unclaimed; // the file that was made, until output_claim
};

// A name for the result: the script or module if the command runs Python, else the command; without folder or
// extension.
char *output_name_after(const text_vec *words);
// NAME-N.plait with the first N that is free. The caller frees both.
char *output_free_path(const char *name);

MUST_USE bool output_create(const struct record_options *options, const char *host, struct output *out,
                            struct error *err);
// Fails unless the file, which exists, may be replaced by a result.
MUST_USE bool output_check_replacing(const char *path, bool force, struct error *err);
MUST_USE bool output_claim(struct output *output, struct error *err);
// Removes the file unless it was claimed.
void output_fini(struct output *output);
