/* Diagnostics about the model of other clocks. */
#pragma once

/* clang-format off */
#define CLOCK_DIAGNOSTICS(X)                                                                       \
    X(clock_is_modelled, WARNING, TOPIC_ALL,                                                       \
      "the rows are a model of the run at %.0f MHz, and no run at a set clock has checked that "   \
      "model")                                                                                     \
    X(clock_not_reached, WARNING, TOPIC_ALL,                                                       \
      "%.0f MHz is out of reach for %.0f%% of the launches' time, because %s; the rows are for "   \
      "the clocks that can be reached, %.0f MHz on average")                                       \
    X(clock_extrapolated, WARNING, TOPIC_ALL,                                                      \
      "the model extrapolates for %.0f%% of the launches' time; most kernels were measured at "    \
      "%.0f to %.0f MHz")
/* clang-format on */
