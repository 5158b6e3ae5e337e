/* The verbs under `bench`. */
#pragma once

#include "cli/bench/measure.h"

extern const struct command idle_command, hammer_command, transitions_command, sensor_command,
    models_command, run_command, accuracy_command, compare_command, load_command;
