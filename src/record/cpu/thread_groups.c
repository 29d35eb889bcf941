#include "record/cpu/thread_groups.h"

#include <ctype.h>
#include <math.h>

#include "common/base/hash.h"

enum {
    FEWEST_MEMBERS = 8,
    MOST_GROUPS = 1024,
    MOST_CLAIMS = 64,
    // In sampling intervals, or in ticks if those are longer. A longer thread has enough samples of its own.
    LONGEST_THREAD = 16,
};

uint64_t thread_groups_kind_of(const char *thread_name, uint64_t start_function)
{
    uint64_t kind = hash_mix(start_function);
    for (const unsigned char *letter = (const unsigned char *)thread_name; *letter; letter++)
        if (!isdigit(*letter))
            kind = hash_word(kind, *letter);
    return kind;
}

struct thread_group *thread_groups_find(struct thread_groups *groups, uint64_t kind,
                                        const struct cpu_ledger *ledger, int64_t thread_cpu_ns)
{
    if (thread_cpu_ns >= LONGEST_THREAD * ledger->spacing_ns)
        return NULL;
    uint32_t place = idmap_get(&groups->by_kind, kind);
    if (!place && groups->all.count < MOST_GROUPS) {
        vec_push(&groups->all, {0});
        place = (uint32_t)groups->all.count;
        idmap_put(&groups->by_kind, kind, place);
    }
    return place ? &groups->all.at[place - 1] : NULL;
}

static void take_over_claims(struct thread_group *group, const struct cpu_ledger *ledger)
{
    vec_each (claim, &ledger->claims) {
        if (!claim->cpu_ns)
            continue;
        if (group->claims.count == MOST_CLAIMS)
            vec_drop_first(&group->claims, 1);
        vec_push(&group->claims, *claim);
        group->claims_made++;
    }
}

// Claims are served in turn. A thread pays all its time to one, and what that was paid too much is taken from
// the next ones. Each is thus paid what it is owed on average. NULL if there is none.
static struct cpu_claim *next_claim(struct thread_group *group)
{
    while (group->claims.count > 1 && group->claims.at[0].cpu_ns <= 0) {
        group->claims.at[1].cpu_ns += group->claims.at[0].cpu_ns;
        vec_drop_first(&group->claims, 1);
    }
    return group->claims.count ? &group->claims.at[0] : NULL;
}

bool thread_group_settle(struct thread_group *group, struct cpu_ledger *ledger, struct cpu_claim *payment)
{
    take_over_claims(group, ledger);
    group->members++;

    struct cpu_claim *claim = next_claim(group);
    int64_t unpaid_ns = cpu_ledger_unpaid_ns(ledger);
    if (group->members < FEWEST_MEMBERS || !claim)
        return false;
    // By chance, the sum of all claims is off by about the root of their number.
    int64_t most_overpaid_ns = (int64_t)(2 * sqrt((double)group->claims_made)) * ledger->spacing_ns;
    if (unpaid_ns - claim->cpu_ns > most_overpaid_ns)
        return false;
    *payment = *claim;
    payment->cpu_ns = cpu_ledger_take(ledger, unpaid_ns);
    claim->cpu_ns -= payment->cpu_ns;
    return payment->cpu_ns > 0;
}

int64_t thread_groups_uneven_ns(const struct thread_groups *groups, int64_t tick_ns)
{
    int64_t uneven_ns = 0;
    vec_each (group, &groups->all)
        uneven_ns += tick_phases_uneven_ns(&group->phases, tick_ns);
    return uneven_ns;
}

void thread_groups_fini(struct thread_groups *groups)
{
    vec_each (group, &groups->all)
        vec_fini(&group->claims);
    vec_fini(&groups->all);
    idmap_fini(&groups->by_kind);
}
