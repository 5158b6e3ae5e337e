/* The pieces of a rotated file STEM.ergs are named STEM.000001.ergs, STEM.000002.ergs and so on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* These take a file's name or its path. */

/* 0 if it is not that of a piece. */
uint32_t piece_number(const char *name);
size_t piece_stem_length(const char *name);
/* A new string for another piece of the same recorder. */
char *piece_name(const char *name, uint32_t number);
