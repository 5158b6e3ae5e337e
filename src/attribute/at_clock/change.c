#include "attribute/at_clock/change.h"

#include <math.h>

#include "energy/ledger.h"
#include "energy/matrix.h"

void change_add(struct change *sum, const struct change *part, double factor)
{
    for (size_t i = 0; i < VARIANT_COUNT; i++) {
        sum->seconds[i] += factor * part->seconds[i];
        sum->joules[i] += factor * part->joules[i];
    }
    for (size_t i = 0; i < POWER_DRAWS; i++)
        sum->power_errors_j[i] += factor * part->power_errors_j[i];
    sum->model_margin_s += factor * part->model_margin_s;
    sum->model_margin_j += factor * part->model_margin_j;
    sum->prior_j += factor * part->prior_j;
    sum->launch_s += factor * part->launch_s;
    sum->megacycles += factor * part->megacycles;
    sum->extrapolated_s += factor * part->extrapolated_s;
    sum->limited_s += factor * part->limited_s;
}

static struct bounded widened(const double variants[VARIANT_COUNT], double margin)
{
    double likely = variants[VARIANT_LIKELY];
    double low = fmin(likely, fmin(variants[VARIANT_LEAST], variants[VARIANT_MOST]));
    double high = fmax(likely, fmax(variants[VARIANT_LEAST], variants[VARIANT_MOST]));
    return (struct bounded){likely, likely - hypot(likely - low, margin),
                            likely + hypot(high - likely, margin)};
}

struct bounded change_seconds(const struct change *change)
{
    return widened(change->seconds, change->model_margin_s);
}

struct bounded change_joules(const struct change *change)
{
    const double *errors_j = change->power_errors_j;
    double sd_j = sqrt(vector_dot(errors_j, errors_j, POWER_DRAWS) / (POWER_DRAWS - 1));
    return widened(change->joules, hypot(Z_95 * sd_j, change->model_margin_j));
}
