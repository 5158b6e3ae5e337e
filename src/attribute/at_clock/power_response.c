#include "attribute/at_clock/power_response.h"

#include <math.h>

#include "base/stats/random.h"
#include "energy/matrix.h"

#define SIZE ((size_t)POWER_COLUMNS)

/* The prior's voltage is constant up to a knee, and then rises in line with the clock. An A100 has
 * its knee at 0.72 of its highest clock, and an H100 at about 0.57. */
#define KNEE_RATIO 0.63
#define LOWEST_VOLTAGE 0.74    /* of the highest */
#define LOWEST_IDLE_SHARE 0.64 /* of the idle power at the highest voltage */
/* Of the power above idle, the memory's part, which does not follow the voltage. */
#define MEMORY_SHARE_OF_STREAMING 0.5
#define MEMORY_SHARE_OF_COMPUTING 0.1

/* Standard deviations about that prior, relative to the power: of an offset, and of a Gaussian
 * process over the level. The kernels have both in common, and each group has both of its own. */
#define COMMON_OFFSET_SD 0.1
#define COMMON_CURVE_SD 0.15
#define OWN_OFFSET_SD 0.15
#define OWN_CURVE_SD 0.06
#define LOOSE_SD 0.5 /* of both, for groups of which nothing is known */
#define CURVE_LENGTH 0.35
#define ROUGHNESS_SD 0.006 /* of each knot */
#define DELAY_SD_MS 3
#define TEMPERATURE_SD 0.002 /* of the power limit, per kelvin */

#define MIN_NOISE 0.002 /* of the power limit */
/* Neighbouring readings share their errors, so this many count as one. */
#define CORRELATED_READINGS 3
#define NOISE_ROUNDS 3
#define MIN_KNOT_READINGS 1.0

size_t power_knot(double level, double *fraction)
{
    double place = CLAMP(-level / POWER_KNOT_STEP, 0, POWER_KNOTS - 1);
    size_t knot = MIN((size_t)place, POWER_KNOTS - 2);
    *fraction = place - (double)knot;
    return knot;
}

void power_sums_add(struct power_sums *sums, const double columns[POWER_COLUMNS], double watts,
                    double weight)
{
    size_t used[POWER_COLUMNS], count = 0;
    for (size_t i = 0; i < SIZE; i++)
        if (columns[i] != 0)
            used[count++] = i;
    for (const size_t *row = used; row < used + count; row++) {
        double weighted = weight * columns[*row];
        for (const size_t *column = used; column < used + count; column++)
            sums->gram[*row * SIZE + *column] += weighted * columns[*column];
        sums->moment[*row] += weighted * watts;
        if (*row < (size_t)KERNEL_GROUPS * POWER_KNOTS && watts > 0)
            sums->readings[*row % POWER_KNOTS] += columns[*row] / watts;
    }
    sums->squares += weight * watts * watts;
    sums->count++;
}

void group_prior_add_time(struct group_prior *prior, const struct time_response *time,
                          double weight)
{
    for (size_t knot = 0; knot < POWER_KNOTS; knot++) {
        double factors[VARIANT_COUNT];
        time_response_at(time, -POWER_KNOT_STEP * (double)knot, factors);
        prior->seconds[knot] += weight * factors[VARIANT_LIKELY];
    }
}

static double time_factor(const struct group_prior *prior, size_t knot)
{
    return prior->seconds[0] > 0 ? prior->seconds[knot] / prior->seconds[0] : 1;
}

/* From 0 at the knee to 1 at the highest clock. */
static double voltage_rise(size_t knot)
{
    return fmax(exp(-POWER_KNOT_STEP * (double)knot) - KNEE_RATIO, 0) / (1 - KNEE_RATIO);
}

/* A launch switches the same gates at any clock, so its energy above idle follows the square of the
 * voltage. */
static void set_prior_mean(double *mean, const struct group_prior *prior)
{
    const size_t probed = 3;
    double sensitivity = log(time_factor(prior, probed)) / (POWER_KNOT_STEP * (double)probed);
    double memory =
        MEMORY_SHARE_OF_STREAMING +
        CLAMP(sensitivity, 0, 1) * (MEMORY_SHARE_OF_COMPUTING - MEMORY_SHARE_OF_STREAMING);
    double idle[POWER_KNOTS], dynamic[POWER_KNOTS], fraction;
    for (size_t knot = 0; knot < POWER_KNOTS; knot++) {
        double voltage = LOWEST_VOLTAGE + (1 - LOWEST_VOLTAGE) * voltage_rise(knot);
        idle[knot] = LOWEST_IDLE_SHARE + (1 - LOWEST_IDLE_SHARE) * voltage_rise(knot);
        dynamic[knot] = (memory + (1 - memory) * voltage * voltage) / time_factor(prior, knot);
    }
    size_t at = power_knot(prior->mean_level, &fraction);
    double usual_idle = idle[at] + fraction * (idle[at + 1] - idle[at]);
    double usual_dynamic = dynamic[at] + fraction * (dynamic[at + 1] - dynamic[at]);
    for (size_t knot = 0; knot < POWER_KNOTS; knot++)
        mean[knot] = prior->idle_share * idle[knot] / usual_idle +
                     (1 - prior->idle_share) * dynamic[knot] / usual_dynamic;
}

static double relative_covariance(size_t a, size_t b)
{
    size_t group = a / POWER_KNOTS, other = b / POWER_KNOTS;
    double distance = ((double)(a % POWER_KNOTS) - (double)(b % POWER_KNOTS)) * POWER_KNOT_STEP;
    double nearness = exp(-pow(distance / CURVE_LENGTH, 2) / 2);
    double common = pow(COMMON_OFFSET_SD, 2) + pow(COMMON_CURVE_SD, 2) * nearness;
    if (group != other)
        return group < KERNEL_GROUPS && other < KERNEL_GROUPS ? common : 0;
    double own = group > GROUP_IDLE ? pow(LOOSE_SD, 2) * (1 + nearness)
                                    : pow(OWN_OFFSET_SD, 2) + pow(OWN_CURVE_SD, 2) * nearness;
    return own + (group < KERNEL_GROUPS ? common : 0) + (a == b ? pow(ROUGHNESS_SD, 2) : 0);
}

static double *prior_precision(const double *mean, double limit_w)
{
    double *matrix = new_array(SIZE * SIZE, sizeof *matrix);
    for (size_t a = 0; a < COLUMN_DELAY; a++)
        for (size_t b = 0; b < COLUMN_DELAY; b++)
            matrix[a * SIZE + b] = mean[a] * mean[b] * relative_covariance(a, b);
    matrix[COLUMN_DELAY * (SIZE + 1)] = pow(DELAY_SD_MS, 2);
    matrix[COLUMN_TEMPERATURE * (SIZE + 1)] = pow(TEMPERATURE_SD * limit_w, 2);
    matrix_invert(matrix, SIZE);
    return matrix;
}

static double residual_variance(const struct power_sums *sums, const double *factors)
{
    double squares = sums->squares - 2 * vector_dot(factors, sums->moment, SIZE);
    for (size_t i = 0; i < SIZE; i++)
        squares += factors[i] * vector_dot(sums->gram + i * SIZE, factors, SIZE);
    return squares / fmax(sums->count, 1);
}

/* Every GPU gets the same draws, since the errors of their priors are the same. */
static void add_draws(struct power_response *response, const double *estimate, double *covariance)
{
    uint64_t random = 1;
    matrix_factorise(covariance, SIZE);
    for (size_t draw = 0; draw < POWER_DRAWS; draw++) {
        double signs[POWER_COLUMNS];
        for (size_t i = 0; i < SIZE; i++)
            signs[i] = !draw ? 0 : random_unit(&random) < 0.5 ? -1 : 1;
        for (size_t i = 0; i < (size_t)(GROUP_IDLE + 1) * POWER_KNOTS; i++) {
            const double least = 0.01;
            response->factors[i / POWER_KNOTS][i % POWER_KNOTS][draw] =
                (float)fmax(estimate[i] + vector_dot(covariance + i * SIZE, signs, i + 1), least);
        }
    }
}

void power_response_fit(struct power_response *response, const struct power_sums *sums,
                        const struct group_prior priors[GROUP_COUNT], double limit_w)
{
    double mean[POWER_COLUMNS] = {0}, pull[POWER_COLUMNS], estimate[POWER_COLUMNS];
    for (size_t group = 0; group < GROUP_COUNT; group++)
        set_prior_mean(mean + group * POWER_KNOTS, &priors[group]);
    double *precision = prior_precision(mean, limit_w);
    double *covariance = new_array(SIZE * SIZE, sizeof *covariance);
    memcpy(estimate, mean, sizeof estimate);
    for (int round = 0; round < NOISE_ROUNDS; round++) {
        double noise = CORRELATED_READINGS *
                       fmax(residual_variance(sums, estimate), pow(MIN_NOISE * limit_w, 2));
        for (size_t i = 0; i < SIZE * SIZE; i++)
            covariance[i] = precision[i] + sums->gram[i] / noise;
        matrix_invert(covariance, SIZE);
        for (size_t i = 0; i < SIZE; i++)
            pull[i] = (sums->moment[i] - vector_dot(sums->gram + i * SIZE, mean, SIZE)) / noise;
        for (size_t i = 0; i < SIZE; i++)
            estimate[i] = mean[i] + vector_dot(covariance + i * SIZE, pull, SIZE);
    }
    add_draws(response, estimate, covariance);
    free(precision);
    free(covariance);

    response->low_level = response->high_level = NAN;
    for (size_t knot = 0; knot < POWER_KNOTS; knot++)
        if (sums->readings[knot] >= MIN_KNOT_READINGS) {
            response->low_level = -POWER_KNOT_STEP * (double)knot;
            response->high_level = fmax(response->high_level, response->low_level);
        }
}

double power_response_at(const struct power_response *response, size_t group, double level,
                         size_t draw)
{
    double fraction;
    size_t knot = power_knot(level, &fraction);
    return (1 - fraction) * response->factors[group][knot][draw] +
           fraction * response->factors[group][knot + 1][draw];
}

bool power_response_covers(const struct power_response *response, double level)
{
    return response->low_level < response->high_level &&
           level >= response->low_level - POWER_KNOT_STEP / 4 &&
           level <= response->high_level + POWER_KNOT_STEP / 2;
}
