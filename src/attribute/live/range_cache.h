/* The folder fit.cache@HOST in a running recording: the results of ranges of time, and the
 * estimators' histories. Each file is written whole and then renamed, so any number of processes
 * may use the folder at once.
 *
 * The files hold structs as raw memory. So only the build that wrote them reads them, and only for
 * the user who owns the recording. For any other user, the cache is empty and stays so. */
#pragma once

#include "attribute/live/histories.h"

struct cached_range {
    struct span span;
    bool is_settled; /* it had a full fit, and not a quick one */
    uint64_t key;    /* of the build, and of the events in the span */
};

struct range_cache {
    const struct host_info *info;
    int folder_fd; /* or -1 */
    uint64_t host_key;
    VEC(struct cached_range) ranges; /* by start */
};

/* Lists the ranges that lie in the host's time, and deletes those that later events outdated. */
struct range_cache range_cache_open(const struct host_info *info);
void range_cache_close(struct range_cache *cache);
/* Deletes all that is cached for a host. */
void range_cache_delete(const char *folder, const char *host);

/* The result is empty if the file is gone or damaged. */
byte_vec range_cache_read(const struct range_cache *cache, struct cached_range range);
/* Returns whether the file was written. */
bool range_cache_add(struct range_cache *cache, struct span span, bool is_settled,
                     const byte_vec *packed);
void range_cache_remove(struct range_cache *cache, size_t index);

/* Adds the stored histories, and returns the time up to which they reach, or 0 without any. */
int64_t range_cache_read_histories(const struct range_cache *cache, struct histories *histories);
void range_cache_write_histories(const struct range_cache *cache, const struct histories *histories,
                                 int64_t until_ns);
