#include "record/cpu/crowds.h"

#include <ctype.h>
#include <math.h>

#include "common/base/hash.h"

enum {
    FEWEST_MEMBERS = 8,
    MOST_CROWDS = 1024,
    MOST_CLAIMS = 64,
    // In spacings. A longer thread has enough samples of its own.
    LONGEST_THREAD = 16,
};

uint64_t crowds_kind_of(const char *thread_name, uint64_t start_function)
{
    uint64_t kind = hash_mix(start_function);
    for (const unsigned char *letter = (const unsigned char *)thread_name; *letter; letter++)
        if (!isdigit(*letter))
            kind = hash_word(kind, *letter);
    return kind;
}

// NULL if there are too many kinds.
static struct crowd *find_crowd(struct crowds *crowds, uint64_t kind)
{
    uint32_t place = idmap_get(&crowds->by_kind, kind);
    if (!place && crowds->all.count < MOST_CROWDS) {
        vec_push(&crowds->all, {0});
        place = (uint32_t)crowds->all.count;
        idmap_put(&crowds->by_kind, kind, place);
    }
    return place ? &crowds->all.at[place - 1] : NULL;
}

static void take_over_claims(struct crowd *crowd, const struct cpu_ledger *ledger)
{
    vec_each (claim, &ledger->claims) {
        if (!claim->cpu_ns)
            continue;
        if (crowd->claims.count == MOST_CLAIMS)
            vec_drop_first(&crowd->claims, 1);
        vec_push(&crowd->claims, *claim);
        crowd->claims_made++;
    }
}

// Claims are served in turn. A thread pays all its time to one, and what that was paid too much is taken from
// the next ones. Each is thus paid what it is owed on average. NULL if there is none.
static struct cpu_claim *next_claim(struct crowd *crowd)
{
    while (crowd->claims.count > 1 && crowd->claims.at[0].cpu_ns <= 0) {
        crowd->claims.at[1].cpu_ns += crowd->claims.at[0].cpu_ns;
        vec_drop_first(&crowd->claims, 1);
    }
    return crowd->claims.count ? &crowd->claims.at[0] : NULL;
}

bool crowds_settle(struct crowds *crowds, uint64_t kind, struct cpu_ledger *ledger, int64_t thread_cpu_ns,
                   struct cpu_claim *payment)
{
    bool is_short = thread_cpu_ns < LONGEST_THREAD * ledger->spacing_ns;
    struct crowd *crowd = is_short ? find_crowd(crowds, kind) : NULL;
    if (!crowd)
        return false;
    take_over_claims(crowd, ledger);
    crowd->members++;

    struct cpu_claim *claim = next_claim(crowd);
    int64_t unpaid_ns = cpu_ledger_unpaid_ns(ledger);
    if (crowd->members < FEWEST_MEMBERS || !claim)
        return false;
    // By chance, the sum of all claims is off by about the root of their number.
    int64_t most_overpaid_ns = (int64_t)(2 * sqrt((double)crowd->claims_made)) * ledger->spacing_ns;
    if (unpaid_ns - claim->cpu_ns > most_overpaid_ns)
        return false;
    *payment = *claim;
    payment->cpu_ns = cpu_ledger_take(ledger, unpaid_ns);
    claim->cpu_ns -= payment->cpu_ns;
    return payment->cpu_ns > 0;
}

void crowds_fini(struct crowds *crowds)
{
    vec_each (crowd, &crowds->all)
        vec_fini(&crowd->claims);
    vec_fini(&crowds->all);
    idmap_fini(&crowds->by_kind);
}
