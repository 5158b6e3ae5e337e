/* An account gets the running sum `each` at its going, less that at its coming. */
#include "attribute/idle_attribution.h"

#include <math.h>

#include "base/clock.h"

static void credit(struct waiting *waiting, uint32_t account, double joules, double seconds)
{
    VEC_EXTEND(&waiting->accounts, (size_t)account + 1);
    waiting->accounts.items[account].joules += joules;
    waiting->accounts.items[account].seconds += seconds;
}

static void apply(struct waiting *waiting, struct claimants *claimants, uint32_t account,
                  int32_t change)
{
    VEC_EXTEND(&claimants->stays, (size_t)account + 1);
    claimants->stays.items[account] += change;
    claimants->present += change;
    credit(waiting, account, -change * claimants->each.joules, -change * claimants->each.seconds);
}

/* Those outside --since and --until are not kept, or a short look at a long run would hold all. */
void waiting_shift(struct waiting *waiting, enum claim claim, struct shift shift)
{
    struct claimants *claimants = &waiting->claims[claim];
    if (shift.t_ns <= waiting->from_ns)
        apply(waiting, claimants, shift.account, shift.change);
    if (shift.t_ns <= waiting->from_ns || shift.t_ns > waiting->until_ns)
        return;
    VEC_DROP_FRONT(&claimants->shifts, claimants->done);
    claimants->done = 0;
    claimants->disordered |=
        claimants->shifts.count && shift.t_ns < VEC_LAST(&claimants->shifts)->t_ns;
    VEC_PUSH(&claimants->shifts, shift);
}

static int compare_shifts(const void *a, const void *b)
{
    return COMPARE(((const struct shift *)a)->t_ns, ((const struct shift *)b)->t_ns);
}

static void accrue(struct claimants *claimants, int64_t duration_ns, double watts)
{
    if (claimants->present <= 0 || duration_ns <= 0)
        return;
    double seconds = ns_to_s(duration_ns) / (double)claimants->present;
    claimants->each.seconds += seconds;
    claimants->each.joules += seconds * watts;
}

static void share(struct waiting *waiting, struct claimants *claimants, int64_t from_ns,
                  int64_t until_ns, double watts)
{
    if (claimants->disordered)
        VEC_SORT(&claimants->shifts, compare_shifts);
    claimants->disordered = false;
    for (; claimants->done < claimants->shifts.count; claimants->done++) {
        const struct shift *shift = &claimants->shifts.items[claimants->done];
        if (shift->t_ns > until_ns)
            break;
        accrue(claimants, shift->t_ns - from_ns, watts);
        from_ns = MAX(from_ns, shift->t_ns);
        apply(waiting, claimants, shift->account, shift->change);
    }
    accrue(claimants, until_ns - from_ns, watts);
}

void waiting_take(struct waiting *waiting, const struct idle_piece *piece)
{
    bool ours = waiting_covers(waiting, piece->state);
    int64_t queued_ns = piece->next.issued_ns && !waiting->of_untraced
                            ? CLAMP(piece->next.issued_ns, piece->start_ns, piece->end_ns)
                            : piece->end_ns;
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++)
        share(waiting, &waiting->claims[claim], ours ? piece->start_ns : queued_ns, queued_ns,
              piece->watts);
    if (!ours)
        return;
    double queued_s = ns_to_s(piece->end_ns - queued_ns);
    credit(waiting, piece->next.account, queued_s * piece->watts, queued_s);
    waiting->total_j += ns_to_s(piece->end_ns - piece->start_ns) * piece->watts;
}

void waiting_finish(struct waiting *waiting, const struct device_fit *fit)
{
    double total_j = 0;
    for (enum device_state state = 0; state < STATE_COUNT; state++)
        total_j += waiting_covers(waiting, state) ? fit->idle_joules[state] : 0;
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++) {
        struct claimants *claimants = &waiting->claims[claim];
        share(waiting, claimants, TIME_MAX_NS, TIME_MAX_NS, 0);
        for (uint32_t account = 0; account < claimants->stays.count; account++)
            apply(waiting, claimants, account, -claimants->stays.items[account]);
    }
    double scale = waiting->total_j > 0 ? total_j / waiting->total_j : 0;
    VEC_EACH (account, &waiting->accounts)
        *account = (struct amount){fmax(account->joules * scale, 0), fmax(account->seconds, 0)};
}

void waiting_free(struct waiting *waiting)
{
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++) {
        VEC_FREE(&waiting->claims[claim].shifts);
        VEC_FREE(&waiting->claims[claim].stays);
    }
    VEC_FREE(&waiting->accounts);
}
