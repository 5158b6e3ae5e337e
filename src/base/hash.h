/* The hash function of tables and checksums. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits. It is part of the recording format, as the checksum. */
uint64_t hash_bytes(const void *bytes, size_t size);
