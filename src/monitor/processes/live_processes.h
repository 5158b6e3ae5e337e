/* The live view's lines about the GPUs' processes. */
#pragma once

#include "monitor/processes/rows.h"
#include "table/terminal/screen.h"

/* How many lines they take, which is 0 if no process runs or `room` is too small. */
int live_processes_height(const share_rows *rows, int room);
/* Sorts the rows, which are from process_rows(). */
void live_processes_print(struct screen *screen, share_rows *rows, int height);
