#include "store/secrets/matcher.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { GROUPS = 3 }; // with the whole match

static pcre2_code *compiled_form(struct matcher *matcher, const char *pattern)
{
    uint32_t id = idmap_get(&matcher->by_address, (uintptr_t)pattern);
    if (id)
        return matcher->compiled.at[id - 1];
    int failure;
    PCRE2_SIZE failed_at;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &failure, &failed_at, NULL);
    if (!code)
        return NULL;
    // Where the system forbids generated code, PCRE2 interprets the pattern instead.
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    vec_push(&matcher->compiled, code);
    idmap_put(&matcher->by_address, (uintptr_t)pattern, (uint32_t)matcher->compiled.count);
    return code;
}

static bool prepare(struct matcher *matcher)
{
    if (!matcher->match_data)
        matcher->match_data = pcre2_match_data_create(GROUPS, NULL);
    // PCRE2's usual limit counts steps, so a long text would reach it with any pattern.
    if (!matcher->limits) {
        matcher->limits = pcre2_match_context_create(NULL);
        if (matcher->limits)
            pcre2_set_match_limit(matcher->limits, UINT32_MAX);
    }
    return matcher->match_data && matcher->limits;
}

static struct slice group_of(const struct matcher *matcher, struct slice subject, int groups_set,
                             size_t group)
{
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(matcher->match_data) + 2 * group;
    if (group >= (size_t)groups_set || offsets[0] == PCRE2_UNSET)
        return (struct slice){0};
    return (struct slice){subject.start + offsets[0], subject.start + offsets[1]};
}

bool matcher_find(struct matcher *matcher, const char *pattern, struct slice subject, const char *from,
                  struct regex_match *out)
{
    pcre2_code *code = compiled_form(matcher, pattern);
    int groups_set = PCRE2_ERROR_NOMEMORY;
    if (code && prepare(matcher))
        groups_set = pcre2_match(code, (PCRE2_SPTR)subject.start, (size_t)(subject.end - subject.start),
                                 (size_t)(from - subject.start), 0, matcher->match_data, matcher->limits);
    if (groups_set <= 0) {
        matcher->has_failed |= groups_set != PCRE2_ERROR_NOMATCH;
        return false;
    }
    *out = (struct regex_match){group_of(matcher, subject, groups_set, 0),
                                group_of(matcher, subject, groups_set, 1),
                                group_of(matcher, subject, groups_set, 2)};
    return true;
}

bool matcher_test(struct matcher *matcher, const char *pattern, struct slice subject)
{
    return matcher_find(matcher, pattern, subject, subject.start, &(struct regex_match){0});
}

void matcher_fini(struct matcher *matcher)
{
    vec_each (code, &matcher->compiled)
        pcre2_code_free(*code);
    vec_fini(&matcher->compiled);
    idmap_fini(&matcher->by_address);
    pcre2_match_data_free(matcher->match_data);
    pcre2_match_context_free(matcher->limits);
}
