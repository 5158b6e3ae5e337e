/* A torchrun on several hosts is started once on each, and only its options tie them together. */
#pragma once

#include "trace/folder.h"

/* Fills in the job if the command is such a torchrun. Its ranks are then the hosts. */
void torchrun_identify(char *const *command, struct job_identity *identity);
