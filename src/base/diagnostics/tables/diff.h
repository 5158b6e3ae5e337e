/* Diagnostics about `diff`. */
#pragma once

/* clang-format off */
#define DIFF_DIAGNOSTICS(X)                                                                        \
    X(runs_differ, WARNING, TOPIC_ALL, "the runs differ in %s: %s before, %s after; %s")           \
    X(runs_borrow, WARNING, TOPIC_ALL,                                                             \
      "some kernels' powers are borrowed from a calibration, so their rows show a change of "      \
      "time, but may miss a change of power")                                                      \
    X(runs_stopped, WARNING, TOPIC_ALL,                                                            \
      "tracing was stopped in some runs, so rows differ by how long they were traced; compare "    \
      "the totals, joules per unit, or steps with --each")                                         \
    X(runs_incomplete, WARNING, TOPIC_ALL,                                                         \
      "%zu of the recordings %s incomplete; `ergtrace report` says how")                           \
    X(run_failed, WARNING, TOPIC_ALL,                                                              \
      "in %s (%s), %s, so a lower total may only mean less work")                                  \
    X(run_lost_sensor, WARNING, TOPIC_ALL, "in %s (%s), %s, so its total is unreliable")           \
    X(runs_scatter, WARNING, TOPIC_ALL,                                                            \
      "runs of one version differ by more than the %g%% allowed for drift, so the margins are "    \
      "widened by their spread; record more runs, or on a quieter machine")                        \
    X(work_unequal, WARNING, TOPIC_ALL,                                                            \
      "the totals are of unequal work: %s %s of %s before, and %s after; --each REGION compares "  \
      "equal work")                                                                                \
    X(instances_unequal, WARNING, TOPIC_ALL,                                                       \
      "each %s holds unequal work: %s %s before, and %s after; --each '%s' compares per unit")     \
    X(work_units_differ, WARNING, TOPIC_ALL,                                                       \
      "the runs do not all declare the work of %s in one unit, so it is compared per instance")    \
    X(instances_launch_nothing, WARNING, TOPIC_ALL,                                                \
      "%s launched nothing, so its energy is only that of idle GPUs and of the CPUs; give --each " \
      "the region that launches the work")                                                         \
    X(instances_drift, WARNING, TOPIC_ALL,                                                         \
      "in %s, %s had not settled halfway, and its later half is compared; record for longer, or "  \
      "choose the warm-up with --skip")                                                            \
    X(instances_few, WARNING, TOPIC_ALL,                                                           \
      "a run has fewer than %d steady instances of %s, so the margins are as wide as for whole "   \
      "runs")                                                                                      \
    X(outliers_matter, WARNING, TOPIC_ALL,                                                         \
      "with the long and short instances that were left out, the energy of %s changed by "         \
      "%+.1f%%, and not by %+.1f%%; `report --each` lists them")                                   \
    X(warm_up_grew, WARNING, TOPIC_ALL, \
      "the warm-up of %s, which is not compared, grew from %.0f%% to %.0f%% of its instances; " \
      "--skip sets its length") \
    X(pause_grew, WARNING, TOPIC_ALL,                                                              \
      "the time between instances of %s rose from %s to %s, and its energy is not in their "       \
      "figure; a region around the whole loop body would include it")                              \
    X(host_paced, WARNING, TOPIC_ALL,                                                              \
      "the change in %s is real only through the GPU's waits for the host, whose pace can differ " \
      "that much between runs; confirm it with three runs a side")                                 \
    X(saving_may_be_loss, WARNING, TOPIC_ALL,                                                      \
      "GPU energy fell while time rose, and the CPU was not measured: if the rest of the node "    \
      "draws more than %s, the saving is a loss; see `ergtrace doctor`")
/* clang-format on */
