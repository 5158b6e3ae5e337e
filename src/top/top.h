/* `ergtrace top`: where a recording's energy goes, in a window that follows its end. */
#pragma once

#include "top/view.h"

struct top_options {
    int64_t last_ns;  /* 0 for the whole run */
    int64_t until_ns; /* from the start of the run; 0 follows its end */
    int64_t interval_ns;
    VEC(enum tab) tabs; /* a terminal starts with the first */
    string_vec into;    /* the names of the rows to open */
    enum column sort;
    bool all_kernels;

    size_t frames; /* 0 for as long as the recording runs */
    size_t max_rows;
    bool json_lines;
};

/* Each takes a watcher that has found its recording. */
bool top_run_on_terminal(const struct top_options *options, struct watcher watcher,
                         struct error *error);
bool top_run_in_batch(const struct top_options *options, struct watcher watcher,
                      struct error *error);

/* The view that the options ask for. */
static inline struct top_view top_first_view(const struct top_options *options, enum tab tab,
                                             const struct run_status *status)
{
    struct top_view view = {
        .tab = tab, .sort = options->sort, .only_kernels = options->all_kernels};
    view.query = (struct query){
        options->last_ns, options->until_ns ? status->begin_ns + options->until_ns : 0,
        .with_requests = tab_needs_requests(tab), .with_jobs = tab == TAB_JOBS};
    VEC_EACH (name, &options->into)
        VEC_PUSH(&view.path, (struct path_step){NULL, copy_string(*name)});
    return view;
}
