/* The pass over a recording that gathers what a profile's sums cannot tell: the order of launches,
 * and the gaps between them. */
#pragma once

#include "advise/evidence.h"

/* Returns false if the deadline of the evidence's options passed. */
bool timeline_scan(struct evidence *evidence, struct recording *recording);
