#include "report/account_totals.h"

#include <math.h>

void totals_add_work(struct account_totals *sum, const struct analysis *analysis, uint32_t id)
{
    const struct account *account = &analysis->accounts.all.items[id];
    struct credit credit = ledger_account(analysis->ledger, id);
    bool on_host = account->key.kind == ACCOUNT_HOST_LOOPS;
    sum->joules += credit.joules;
    sum->ceded_j += credit.ceded_j;
    sum->cpu_j += on_host ? credit.joules : 0;
    sum->device_s += on_host ? 0 : credit.own_s;
    sum->launches += account->calls;
    clock_sums_add(&sum->clock, &account->clock);
    *(account_is_of_work(account) ? &sum->launch_s : &sum->cpu_s) += account->seconds;
}

void totals_add(struct account_totals *sum, const struct analysis *analysis, uint32_t id)
{
    const struct account *account = &analysis->accounts.all.items[id];
    totals_add_work(sum, analysis, id);
    sum->joules += account->waiting_j + account->host_j + account->untraced_j;
    sum->untraced_j += account->untraced_j;
    sum->waiting_j += account->waiting_j;
    gap_margin_add(&sum->gaps, account->gaps);
    sum->waiting_s += account->waiting_s;
    sum->waiting_sd_j += account->waiting_sd_j;
    sum->cpu_j += account->host_j;
    sum->device_s += account->untraced_s;
}

static bool measures_program(const struct analysis *analysis)
{
    VEC_EACH (host, &analysis->hosts)
        for (uint32_t i = 0; i < host->info.sensors.count; i++) {
            enum sensor_domain domain = host->info.sensors.items[i].domain;
            if (domain == DOMAIN_HOST ||
                (domain == DOMAIN_DEVICE && host_info_uses(&host->info, i)))
                return true;
        }
    return false;
}

double totals_joules(const struct account_totals *totals, const struct analysis *analysis)
{
    bool unseen = totals->joules == 0 && (totals->launch_s > 0 || !measures_program(analysis));
    return unseen ? NAN : totals->joules;
}

double totals_watts(const struct account_totals *totals, double seconds)
{
    double device_s = totals->device_s + totals->waiting_s;
    if (device_s > 0)
        return (totals->joules - totals->cpu_j) / device_s;
    return totals->cpu_j > 0 && seconds > 0 ? totals->cpu_j / seconds : NAN;
}

double analysis_longest_period_s(const struct analysis *analysis)
{
    double period_s = 0;
    VEC_EACH (host, &analysis->hosts)
        VEC_EACH (sensor, &host->info.sensors)
            if (sensor->domain != DOMAIN_NONE)
                period_s = fmax(period_s, sensor->period_s);
    return period_s;
}

bool analysis_has_domain(const struct analysis *analysis, enum sensor_domain domain)
{
    VEC_EACH (host, &analysis->hosts)
        VEC_EACH (sensor, &host->info.sensors)
            if (sensor->domain == domain)
                return true;
    return false;
}
