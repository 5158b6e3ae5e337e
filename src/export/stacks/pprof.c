/* A profile for pprof: a gzipped protobuf. Its values are integers, so energy is in microjoules. */
#include <errno.h>
#include <math.h>
#include <unistd.h>
#include <zlib.h>

#include "export/output_file.h"
#include "export/protobuf.h"
#include "export/stacks/self_stacks.h"

/* Field numbers, from pprof's proto/profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,

    VALUE_TYPE = 1,
    VALUE_UNIT = 2,
    SAMPLE_LOCATION_IDS = 1,
    SAMPLE_VALUES = 2,
    MAPPING_ID = 1,
    MAPPING_FILENAME = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_ID = 1,
    LOCATION_MAPPING_ID = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION_ID = 1,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
};

#define ONLY_MAPPING 1

struct pprof {
    byte_vec encoded, message, inner;
    struct intern strings;
    struct intern frames; /* each is a function and a location, whose IDs count from 1 */
};

static uint64_t string_index(struct pprof *pprof, const char *text)
{
    size_t known = intern_count(&pprof->strings);
    uint32_t index = intern_string(&pprof->strings, text);
    if (index == known)
        proto_string(&pprof->encoded, PROFILE_STRING_TABLE, text);
    return index;
}

static void put_frames(struct pprof *pprof)
{
    for (uint32_t i = 0; i < intern_count(&pprof->frames); i++) {
        const char *name = intern_key(&pprof->frames, i);
        proto_integer(&pprof->message, FUNCTION_ID, i + 1);
        proto_integer(&pprof->message, FUNCTION_NAME,
                      string_index(pprof, *name ? name : "(unnamed)"));
        proto_nest(&pprof->encoded, PROFILE_FUNCTION, &pprof->message);

        proto_integer(&pprof->message, LOCATION_ID, i + 1);
        proto_integer(&pprof->message, LOCATION_MAPPING_ID, ONLY_MAPPING);
        proto_integer(&pprof->inner, LINE_FUNCTION_ID, i + 1);
        proto_nest(&pprof->message, LOCATION_LINE, &pprof->inner);
        proto_nest(&pprof->encoded, PROFILE_LOCATION, &pprof->message);
    }
}

/* Unknown values become 0, which leaves pprof's sums unchanged. */
static uint64_t to_integer(double value)
{
    return isnan(value) ? 0 : (uint64_t)llround(value);
}

static void put_sample(void *context, const struct self_stack *stack)
{
    struct pprof *pprof = context;
    for (size_t i = stack->depth; i-- > 0;)
        bytes_put_unsigned(&pprof->inner, intern_string(&pprof->frames, stack->frames[i]) + 1);
    proto_nest(&pprof->message, SAMPLE_LOCATION_IDS, &pprof->inner);
    bytes_put_unsigned(&pprof->inner, to_integer(stack->launches));
    bytes_put_unsigned(&pprof->inner, to_integer(stack->seconds * 1e9));
    bytes_put_unsigned(&pprof->inner, to_integer(stack->joules * 1e6));
    proto_nest(&pprof->message, SAMPLE_VALUES, &pprof->inner);
    proto_nest(&pprof->encoded, PROFILE_SAMPLE, &pprof->message);
}

static void put_header(struct pprof *pprof, const struct profile *profile)
{
    static const char *const types[][2] = {
        {"launches", "count"}, {"time", "nanoseconds"}, {"energy", "microjoules"}};
    string_index(pprof, ""); /* must be the first */
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        proto_integer(&pprof->message, VALUE_TYPE, string_index(pprof, types[i][0]));
        proto_integer(&pprof->message, VALUE_UNIT, string_index(pprof, types[i][1]));
        proto_nest(&pprof->encoded, PROFILE_SAMPLE_TYPE, &pprof->message);
    }
    proto_integer(&pprof->encoded, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(pprof, "energy"));
    proto_integer(&pprof->encoded, PROFILE_DURATION_NANOS, to_integer(profile->run.seconds * 1e9));
    proto_integer(&pprof->encoded, PROFILE_COMMENT, string_index(pprof, profile->run.command));
    VEC_EACH (note, &profile->notes.all)
        proto_integer(&pprof->encoded, PROFILE_COMMENT, string_index(pprof, note->text));

    /* Without this, pprof looks for a binary to take the names from. */
    proto_integer(&pprof->message, MAPPING_ID, ONLY_MAPPING);
    proto_integer(&pprof->message, MAPPING_FILENAME, string_index(pprof, "ergtrace"));
    proto_integer(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
    proto_nest(&pprof->encoded, PROFILE_MAPPING, &pprof->message);
}

static void write_gzipped(const struct output *output, const byte_vec *bytes, struct error *error)
{
    gzFile file = gzdopen(dup(fileno(output->file)), "wb");
    bool written = file && gzfwrite(bytes->items, 1, bytes->count, file) == bytes->count;
    if ((file && gzclose(file) != Z_OK) || !written)
        error_set(error, "cannot write %s: %s", output->path, strerror(errno));
}

static bool write_pprof(const struct export_job *job, struct error *error)
{
    struct output output;
    if (!output_open_binary(&output, job->destination, error))
        return false;
    struct profile *profile = self_stacks_load(job, error);
    if (!profile)
        return output_close(&output, error);

    struct pprof pprof = {0};
    put_header(&pprof, profile);
    self_stacks_walk(job, profile, &(struct self_stack_sink){put_sample, &pprof});
    put_frames(&pprof);
    write_gzipped(&output, &pprof.encoded, error);

    VEC_FREE(&pprof.encoded);
    VEC_FREE(&pprof.message);
    VEC_FREE(&pprof.inner);
    intern_free(&pprof.strings);
    intern_free(&pprof.frames);
    profile_free(profile);
    return output_close(&output, error);
}

const struct exporter pprof_exporter = {
    .name = "pprof", .suffix = ".pb.gz", .write = write_pprof, .writes_stacks = true};
