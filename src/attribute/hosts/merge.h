/* Merges the results of hosts. Each host after the first is attributed on its own, serialised and
 * merged in order, so the result is bit-identical whichever process did the work. Structs are
 * copied as raw memory, so only the same build can read them. */
#pragma once

#include "attribute/analysis_sums.h"
#include "attribute/hosts/raw_memory.h"

/* Attributes the next surveyed host of `whole`. Returns false if the deadline passed. */
bool attribute_and_merge(struct analysis *whole, struct host_analysis *host);

/* The kernels, regions and accounts of an analysis that has attributed one host. */
void merge_pack_sums(byte_vec *out, const struct analysis *part);
void merge_sums(struct cursor *in, struct analysis *whole, struct host_analysis *host);
/* The same, but regions that took no longer than this count as their parent's further regions. */
void merge_sums_retiring(struct cursor *in, struct analysis *whole, double max_retired_s);

/* A host's sensor statistics, fits and sums by process. */
void merge_pack_host(byte_vec *out, const struct recording *recording,
                     const struct host_analysis *host);
/* `host` has only its metadata so far. */
void merge_host(struct cursor *in, struct recording *recording, struct host_analysis *host);
