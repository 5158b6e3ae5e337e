/* What the fuzz targets share. Each takes an input that is cut into pieces by PIECE_DIVIDER, and so
 * has no lengths that a mutation would have to keep right. */
#pragma once

#include "trace/codec/bytes.h"

#define PIECE_DIVIDER "\n=====\n"

/* libFuzzer calls it, or else replay.c. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the next piece off the input. Returns false at the end. */
bool input_next_piece(struct cursor *input, struct cursor *piece);
/* Takes bytes off a piece's front, and zeros once it has no more. */
void piece_take(struct cursor *piece, void *to, size_t size);

static inline size_t piece_size(const struct cursor *piece)
{
    return (size_t)(piece->end - piece->at);
}

/* Makes an empty folder in TMPDIR the current one, and removes it again. */
void harness_enter(void);
void harness_leave(void);
/* Ends the run as a crash would. */
void harness_expect(bool holds, const char *what, const char *detail);

/* Prints every view and event of the recording, to nowhere. If ergtrace wrote it, it must be
 * undamaged. */
void harness_report(const char *folder, bool ergtrace_wrote_it);
/* How many of those had energy and no damage, which shows that the seeds get that far. */
size_t harness_sound_reports(void);
