/* What a program's threads did on the host: regions, launches and samples. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define MAX_REGION_NAME 4096 /* bytes; longer names are truncated */

/* These numbers are part of the format. Each comment gives the mark's name, then its value. */
enum mark_kind {
    MARK_THREAD = 0, /* the thread's name; its ID */
    MARK_BEGIN = 1,  /* the region's name; the stack that it is on, or a range's ID */
    MARK_END = 2,    /* none; the same as its MARK_BEGIN */
    MARK_WORK = 3, /* a unit; the bits of a double, which is added to the innermost region's work */
    MARK_LAUNCH = 4,       /* a call path or none; the correlation ID, depending on `space` */
    MARK_SAMPLE = 5,       /* a call path; the CPU nanoseconds that it stands for */
    MARK_INSTRUCTIONS = 6, /* "CODE\tSTALL\tFUNCTION"; an offset << 32 | the samples there */
    MARK_THREAD_END = 7,
    /* The name of these four is a request's ID. Their values are described below. */
    MARK_SERVE = 8,
    MARK_REQUEST_BEGIN = 9,
    MARK_REQUEST_END = 10,
    MARK_TENANT = 11, /* the ID and then the tenant; the ID's length in bytes */
    MARK_TASK = 12,   /* none; the REGION_TASK that the thread now runs in, or 0 */
    /* A PyTorch module that begins, as "MODEL\tPATH\tCLASS", or none at its end; the number of
     * modules around it. */
    MARK_MODULE = 13,
    /* These two follow the MARK_BEGIN of an operator, and of a node of the backward pass. */
    MARK_FORWARD = 14,  /* a call path or none; autograd's sequence number */
    MARK_BACKWARD = 15, /* none; that number */
};

/* Of PyTorch's own ranges. That of a backward node also encloses its hooks and the summing of its
 * results. */
#define AUTOGRAD_ENGINE_PREFIX "autograd::engine::"
#define BACKWARD_NODE_PREFIX AUTOGRAD_ENGINE_PREFIX "evaluate_function: "
#define OPTIMIZER_STEP_PREFIX "Optimizer.step#"
/* Of XLA's range around an execution of a module. */
#define XLA_MODULE_PREFIX "XlaModule:#"

enum region_kind {
    REGION_PUSHED = 0, /* ended by its own thread, as the top of its stack */
    REGION_RANGE = 1,  /* ended by its ID, on any thread */
    REGION_PARALLEL_FOR = 2,
    REGION_PARALLEL_REDUCE = 3,
    REGION_PARALLEL_SCAN = 4,
    REGION_DEEP_COPY = 5,
    REGION_FENCE = 6,
    REGION_KIND_COUNT,
    /* OpenMP constructs. The name is a line with the construct, followed by a call path of one
     * frame. The analysis turns them into a loop and a pushed region. */
    REGION_OPENMP_PARALLEL = 16,
    REGION_OPENMP_TARGET = 17,
    /* Opened by an asyncio task. It lies inside the region that was current when it began, and is
     * ended by its ID. */
    REGION_TASK = 18,
};

/* Where a parallel loop runs; `venue` in the formats. Except on a traced device, the launch mark
 * stands for the loop itself, and has no correlation ID. */
enum execution_space {
    SPACE_TRACED_DEVICE = 0, /* the region only launches it */
    SPACE_HOST = 1,
    SPACE_FENCED_DEVICE = 2, /* an untraced device; the region lasts as long as the work */
};

struct mark_type {
    uint8_t kind;   /* enum mark_kind */
    uint8_t region; /* enum region_kind */
    uint8_t space;  /* enum execution_space */
    uint8_t unused;
};

/* What repeated marks have in common. It has no padding, so that it can be hashed as bytes. */
struct mark_site {
    const char *name;
    uint32_t process, thread;
    struct mark_type type;
    uint32_t unused;
};

struct mark {
    int64_t t_ns;
    uint64_t value;
};

static inline bool region_is_loop(enum region_kind kind)
{
    return kind >= REGION_PARALLEL_FOR && kind <= REGION_PARALLEL_SCAN;
}

/* The values of the marks of requests. Their bit fields are part of the format. */

#define MAX_TENANT_NAME 256 /* bytes; longer names are truncated */
#define MAX_SERVED_TOKENS ((INT64_C(1) << 30) - 1)
#define MAX_CONTEXT_TOKENS ((INT64_C(1) << 32) - 1)
#define TOKENS_UNKNOWN (-1)
/* An engine that schedules ahead may still serve a request this long after its end. */
#define MAX_OVERRUN_NS NS_PER_S

enum serve_phase {
    PHASE_UNSTATED = 0,
    PHASE_PREFILL = 1,
    PHASE_DECODE = 2,
    PHASE_INVALID = 3, /* the program's counts were negative, too large or not numbers */
};

/* What one step did for one request. */
struct served {
    int64_t tokens, context;
    enum serve_phase phase;
};

struct request_outcome {
    int64_t input_tokens, output_tokens; /* or TOKENS_UNKNOWN */
    bool failed;
};

static inline bool mark_is_of_request(enum mark_kind kind)
{
    return kind >= MARK_SERVE && kind <= MARK_TENANT;
}

static inline uint64_t served_pack(struct served served)
{
    if (served.tokens < 0 || served.tokens > MAX_SERVED_TOKENS || served.context < 0 ||
        served.context > MAX_CONTEXT_TOKENS)
        served = (struct served){.phase = PHASE_INVALID};
    return (uint64_t)served.phase << 62 | (uint64_t)served.tokens << 32 | (uint64_t)served.context;
}

static inline struct served served_unpack(uint64_t value)
{
    return (struct served){(int64_t)(value >> 32 & MAX_SERVED_TOKENS),
                           (int64_t)(value & MAX_CONTEXT_TOKENS), (enum serve_phase)(value >> 62)};
}

/* A count is stored plus one, so that 0 means unknown. */
static inline uint64_t request_count_pack(int64_t tokens)
{
    return tokens >= 0 && tokens < INT32_MAX ? (uint64_t)tokens + 1 : 0;
}

static inline uint64_t request_outcome_pack(struct request_outcome outcome)
{
    return (uint64_t)outcome.failed << 62 | request_count_pack(outcome.input_tokens) << 31 |
           request_count_pack(outcome.output_tokens);
}

static inline struct request_outcome request_outcome_unpack(uint64_t value)
{
    return (struct request_outcome){(int64_t)(value >> 31 & INT32_MAX) - 1,
                                    (int64_t)(value & INT32_MAX) - 1, value >> 62 & 1};
}
