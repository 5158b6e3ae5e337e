/* An annotation is a text that says more about a launch than its kernel's name does. Activities
 * refer to it by number. Its prefix, which is part of the format, gives its kind. */
#pragma once

#define MAX_ANNOTATION_BYTES 760 /* longer texts are truncated */

/* The title of the NVTX range in which XLA added the launch to a graph. */
#define ANNOTATION_XLA_OPERATION "Thunk:#"
/* Then, separated by tabs, the kernel's name and each meta-parameter as NAME=VALUE. */
#define ANNOTATION_TRITON "Triton:"
/* Then a number from 1. The kernel is not the first function of its name in a process that uses
 * Triton. The number counts those with its block size, registers and shared memory. */
#define ANNOTATION_VERSION "Version:"
