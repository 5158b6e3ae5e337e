#pragma once

#include "trace/folder.h"

#define ENV_HOST "ERGTRACE_HOST" /* for containers, whose names need not be their host's */

/* This host, and the job that this recorder is part of: by a launcher's variables, or else by the
 * options of the torchrun that it is to run. */
struct job_identity job_identify(char *const *command, bool alone);
