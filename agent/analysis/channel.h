/* Messages of JSON or of bytes over a Unix stream socket. One of JSON may carry a descriptor. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Takes the message. `attachment` is a descriptor, which the caller keeps, or -1. */
bool channel_send(int socket, json_t *message, int attachment);
/* NULL once the peer is gone, past the socket's time limit, or if it sent no message. Where
 * `attachment` is not NULL it gets a descriptor or -1. */
json_t *channel_receive(int socket, int *attachment);

/* The same for bytes, which the sender keeps. */
bool channel_send_bytes(int socket, GBytes *bytes);
GBytes *channel_receive_bytes(int socket);

/* Any bytes as a JSON string, and back. The caller frees the result; NULL gives "". */
json_t *channel_pack_bytes(const char *bytes);
char *channel_unpack_bytes(const json_t *string);
