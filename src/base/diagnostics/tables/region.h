/* Diagnostics about regions. */
#pragma once

/* clang-format off */
#define REGION_DIAGNOSTICS(X)                                                                      \
    X(no_regions, WARNING, TOPIC_REGIONS,                                                          \
      "this recording has no regions; they come from Kokkos, NVTX, ergtrace.h, Python's "          \
      "ergtrace.region and `record --torch`")                                                      \
    X(no_modules, WARNING, TOPIC_REGIONS,                                                          \
      "this recording has no calls of PyTorch modules; they come from `record --torch`, but not "  \
      "with --torch=steps or --regions-only")                                                      \
    X(backward_untied, WARNING, TOPIC_REGIONS,                                                     \
      "%.0f%% of the backward passes' time could not be tied to a forward operator, so modules "   \
      "lack it and [other backward] has it; run the model on the thread that imports torch, and "  \
      "without torch.profiler")                                                                    \
    X(regions_unended, WARNING, TOPIC_REGIONS,                                                     \
      "regions that were never ended, and count until their thread or process did: %s")            \
    X(region_ends_unmatched, WARNING, TOPIC_REGIONS,                                               \
      "ends that matched no open region, and were ignored: %s")                                    \
    X(regions_too_deep, WARNING, TOPIC_REGIONS,                                                    \
      "regions nested more than %d deep (ranges: %d), which count as part of the one around "      \
      "them: %s")                                                                                  \
    X(work_cut_by_range, WARNING, TOPIC_REGIONS,                                                   \
      "%s has few instances in this time, and its ends may cut some, so the energy for each of "   \
      "its %s may be far off; choose a longer time, or use --each")                                \
    X(regions_retired, WARNING, TOPIC_REGIONS,                                                     \
      "while the recording runs, brief regions from over ten minutes ago count as (further "       \
      "regions), because there are thousands of them; the final report has them all")              \
    X(regions_too_many, WARNING, TOPIC_REGIONS,                                                    \
      "only the first %s paths of regions have rows, and the others count as (further "            \
      "regions); keep counters and IDs out of their names")                                        \
    X(work_ignored, WARNING, TOPIC_REGIONS,                                                        \
      "amounts of work that were outside any region or not finite, and were ignored: %s")          \
    X(work_without_launches, WARNING, TOPIC_REGIONS,                                               \
      "%s declares work but launched nothing, so its joules per unit are only a share of idle "    \
      "GPUs and of the CPUs; declare the work in the region that launches it")                     \
    X(shared_waiting_unknown, WARNING, TOPIC_REGIONS,                                              \
      "regions waited for %s on a shared GPU that was never seen idle, so their joules lack that " \
      "waiting, and are lower than on a GPU of your own")                                          \
    X(regions_got_untraced, WARNING, TOPIC_REGIONS,                                                \
      "%s that GPUs spent while launches were not traced went to the regions that were open "      \
      "then, which is right only if they wait for their work")                                     \
    X(region_name_cut, WARNING, TOPIC_REGIONS,                                                     \
      "names of regions are cut after %d bytes, and those that begin alike share a row")           \
    X(region_name_empty, INFO, TOPIC_REGIONS,                                                      \
      "regions with an empty name are listed as (unnamed)")                                        \
    X(region_name_not_utf8, INFO, TOPIC_REGIONS,                                                   \
      "some names of regions are not UTF-8; their stray bytes are shown as \\xNN")                 \
    X(roofline_is_model, WARNING, TOPIC_REGIONS,                                                   \
      "regions' figures by the roofline are a model, not a measurement: %s for each %s FLOP, %s "  \
      "for each byte of DRAM, and %s. It missed work like its own sweep by up to %.1f%%, and "     \
      "may miss other work by more")                                                               \
    X(roofline_other_limit, WARNING, TOPIC_REGIONS,                                                \
      "the roofline was measured under a limit of %.0f W, and this run had %.0f W")                \
    X(roofline_missing, INFO, TOPIC_REGIONS,                                                       \
      "the calibration has no roofline, for regions' FLOP and bytes; `ergtrace bench hammer "      \
      "--matrix` adds one")                                                                        \
    X(roofline_needs_both, INFO, TOPIC_REGIONS,                                                    \
      "for an estimate by the roofline, a region must declare both its FLOP and its bytes, even "  \
      "if one is 0")
/* clang-format on */
