/* Gathers the evidence of a recording. */
#pragma once

#include "advise/evidence.h"

/* Its work is 0 if the options' deadline passes. */
void evidence_gather(struct evidence *evidence, struct recording *recording,
                     const struct profile *profile, const struct analysis_options *options);
void evidence_free(struct evidence *evidence);
