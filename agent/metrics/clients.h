/* The server's open connections. When there are too many, the one that has been quiet longest is
 * closed, so that idle or stalled clients never keep a scraper out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Starts as zeros. Every call may come from any thread. */
typedef struct {
    GMutex lock;
    GQueue quiet; /* of sockets, longest quiet first */
    int waiting;  /* for a profile; those are not closed */
} Clients;

void clients_add(Clients *clients, int socket);
/* Before the socket is closed. */
void clients_remove(Clients *clients, int socket);
void clients_note_request(Clients *clients, int socket);
/* False where too many are waiting already. */
bool clients_begin_wait(Clients *clients, int socket);
void clients_end_wait(Clients *clients, int socket);
