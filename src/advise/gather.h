/* Gathers the evidence of a recording. */
#pragma once

#include "advise/evidence.h"

/* Returns false if the options' deadline passed. The caller frees the evidence in any case. */
bool evidence_gather(struct evidence *evidence, struct recording *recording,
                     const struct profile *profile, const struct analysis_options *options);
void evidence_free(struct evidence *evidence);
