/* Elects the recorder that prints a job's summary: the last to end, so that none waits for
 * another. */
#pragma once

#include "trace/folder.h"

/* Call it after closing the file. It is true for at most one recorder of a recording. */
bool summary_election_won(const char *folder, const struct job_identity *identity);
