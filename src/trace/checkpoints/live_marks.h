/* Decides which marks still matter: replaying only those leaves each thread in the same regions,
 * task and modules as replaying all. */
#pragma once

#include "base/vec.h"
#include "trace/marks.h"

struct logged_mark {
    struct mark_site site;
    struct mark mark;
    uint32_t thread; /* a dense index of its process and thread */
    bool is_live;
};

typedef VEC(struct logged_mark) mark_log;

/* Sets `is_live`. Each thread's marks must be in order of time, except those of ranges. The begin
 * of an ended task region may be turned into a MARK_TASK. */
void live_marks_choose(mark_log *log, size_t thread_count, int64_t now_ns);
