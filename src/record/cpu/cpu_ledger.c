#include "record/cpu/cpu_ledger.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

// All but the last two are in units of the ledger's `spacing_ns`.
enum {
    // An error is corrected over about this much CPU time. The longer it is, the less can a sample's weight
    // depend on the samples just before it, and so on where in its rhythm the program is.
    CORRECTION_SPAN = 16,
    KERNEL_CORRECTION_SPAN = 8,
    MOST_LENT = 4,
    // By chance, a gap between two samples is longer than this once in 20,000 times.
    LONGEST_GAP = 10,
    MOST_UNCLAIMED = 16,
    MOST_CLAIMS = 32,
    // A claim is not worth an event of its own if it is off by less than this part of its weight.
    NEGLIGIBLE_PART = 16,
};

void cpu_ledger_begin(struct cpu_ledger *ledger, int64_t spacing_ns, int64_t clock_ns)
{
    cpu_ledger_fini(ledger);
    *ledger = (struct cpu_ledger){
        .spacing_ns = spacing_ns, .paid_ns = clock_ns, .clock_ns = clock_ns, .sampled_at_ns = clock_ns};
}

void cpu_ledger_advance(struct cpu_ledger *ledger, int64_t clock_ns)
{
    ledger->clock_ns = MAX(ledger->clock_ns, clock_ns);
}

void cpu_ledger_fini(struct cpu_ledger *ledger)
{
    vec_fini(&ledger->claims);
}

int64_t cpu_ledger_unpaid_ns(const struct cpu_ledger *ledger)
{
    return ledger->clock_ns - ledger->paid_ns;
}

// Events are kept to the microsecond.
int64_t cpu_ledger_take(struct cpu_ledger *ledger, int64_t cpu_ns)
{
    int64_t taken_ns = MAX(MIN(cpu_ns, cpu_ledger_unpaid_ns(ledger)), 0) / MICROSECOND * MICROSECOND;
    ledger->paid_ns += taken_ns;
    return taken_ns;
}

// It is negative if samples have claimed more than the clock has counted.
static int64_t unclaimed_ns(const struct cpu_ledger *ledger)
{
    int64_t rest_ns = cpu_ledger_unpaid_ns(ledger);
    vec_each (claim, &ledger->claims)
        rest_ns -= claim->cpu_ns;
    return rest_ns;
}

int64_t cpu_ledger_take_missed(struct cpu_ledger *ledger, int64_t weight_ns)
{
    int64_t gap_ns = ledger->clock_ns - MAX(ledger->sampled_at_ns, ledger->paid_ns) - weight_ns;
    if (gap_ns > LONGEST_GAP * ledger->spacing_ns)
        return cpu_ledger_take(ledger, gap_ns);
    int64_t surplus_ns = unclaimed_ns(ledger) - weight_ns;
    if (surplus_ns > MOST_UNCLAIMED * ledger->spacing_ns)
        return cpu_ledger_take(ledger, surplus_ns - MOST_UNCLAIMED / 2 * ledger->spacing_ns);
    return 0;
}

static int64_t limit_to(int64_t value, int64_t lowest, int64_t highest)
{
    return MIN(MAX(value, lowest), highest);
}

// What a sample of this weight takes on of an error that is corrected over `span` spacings.
static int64_t part_of_error(const struct cpu_ledger *ledger, int64_t error_ns, int64_t weight_ns, int span)
{
    double spacings = MIN((double)weight_ns / (double)ledger->spacing_ns, 1);
    return (int64_t)((double)error_ns * spacings / span);
}

// Perf samples say how much user time there was, so an error beside them is in the kernel's time. They take
// part of it at once, which keeps the time near to when it was spent, but only as a loan: in the long run
// the samples of the kernel make up for all of it.
static int64_t correction_ns(struct cpu_ledger *ledger, const struct cpu_claim *sample)
{
    int64_t weight_ns = sample->cpu_ns;
    int64_t error_ns = unclaimed_ns(ledger) - weight_ns;
    if (sample->source == SAMPLE_BY_KERNEL_TICK) {
        int64_t part_ns =
            part_of_error(ledger, error_ns + ledger->lent_ns, weight_ns, KERNEL_CORRECTION_SPAN);
        return limit_to(part_ns, -weight_ns * 7 / 8, 3 * weight_ns);
    }
    if (sample->source == SAMPLE_BY_WRAPPER) {
        int64_t part_ns = part_of_error(ledger, error_ns + ledger->lent_ns, weight_ns, CORRECTION_SPAN);
        return limit_to(part_ns, -weight_ns / 2, weight_ns / 4);
    }
    // An error of up to a spacing only tells where between two samples the thread began.
    error_ns -= limit_to(error_ns, -ledger->spacing_ns, ledger->spacing_ns);
    int64_t part_ns = part_of_error(ledger, error_ns, weight_ns, CORRECTION_SPAN);
    if (sample->source == SAMPLE_BY_TICK)
        return limit_to(part_ns, -weight_ns * 7 / 8, weight_ns / 4);

    // Some of the loan is written off, because no tick falls into the interrupts that slow user mode down.
    int64_t written_off_ns = weight_ns / 64, most_lent_ns = MOST_LENT * ledger->spacing_ns;
    ledger->lent_ns -= limit_to(ledger->lent_ns, -written_off_ns, written_off_ns);
    part_ns = limit_to(part_ns, -weight_ns / 4, weight_ns / 4);
    part_ns = limit_to(part_ns, -most_lent_ns - ledger->lent_ns, most_lent_ns - ledger->lent_ns);
    ledger->lent_ns += part_ns;
    return part_ns;
}

static void remove_claim(struct cpu_ledger *ledger, struct cpu_claim *claim)
{
    const struct cpu_claim *end = ledger->claims.at + ledger->claims.count--;
    memmove(claim, claim + 1, (size_t)(end - claim - 1) * sizeof *claim);
}

// Makes room for another claim. One that is owed nothing goes first, unless it is among the newest.
static void remove_an_old_claim(struct cpu_ledger *ledger)
{
    size_t place = 0;
    while (place < MOST_CLAIMS / 2 && ledger->claims.at[place].cpu_ns)
        place++;
    remove_claim(ledger, &ledger->claims.at[place < MOST_CLAIMS / 2 ? place : 0]);
}

// Once a perf event samples user mode, unclaimed time is the kernel's, and not for samples of user mode.
static void remove_paid_claims_of_ticks(struct cpu_ledger *ledger)
{
    for (size_t i = ledger->claims.count; i-- > 0;)
        if (ledger->claims.at[i].source == SAMPLE_BY_TICK && !ledger->claims.at[i].cpu_ns)
            remove_claim(ledger, &ledger->claims.at[i]);
}

int64_t cpu_ledger_pay_sample(struct cpu_ledger *ledger, struct cpu_claim sample)
{
    int64_t claimed_ns = sample.cpu_ns + correction_ns(ledger, &sample);
    if (llabs(cpu_ledger_unpaid_ns(ledger) - claimed_ns) <= sample.cpu_ns / NEGLIGIBLE_PART)
        claimed_ns = cpu_ledger_unpaid_ns(ledger);
    int64_t paid_ns = cpu_ledger_take(ledger, claimed_ns);
    ledger->sampled_at_ns = ledger->clock_ns;

    sample.cpu_ns = (claimed_ns - paid_ns) / MICROSECOND * MICROSECOND;
    if (sample.source == SAMPLE_BY_PERF_EVENT)
        remove_paid_claims_of_ticks(ledger);
    if (sample.cpu_ns || sample.source != SAMPLE_BY_PERF_EVENT) {
        if (ledger->claims.count == MOST_CLAIMS)
            remove_an_old_claim(ledger);
        vec_push(&ledger->claims, sample);
    }
    return paid_ns;
}

static bool pay(struct cpu_ledger *ledger, struct cpu_claim *claim, struct cpu_claim *payment)
{
    *payment = *claim;
    payment->cpu_ns = cpu_ledger_take(ledger, claim->cpu_ns);
    claim->cpu_ns -= payment->cpu_ns;
    if (!claim->cpu_ns && claim->source == SAMPLE_BY_PERF_EVENT)
        remove_claim(ledger, claim);
    return payment->cpu_ns > 0;
}

bool cpu_ledger_pay_owed(struct cpu_ledger *ledger, struct cpu_claim *payment)
{
    vec_each (claim, &ledger->claims)
        if (claim->cpu_ns)
            return claim->cpu_ns <= cpu_ledger_unpaid_ns(ledger) && pay(ledger, claim, payment);
    return false;
}

bool cpu_ledger_pay_owed_in_part(struct cpu_ledger *ledger, struct cpu_claim *payment)
{
    vec_each (claim, &ledger->claims)
        if (claim->cpu_ns)
            return pay(ledger, claim, payment);
    return false;
}

bool cpu_ledger_pay_unclaimed(struct cpu_ledger *ledger, struct cpu_claim *payment)
{
    if (!ledger->claims.count)
        return false;
    *payment = ledger->claims.at[--ledger->claims.count];
    payment->cpu_ns = cpu_ledger_take(ledger, ledger->spacing_ns);
    return payment->cpu_ns > 0;
}

void cpu_ledger_restack(struct cpu_ledger *ledger, int64_t time_ns, uint32_t stack, uint32_t context)
{
    vec_each (claim, &ledger->claims) {
        if (claim->time_ns == time_ns) {
            claim->stack = stack;
            claim->context = context;
        }
    }
}

void cpu_ledger_forget_claims(struct cpu_ledger *ledger)
{
    ledger->claims.count = 0;
    ledger->lent_ns = 0;
}
