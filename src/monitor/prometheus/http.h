/* An HTTP server for one page, /metrics, on its own thread. No client can block another. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct http_page {
    void (*print)(void *context, FILE *out); /* on the server's thread */
    void *context;
};

bool http_address_is_valid(const char *address, struct error *error);
/* Binds PORT, on loopback, or ADDRESS:PORT; 0 is any free port. Clients wait for http_serve(). */
struct http *http_listen(const char *address, struct error *error);
const char *http_url(const struct http *http);
bool http_serve(struct http *http, struct http_page page, struct error *error);
void http_close(struct http *http);
