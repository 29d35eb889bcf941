// Says what kind of text each column of a result holds, so that its secrets can be masked.
#pragma once
#include "store/secrets/masker.h"
#include "store/write/writer.h"

#define META_SECRETS_MASKED "secrets_masked"
// In a merged result, those that had been masked in its parts.
#define META_SECRETS_MASKED_BEFORE "secrets_masked_before"

// The row's texts are on the heap, and one with a secret is replaced.
void secret_columns_mask(struct masker *masker, enum store_table table, struct store_value *values,
                         size_t count);
