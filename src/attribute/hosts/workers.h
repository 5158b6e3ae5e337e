/* Other processes that each attribute some of a recording's hosts. The caller moves the bytes. */
#pragma once

#include "attribute/analysis_sums.h"

struct workers {
    size_t count;
    /* A worker is sent one request at a time, and replies with the result of worker_serve(). */
    void (*send)(size_t worker, const byte_vec *request);
    void (*receive)(size_t worker, byte_vec *reply);
    void (*tell)(const char *message);
};

/* Every later analysis in this process uses them. */
void workers_install(const struct workers *workers);
/* Surveys and attributes all hosts. Returns false, and does nothing, if workers would not help. */
bool workers_run_analysis(struct analysis *analysis);
/* A worker's side. It must be of the same build as the leader, and see the same files. */
void worker_serve(const byte_vec *request, byte_vec *reply);
