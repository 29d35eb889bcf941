// Says what kind of text each column of a result file holds, so that secrets in it, such as passwords, can be
// masked.
#pragma once
#include "store/secrets/masker.h"
#include "store/write/writer.h"

#define META_SECRETS_MASKED "secrets_masked"
// In a merged result, the number of secrets that had been masked in the files that went into it.
#define META_SECRETS_MASKED_BEFORE "secrets_masked_before"

// The row's texts are on the heap, and one with a secret is replaced.
void secret_columns_mask(struct masker *masker, enum store_table table, struct store_value *values,
                         size_t count);
