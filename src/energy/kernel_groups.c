/* Agglomerative clustering. If the readings determine only a sum, an overestimate of one term is an
 * underestimate of the others, so their errors are anticorrelated. Each step merges the most
 * anticorrelated pair in which at least one side is unresolved. Kernels that are left over, because
 * they are too brief, form a last group. */
#include "energy/kernel_groups.h"

#include <math.h>

#include "base/memory.h"

#define MAX_CLUSTERED 256
#define MAX_CORRELATION (-0.03)

struct clusters {
    size_t count;
    double *covariance; /* count x count */
    double *prior_sd_j;
    size_t *leader; /* of each kernel's cluster: its first member */
};

static double variance_of(const struct clusters *clusters, size_t i)
{
    return clusters->covariance[i * clusters->count + i];
}

static bool merge_closest(struct clusters *clusters)
{
    size_t count = clusters->count, into = 0, from = 0;
    double closest = MAX_CORRELATION;
    for (size_t a = 0; a < count; a++) {
        bool a_resolved = ledger_is_resolved(variance_of(clusters, a), clusters->prior_sd_j[a]);
        for (size_t b = a + 1; b < count && clusters->leader[a] == a; b++) {
            double covariance = clusters->covariance[a * count + b];
            if (clusters->leader[b] != b || covariance >= 0 ||
                (a_resolved &&
                 ledger_is_resolved(variance_of(clusters, b), clusters->prior_sd_j[b])))
                continue;
            double correlation =
                covariance / sqrt(variance_of(clusters, a) * variance_of(clusters, b));
            if (correlation < closest) {
                closest = correlation;
                into = a;
                from = b;
            }
        }
    }
    if (into == from)
        return false;
    for (size_t i = 0; i < count; i++)
        clusters->covariance[into * count + i] += clusters->covariance[from * count + i];
    for (size_t i = 0; i < count; i++) {
        clusters->covariance[i * count + into] += clusters->covariance[i * count + from];
        if (clusters->leader[i] == from)
            clusters->leader[i] = into;
    }
    clusters->prior_sd_j[into] += clusters->prior_sd_j[from];
    return true;
}

uint32_t groups_find(const struct ledger *ledger, const uint32_t *kernels, size_t count,
                     uint32_t *groups)
{
    size_t clustered = MIN(count, MAX_CLUSTERED);
    struct clusters clusters = {clustered, new_array(clustered * clustered, sizeof(double)),
                                new_array(clustered, sizeof(double)),
                                new_array(clustered, sizeof(size_t))};
    for (size_t a = 0; a < clustered; a++) {
        clusters.leader[a] = a;
        clusters.prior_sd_j[a] = ledger_prior_sd_j(ledger, kernels[a]);
        for (size_t b = 0; b < clustered; b++)
            clusters.covariance[a * clustered + b] =
                ledger_covariance(ledger, kernels[a], kernels[b]);
    }
    while (merge_closest(&clusters)) {
    }

    uint32_t group_count = 0;
    size_t left_over = count;
    for (size_t i = 0; i < count; i++)
        groups[i] = 0;
    for (size_t leader = 0; leader < clustered; leader++)
        for (size_t i = leader + 1; i < clustered; i++) {
            if (clusters.leader[i] != leader)
                continue;
            left_over -= groups[leader] ? 1 : 2;
            groups[i] = groups[leader] = groups[leader] ? groups[leader] : ++group_count;
        }
    group_count += left_over > 1;
    for (size_t i = 0; i < count && left_over > 1; i++)
        groups[i] = groups[i] ? groups[i] : group_count;
    free(clusters.covariance);
    free(clusters.prior_sd_j);
    free(clusters.leader);
    return group_count;
}
