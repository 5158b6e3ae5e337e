/* The estimators' histories of some sensors, which outlast one analysis. */
#pragma once

#include "energy/fit_history.h"
#include "resolve/host_info.h"

struct histories {
    struct intern keys; /* host and sensor */
    VEC(struct fit_history *) all;
    bool is_quick; /* as in struct estimator_config */
};

/* Adds an empty history if the sensor has none. */
struct fit_history *histories_find(struct histories *histories, const struct host_info *info,
                                   uint32_t sensor);
/* The earliest `work_began_ns`, or 0. */
int64_t histories_work_began_ns(const struct histories *histories);
void histories_pack(byte_vec *out, const struct histories *histories);
/* Adds the packed histories. */
void histories_unpack(struct cursor *in, struct histories *histories);
void histories_free(struct histories *histories);
