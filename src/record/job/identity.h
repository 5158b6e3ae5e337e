/* Works out the host, job and rank of this recorder. */
#pragma once

#include "trace/folder.h"

#define ENV_HOST "ERGTRACE_HOST" /* for containers, whose names need not be their host's */

/* The job comes from a launcher's variables, or else from the options of a torchrun command. */
struct job_identity job_identify(char *const *command, bool standalone);
