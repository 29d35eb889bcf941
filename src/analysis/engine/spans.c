#include "analysis/engine/spans.h"

#include "common/base/numbers.h"

void spans_add(span_set *spans, int64_t key, int64_t start_ns, int64_t end_ns, uint32_t value)
{
    vec_push(spans, {key, start_ns, end_ns, value, 0});
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    if (a->key != b->key)
        return COMPARE(a->key, b->key);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(b->end_ns, a->end_ns);
}

void spans_seal(span_set *spans)
{
    vec_sort(spans, compare_spans);
    for (uint32_t i = 0; i < spans->count; i++) {
        uint32_t outer = i && spans->at[i - 1].key == spans->at[i].key ? i : 0;
        while (outer && spans->at[outer - 1].end_ns <= spans->at[i].end_ns)
            outer = spans->at[outer - 1].outer;
        spans->at[i].outer = outer;
    }
}

void spans_merge(span_set *spans)
{
    size_t kept = 0;
    vec_sort(spans, compare_spans);
    vec_each (span, spans) {
        if (kept && span->start_ns <= spans->at[kept - 1].end_ns)
            spans->at[kept - 1].end_ns = MAX(spans->at[kept - 1].end_ns, span->end_ns);
        else
            spans->at[kept++] = *span;
    }
    spans->count = kept;
}

static bool has_begun(const struct span *span, int64_t key, int64_t time_ns)
{
    return span->key < key || (span->key == key && span->start_ns <= time_ns);
}

// How many spans are sorted before that key and time.
static size_t count_begun(const span_set *spans, int64_t key, int64_t time_ns)
{
    static _Thread_local size_t last; // a good guess, since events come in the order of time
    size_t guess = last;
    if (guess <= spans->count && (!guess || has_begun(&spans->at[guess - 1], key, time_ns)) &&
        (guess == spans->count || !has_begun(&spans->at[guess], key, time_ns)))
        return guess;
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (has_begun(&spans->at[middle], key, time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    last = low;
    return low;
}

const struct span *spans_find(const span_set *spans, int64_t key, int64_t start_ns, int64_t end_ns)
{
    for (size_t place = count_begun(spans, key, start_ns); place && spans->at[place - 1].key == key;
         place = spans->at[place - 1].outer)
        if (spans->at[place - 1].end_ns >= end_ns)
            return &spans->at[place - 1];
    return NULL;
}

int64_t spans_overlap_ns(const span_set *spans, int64_t start_ns, int64_t end_ns)
{
    int64_t sum_ns = 0;
    for (size_t place = count_begun(spans, 0, end_ns); place && spans->at[place - 1].end_ns > start_ns;
         place--)
        sum_ns += MIN(spans->at[place - 1].end_ns, end_ns) - MAX(spans->at[place - 1].start_ns, start_ns);
    return sum_ns;
}
