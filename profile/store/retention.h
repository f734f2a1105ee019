/* Keeps a store of time windows small and quick to read. Recordings in it are left alone. */
#pragma once

#include "profile/store/store.h"

typedef struct {
    double seconds; /* windows that ended longer ago than this are dropped */
    uint64_t bytes; /* past this size the oldest go, whatever their age */
} Retention;

/* Joins older windows into longer ones, then drops what `retention` does not keep. `now` is a Unix
 * time. */
bool retention_apply(Store *store, const Retention *retention, double now, GError **error);
/* The bytes that a store's contents take. */
uint64_t retention_used_bytes(Store *store);
