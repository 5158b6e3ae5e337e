#include "trace/codec/sample_chunk.h"

#include "base/clock.h"

void series_encode(const series_vec *all, byte_vec *out)
{
    bytes_put_unsigned(out, all->count);
    VEC_EACH (series, all) {
        bytes_put_string(out, series->sensor_id);
        bytes_put_string(out, channel_name(series->channel));
        bytes_put_unsigned(out, series->samples.count);
        struct sample last = {0};
        VEC_EACH (sample, &series->samples) {
            bytes_put_difference(out, (uint64_t)sample->t_ns, (uint64_t)last.t_ns);
            last.t_ns = sample->t_ns;
        }
        VEC_EACH (sample, &series->samples) {
            bytes_put_difference(out, (uint64_t)sample->value, (uint64_t)last.value);
            last.value = sample->value;
        }
    }
}

bool series_decode(series_vec *all, struct cursor *in)
{
    for (size_t left = cursor_count(in); left && !in->failed; left--) {
        struct series series = {.sensor_id = cursor_string(in)};
        bool known = channel_from_name(cursor_string(in), &series.channel);
        VEC_EXTEND(&series.samples, cursor_count(in));
        uint64_t t_ns = 0, value = 0;
        VEC_EACH (sample, &series.samples) {
            t_ns = cursor_difference(in, t_ns);
            in->failed |= t_ns > TIME_MAX_NS;
            sample->t_ns = (int64_t)t_ns;
        }
        VEC_EACH (sample, &series.samples) {
            value = cursor_difference(in, value);
            sample->value = (int64_t)value;
        }
        if (known)
            VEC_PUSH(all, series);
        else
            VEC_FREE(&series.samples);
    }
    return !in->failed;
}

void series_free(series_vec *all)
{
    VEC_EACH (series, all)
        VEC_FREE(&series->samples);
    VEC_FREE(all);
}
