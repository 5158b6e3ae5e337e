/* A GPU at its limit swings between clocks, and spends more energy for each operation at the higher
 * ones, since they need a higher voltage. */
#include <math.h>

#include "advise/rules/registry.h"
#include "base/units.h"
#include "report/views/sensor.h"

#define MIN_THROTTLED_SHARE 0.5 /* of the work's time */
#define MAX_SAVING 0.2

static void find(const struct evidence *evidence, struct finding *finding)
{
    double throttled_s = 0, peak_c = NAN, lost_s = 0, mhz_s = 0, clocked_s = 0;
    VEC_EACH (sensor, sensor_rows(evidence->profile)) {
        throttled_s += sensor->part ? fmax(sensor->throttled_seconds, 0) : 0;
        peak_c =
            fmax(peak_c, sensor->part && sensor->throttled_seconds > 0 ? sensor->peak_temp_c : NAN);
    }
    VEC_EACH (kernel, &evidence->kernels) {
        if (isnan(kernel->row->mean_sm_mhz))
            continue;
        lost_s += fmax(kernel->row->throttle_loss_seconds, 0);
        mhz_s += kernel->row->mean_sm_mhz * kernel->seconds;
        clocked_s += kernel->seconds;
    }
    throttled_s = fmin(throttled_s, evidence->work_s);
    double share = throttled_s / evidence->work_s;
    if (share < MIN_THROTTLED_SHARE || !throttling_matters(evidence->profile))
        return;
    finding->joules = share * evidence->launches_j;
    finding->saving.high_j = MAX_SAVING * finding->joules;
    finding->evidence =
        new_string("The GPU was throttled for %s.", format_seconds(throttled_s).text);
    if (clocked_s > 0)
        string_append(&finding->evidence, " Kernels ran at %.0f MHz on average.",
                      mhz_s / clocked_s);
    if (lost_s > 0)
        string_append(&finding->evidence, " They lost at least %s.", format_seconds(lost_s).text);
    if (!isnan(peak_c))
        string_append(&finding->evidence, " The chip reached %.0f C.", peak_c);
    finding->remedy = new_string(
        "If the job may take longer, ask for a lower clock or power limit. %s A GPU that throttles "
        "below its power limit is too hot: have its cooling checked.",
        evidence->curve->clocks.count
            ? "`advise --slowdown` finds the best one for the time that you can spare."
            : "`record --replay` measures how this program responds.");
}

const struct rule throttling_rule = {"throttling", "Lower the clock of a GPU at its power limit",
                                     find};
