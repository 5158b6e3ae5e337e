/* Checks of --since and --until. */
#pragma once

#include "report/profile.h"

bool range_is_ordered(const struct profile_options *options, struct error *error);
bool range_is_inside(const struct profile_options *options, const struct recording *recording,
                     struct error *error);
