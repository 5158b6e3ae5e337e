#include "view/view.h"

#include "table/grid.h"

const struct view views[] = {
    {"kernel", TABLE_KERNELS, 1U << TABLE_GROUPS, print_kernel_rows},
    {"region", TABLE_REGIONS, 1U << TABLE_WORK, print_region_rows,
     "this recording has no regions; they come from Kokkos, NVTX, ergtrace.h, Python's "
     "ergtrace.region and `record --torch`"},
    {"callpath", TABLE_CALLPATHS, 0, print_callpath_rows,
     "this recording has no call paths; they come from `record --callpaths` or `--cpu-sampling`"},
    {"line", TABLE_LINES, 0, print_line_rows,
     "this recording has no sampled instructions; they come from `record --pc-sampling`, for "
     "CUDA's kernels"},
    {"api", TABLE_COUNT, 0, NULL,
     "this recording has no calls; they come from `record --api`, between any --delay and "
     "--duration. A program that loads OpenCL, Level Zero or HIP from a folder of its own needs "
     "--preload too, and one on GCC's OpenMP needs LD_PRELOAD=libomp.so.5"},
    {"host", TABLE_HOSTS, 0, print_host_rows},
    {"sensor", TABLE_SENSORS, 0, print_sensor_rows},
    {"process", TABLE_PROCESSES, 0, print_process_rows},
};
const size_t view_count = COUNT_OF(views);

const struct view instance_view = {"instance", TABLE_INSTANCES, 0, print_instance_rows};

static void print_summary_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    if (profile->kernels.count)
        print_kernel_rows(out, profile, max_rows);
    fputs(profile->kernels.count && profile->regions.count ? "\n" : "", out);
    if (profile->regions.count)
        print_region_rows(out, profile, max_rows);
}

const struct view summary_view = {"summary", TABLE_KERNELS, 0, print_summary_rows};

void view_print_notes(FILE *out, const struct profile *profile)
{
    VEC_EACH (note, &profile->notes)
        print_wrapped(out, "note: ", note->text);
}

void view_print_table(FILE *out, const struct view *view, const struct profile *profile,
                      size_t max_rows)
{
    view_print_headline(out, profile);
    if (profile_table(profile, view->table).row_count ||
        (view == &summary_view && profile->regions.count)) {
        fputc('\n', out);
        view->print_rows(out, profile, max_rows);
    }
    if (profile->notes.count)
        fputc('\n', out);
    view_print_notes(out, profile);
}

void view_print_json(FILE *out, const struct view *view, const struct profile *profile)
{
    json_t *json =
        profile_to_json(profile, 1U << view->table | view->json_tables | 1U << TABLE_NOTES);
    json_print_and_free(out, json, REPORT_DIGITS);
}
