/* The monitor's CSV: which columns there are, and each row as text. */
#pragma once

#include "monitor/state.h"

typedef VEC(char) text_vec;

/* What --fields can add. */
struct extra_field {
    const char *name;
    channel_set channels;
};

extern const struct extra_field extra_fields[];
extern const size_t extra_field_count;

/* `extras` is the union of the chosen fields' channels. */
struct columns *columns_create(const struct monitor_state *state, channel_set extras);
void columns_append_header(const struct columns *columns, text_vec *text);
/* Appends a row for the latest poll. */
void columns_append_row(struct columns *columns, text_vec *text);
void columns_free(struct columns *columns);
