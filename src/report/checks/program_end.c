#include "report/checks/program_end.h"

#include <signal.h>

#include "base/text.h"

#define SIGNAL_STATUS_BASE 128
#define MAX_SIGNAL 64
#define NAMED(name) [name] = #name

/* glibc has sigabbrev_np() only from 2.32 on. */
static const char *const signal_names[] = {
    NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT),   NAMED(SIGILL),  NAMED(SIGTRAP),
    NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),    NAMED(SIGKILL), NAMED(SIGUSR1),
    NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE),   NAMED(SIGALRM), NAMED(SIGTERM),
    NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGIO),
    NAMED(SIGPWR),  NAMED(SIGSYS)};

struct program_end program_end_of_file(const struct trace_file *file)
{
    struct program_end end = {0};
    VEC_EACH (meta, &file->metadata)
        if (meta->kind == METADATA_END && !meta->end.status_unknown && !file->recorder.imported &&
            !file->recorder.monitored)
            end = (struct program_end){true, meta->end.exit_status, meta->end.signal};
    return end;
}

struct program_end program_end_of(const struct recording *recording)
{
    struct program_end first_failure = {0};
    int64_t failed_after_ns = 0;
    size_t known = 0;
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (index, &host->files) {
            const struct trace_file *file = &recording->files.items[*index];
            struct program_end end = program_end_of_file(file);
            known += end.known;
            int64_t after_ns = file->end_ns - host_origin_ns(host);
            if (program_end_is_failure(end) &&
                (!first_failure.known || after_ns < failed_after_ns)) {
                first_failure = end;
                failed_after_ns = after_ns;
            }
        }
    return first_failure.known ? first_failure
                               : (struct program_end){known == recording->files.count};
}

struct formatted program_end_signal_name(struct program_end end)
{
    int64_t signal = end.signal;
    if (!signal && end.exit_status > SIGNAL_STATUS_BASE)
        signal = end.exit_status - SIGNAL_STATUS_BASE;
    struct formatted name = {""};
    if (signal > 0 && signal < (int64_t)COUNT_OF(signal_names) && signal_names[signal])
        SET_TEXT(name.text, "%s", signal_names[signal]);
    else if (end.signal > 0 && end.signal <= MAX_SIGNAL)
        SET_TEXT(name.text, "signal %lld", (long long)signal);
    return name;
}

struct formatted program_end_text(struct program_end end)
{
    struct formatted name = program_end_signal_name(end), text = {""};
    if (end.signal && *name.text)
        SET_TEXT(text.text, "was killed by %s", name.text);
    else if (*name.text)
        SET_TEXT(text.text, "ended with status %lld (%s)", (long long)end.exit_status, name.text);
    else if (end.known)
        SET_TEXT(text.text, "ended with status %lld", (long long)end.exit_status);
    return text;
}
