/* Fills in the scope that XLA leaves out of the titles of some fusions. */
#pragma once

/* Copies a string that is being registered with NVTX. Returns NULL if memory runs out. */
char *xla_strings_register(const char *text);
