/* Diagnostics about the monitor's estimates of each process's energy. */
#pragma once

/* clang-format off */
#define PROCESS_DIAGNOSTICS(X)                                                                     \
    X(processes_unassigned, WARNING, TOPIC_SENSORS,                                                \
      "%.0f%% of %s's energy is assigned to no process: %s")                                       \
    X(processes_not_told_apart, WARNING, TOPIC_SENSORS,                                            \
      "processes on %s were seldom busy apart, so their energy is split by utilization, though "   \
      "one may draw several times another's power; go by the bounds, or record each")              \
    X(processes_include_idle, WARNING, TOPIC_SENSORS,                                              \
      "%s never rested while a process held it, so its processes' estimates include %s")           \
    X(processes_not_found, INFO, TOPIC_SENSORS,                                                    \
      "/proc does not show some of %s's processes, so their jobs and containers are unknown; in "  \
      "a container, share the host's pids")
/* clang-format on */
