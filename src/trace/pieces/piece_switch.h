/* Moves a recorder on to its next piece, so that a kill at any moment loses nothing: the new piece
 * appears whole, then the old one is closed, and only then is the oldest deleted. */
#pragma once

#include "trace/codec/bytes.h"

struct piece_switch {
    uint32_t number, retired; /* of the new piece, and of the one to delete or 0 */
    byte_vec opening;         /* the new piece's first bytes */
    byte_vec closing;         /* the old one's last */
};

/* Replaces the descriptor and the path, and returns 0. Or leaves them, and returns an errno. */
int piece_switch_run(const struct piece_switch *change, int *fd, char **path);
void piece_switch_free(struct piece_switch *change);
