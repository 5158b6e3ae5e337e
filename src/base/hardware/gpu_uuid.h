/* Formats a GPU's UUID. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define GPU_UUID_BYTES 16

/* In NVML's notation. `text` needs 41 bytes. */
static inline void format_gpu_uuid(const void *uuid, char *text)
{
    text = stpcpy(text, "GPU");
    for (size_t i = 0; i < GPU_UUID_BYTES; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", ((const unsigned char *)uuid)[i]);
    }
}
