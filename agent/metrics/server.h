/* The agent's HTTP server: /metrics and /debug/pprof/profile. */
#pragma once

#include <gio/gio.h>

typedef struct Server Server;

/* Both are called on the server's threads. */
typedef struct {
    GBytes *(*metrics)(void *context);
    /* May block for `seconds`. NULL if the agent is stopping, or the peer has left `socket`. */
    GBytes *(*profile)(void *context, double seconds, int socket);
    void *context;
} ServerPages;

/* Reads PORT, :PORT, ADDRESS:PORT or [ADDRESS]:PORT. Without an address it is loopback. */
GSocketAddress *server_parse_address(const char *text, GError **error);
Server *server_start(GSocketAddress *address, const ServerPages *pages, GError **error);
/* Waits for the requests that are under way. */
void server_stop(Server *server);
/* Such as "http://127.0.0.1:9464", with the port that was chosen where it was given as 0. */
const char *server_url(const Server *server);
