/* The summary that `record` prints to stderr. It has the totals even if the fit is too slow. */
#pragma once

#include "base/cost/tariff.h"
#include "record/record.h"

/* The targets of --price, --carbon and --pue. */
extern struct tariff_options record_summary_tariff;

/* A signal, or a fit that overruns, ends the process here, in the way that `outcome` asks for. */
void record_summary_print(const struct record_options *options,
                          const struct record_outcome *outcome);
