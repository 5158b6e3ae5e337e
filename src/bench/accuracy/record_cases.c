#include "bench/accuracy/record_cases.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/vec.h"
#include "bench/recorder_process.h"
#include "trace/reader.h"

const struct accuracy_case accuracy_cases[] = {
    {"bursts", PATTERN_BURSTS},
    {"streams", PATTERN_STREAMS},
    {"shuffle", PATTERN_SHUFFLE},
    {"loop", PATTERN_LOOP},
    {"loop-dither", PATTERN_LOOP, .dither_percent = 10},
    {"loop-dither-light", PATTERN_LOOP, .dither_percent = 5},
    {"capped", PATTERN_CAPPED},
    {"shuffle-1ms", PATTERN_SHUFFLE, 1000},
    {"shuffle-45us", PATTERN_SHUFFLE, 45},
    {"shuffle-15us", PATTERN_SHUFFLE, 15},
    {"shuffle-5us", PATTERN_SHUFFLE, 5},
    {"bursts-5us", PATTERN_BURSTS, 5},
};
const size_t accuracy_case_count = COUNT_OF(accuracy_cases);

static bool size_kernels(struct script *script, struct error *error)
{
    struct gpu *gpu = gpu_open(error);
    if (!gpu)
        return false;
    for (size_t i = 0; i < BUILTIN_KERNEL_COUNT; i++)
        script->rounds[i] = gpu_rounds_for(gpu, i, script_duration_us(script, i));
    gpu_close(gpu); /* or the recorder would see this as another process on the GPU */
    return !error_is_set(error);
}

/* The ground truth holds only for identical launches, so their sizes are read back from its
 * recording's command line. */
static bool read_script_of_recording(struct script *script, const char *folder, struct error *error)
{
    struct recording *recording = recording_open(folder, error);
    if (!recording)
        return false;
    const char *last_word = strrchr(recording->files.items[0].recorder.command, ' ');
    bool parsed = script_parse(script, last_word ? last_word + 1 : "", error);
    recording_close(recording);
    return parsed;
}

static bool run_to_success(char **command, struct error *error)
{
    pid_t pid = recorder_process_start(command, NO_JOURNAL, error);
    return (pid > 0 && recorder_process_wait(pid) == 0) ||
           error_set(error, "recording the built-in kernels failed");
}

/* Records under a temporary name, so that an interrupted run is never scored. */
static bool record(const struct accuracy_session *session, const struct script *script,
                   double dither_percent, const char *folder, struct error *error)
{
    session->announce(strrchr(folder, '/') + 1);
    char *self = realpath("/proc/self/exe", NULL), *draft = new_string("%s.draft", folder);
    char *output = new_string("--output=%s", draft),
         *dither = new_string("--dither=%g", dither_percent);
    char *word = script_format(script);
    char *command[] = {
        self, "record", "--quiet",  output,   dither_percent > 0 ? dither : "--quiet",
        self, "bench",  "accuracy", "--play", word,
        NULL};
    bool recorded = self && run_to_success(command, error) && rename(draft, folder) == 0;
    if (!recorded)
        error_set(error, "cannot make %s: %s", folder, strerror(errno));
    free(self);
    free(draft);
    free(output);
    free(dither);
    free(word);
    return recorded;
}

bool accuracy_measure(const struct accuracy_session *session, const struct accuracy_case *which,
                      struct score *score, struct error *error)
{
    char *alone = which->duration_us > 0
                      ? new_string("%s/alone-%gus.erg", session->folder, which->duration_us)
                      : new_string("%s/alone.erg", session->folder);
    char *mixed = new_string("%s/%s.erg", session->folder, which->name);
    struct script script = {PATTERN_ALONE, 0, which->duration_us, {0}};
    bool ready = access(alone, F_OK) == 0
                     ? read_script_of_recording(&script, alone, error)
                     : size_kernels(&script, error) && record(session, &script, 0, alone, error);
    script.pattern = which->pattern;
    script.seconds = session->seconds;
    struct truth truth;
    bool scored = ready && truth_read(&truth, alone, error) &&
                  (access(mixed, F_OK) == 0 ||
                   record(session, &script, which->dither_percent, mixed, error)) &&
                  score_recording(score, &truth, mixed, error);
    free(alone);
    free(mixed);
    return scored;
}
