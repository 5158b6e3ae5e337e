/* The model of other clocks finds one that saves energy within the allowed slowdown. */
#include "advise/rules/registry.h"

static void find(const struct evidence *evidence, struct finding *finding)
{
    const struct clock_curve *curve = evidence->curve;
    const struct clock_setting *best = curve->best_clock;
    if (!best)
        return;
    finding->joules = curve->joules;
    finding->saving = (struct saving){best->saving_low_joules, best->saving_high_joules};
    finding->evidence = new_string(
        "Kernels ran at %.0f to %.0f MHz. A model of how they responded predicts that %.0f MHz, "
        "instead of the usual %.0f, saves %.0f%% of the run's energy and takes %.1f to %.1f%% "
        "longer.",
        curve->seen_low_mhz, curve->seen_high_mhz, best->mhz, curve->usual_mhz,
        100 * best->saving_joules / curve->joules, 100 * best->slowdown_low,
        100 * best->slowdown_high);
    finding->remedy = new_string(
        "Ask an administrator for `nvidia-smi --lock-gpu-clocks=%.0f,%.0f`, or give Slurm "
        "`--gpu-freq=%.0f`. No run at a set clock has checked the model, so measure the gain.",
        best->mhz, best->mhz, best->mhz);
}

const struct rule lower_clock_rule = {"lower-clock", "Run at a lower clock", find,
                                      .outside_work = true};
