#include "trace/codec/checkpoint_chunk.h"

#include "base/clock.h"

static void put_time(byte_vec *out, int64_t t_ns)
{
    bytes_put_unsigned(out, t_ns == TIME_MAX_NS ? 0 : (uint64_t)t_ns + 1);
}

static int64_t read_time(struct cursor *in)
{
    uint64_t stored = cursor_unsigned(in);
    return (int64_t)MIN(stored - 1, (uint64_t)TIME_MAX_NS);
}

void checkpoint_encode(const struct checkpoint *checkpoint, byte_vec *out)
{
    bytes_put_unsigned(out, checkpoint->is_partial);
    put_time(out, checkpoint->operators_since_ns);
    put_time(out, checkpoint->requests_since_ns);
    mark_batch_encode(&checkpoint->batch, out);
}

bool checkpoint_decode(struct checkpoint *checkpoint, struct cursor *in)
{
    checkpoint->is_partial = cursor_unsigned(in) != 0;
    checkpoint->operators_since_ns = read_time(in);
    checkpoint->requests_since_ns = read_time(in);
    return mark_batch_decode(&checkpoint->batch, in);
}
