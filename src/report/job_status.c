#include "report/job_status.h"

enum host_status host_status(const struct recording *recording, const struct trace_host *host)
{
    size_t cut_off = 0;
    VEC_EACH (file, &host->files)
        cut_off += !recording->files.items[*file].ended && !recording->files.items[*file].running;
    if (!cut_off && host->running)
        return HOST_RUNNING;
    return !cut_off ? HOST_COMPLETE : cut_off < host->files.count ? HOST_CUT_OFF : HOST_LOST;
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void append_run(char **text, int64_t first, int64_t last)
{
    string_append(text, "%s%lld", **text ? "," : "", (long long)first);
    if (last > first)
        string_append(text, "-%lld", (long long)last);
}

char *format_ranks(rank_vec *ranks)
{
    VEC_SORT(ranks, compare_ranks);
    char *text = copy_string("");
    for (size_t i = 0; i < ranks->count; i++) {
        int64_t first = ranks->items[i];
        if (first < 0)
            continue;
        while (i + 1 < ranks->count && ranks->items[i + 1] <= ranks->items[i] + 1)
            i++;
        append_run(&text, first, ranks->items[i]);
    }
    return text;
}

char *format_missing_ranks(rank_vec *present, int64_t expected)
{
    VEC_SORT(present, compare_ranks);
    char *text = copy_string("");
    int64_t next = 0;
    for (size_t i = 0; i <= present->count; i++) {
        int64_t until = i < present->count ? CLAMP(present->items[i], 0, expected) : expected;
        if (until > next)
            append_run(&text, next, until - 1);
        next = MAX(next, until + 1);
    }
    return text;
}
