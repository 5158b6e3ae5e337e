/* Recovers when periodic readings were taken, from timestamps that are sometimes late. */
#pragma once

#include "energy/model/fit_problem.h"

/* Sets each reading's `dejittered_s`, and the problem's `periodic`. */
void dejitter_readings(struct fit_problem *problem);
