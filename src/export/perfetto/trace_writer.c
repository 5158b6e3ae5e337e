#include "export/perfetto/trace_writer.h"

#include <math.h>

#include "export/protobuf.h"

/* Field numbers and values, from Perfetto's protos/perfetto/trace/perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PARENT_UUID = 5,
    TRACK_COUNTER = 8,
    COUNTER_UNIT_NAME = 6,

    INTERNED_EVENT_NAMES = 2,
    EVENT_NAME_IID = 1,
    EVENT_NAME_TEXT = 2,

    EVENT_ANNOTATIONS = 4,
    EVENT_TYPE = 9,
    EVENT_NAMED_BY_IID = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_DOUBLE_COUNTER_VALUE = 44,
    EVENT_FLOW_IDS = 47,
    EVENT_TERMINATING_FLOW_IDS = 48,
    ANNOTATION_DOUBLE_VALUE = 5,
    ANNOTATION_NAME = 10,
};

enum event_type {
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3,
    COUNTER = 4,
};

/* A trace is a repeated field, so it can be written a packet at a time. */
static void send_packet(struct perfetto_trace *trace)
{
    proto_integer(&trace->packet, PACKET_SEQUENCE_ID, 1);
    proto_nest(&trace->framed, TRACE_PACKET, &trace->packet);
    fwrite(trace->framed.items, 1, trace->framed.count, trace->file);
    trace->framed.count = 0;
}

void perfetto_open(struct perfetto_trace *trace, FILE *file)
{
    *trace = (struct perfetto_trace){.file = file};
    proto_integer(&trace->packet, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    send_packet(trace);
}

void perfetto_close(struct perfetto_trace *trace)
{
    intern_free(&trace->names);
    VEC_FREE(&trace->framed);
    VEC_FREE(&trace->packet);
    VEC_FREE(&trace->message);
    VEC_FREE(&trace->inner);
}

uint64_t perfetto_add_track(struct perfetto_trace *trace, uint64_t parent, const char *name)
{
    proto_integer(&trace->message, TRACK_UUID, ++trace->track_count);
    proto_string(&trace->message, TRACK_NAME, name);
    if (parent != NO_TRACK)
        proto_integer(&trace->message, TRACK_PARENT_UUID, parent);
    proto_nest(&trace->packet, PACKET_TRACK_DESCRIPTOR, &trace->message);
    send_packet(trace);
    return trace->track_count;
}

uint64_t perfetto_add_counter(struct perfetto_trace *trace, uint64_t parent, const char *name,
                              const char *unit)
{
    proto_string(&trace->inner, COUNTER_UNIT_NAME, unit);
    proto_nest(&trace->message, TRACK_COUNTER, &trace->inner);
    return perfetto_add_track(trace, parent, name);
}

/* Call this first for an event, since interning a new name uses the event's buffer. */
static void name_event(struct perfetto_trace *trace, const char *name)
{
    size_t known = intern_count(&trace->names);
    uint64_t iid = (uint64_t)intern_string(&trace->names, name) + 1;
    if (iid > known) {
        proto_integer(&trace->inner, EVENT_NAME_IID, iid);
        proto_string(&trace->inner, EVENT_NAME_TEXT, name);
        proto_nest(&trace->message, INTERNED_EVENT_NAMES, &trace->inner);
        proto_nest(&trace->packet, PACKET_INTERNED_DATA, &trace->message);
    }
    proto_integer(&trace->packet, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    proto_integer(&trace->message, EVENT_NAMED_BY_IID, iid);
}

static void send_event(struct perfetto_trace *trace, enum event_type type, uint64_t track,
                       int64_t t_ns)
{
    proto_integer(&trace->message, EVENT_TYPE, type);
    proto_integer(&trace->message, EVENT_TRACK_UUID, track);
    proto_integer(&trace->packet, PACKET_TIMESTAMP, (uint64_t)t_ns);
    proto_nest(&trace->packet, PACKET_TRACK_EVENT, &trace->message);
    send_packet(trace);
}

void perfetto_put_value(struct perfetto_trace *trace, uint64_t counter, int64_t t_ns, double value)
{
    proto_double(&trace->message, EVENT_DOUBLE_COUNTER_VALUE, value);
    send_event(trace, COUNTER, counter, t_ns);
}

void perfetto_put_slice(struct perfetto_trace *trace, const struct perfetto_slice *slice)
{
    name_event(trace, slice->name);
    if (!isnan(slice->joules)) {
        proto_bytes(&trace->inner, ANNOTATION_NAME, "joules", strlen("joules"));
        proto_double(&trace->inner, ANNOTATION_DOUBLE_VALUE, slice->joules);
        proto_nest(&trace->message, EVENT_ANNOTATIONS, &trace->inner);
    }
    if (slice->flow != NO_FLOW)
        proto_fixed64(&trace->message, EVENT_TERMINATING_FLOW_IDS, slice->flow);
    send_event(trace, SLICE_BEGIN, slice->track, slice->start_ns);
    send_event(trace, SLICE_END, slice->track, slice->end_ns);
}

void perfetto_put_instant(struct perfetto_trace *trace, uint64_t track, int64_t t_ns,
                          const char *name, uint64_t flow)
{
    name_event(trace, name);
    if (flow != NO_FLOW)
        proto_fixed64(&trace->message, EVENT_FLOW_IDS, flow);
    send_event(trace, INSTANT, track, t_ns);
}
