/* A filter in front of the shadow memory: a bit map of the bytes that the present iteration can
 * read, or write, again without changing the shadow. A long iteration mostly touches what it has
 * touched before, and one test of the bits then clears a whole group of a block's accesses. */
#pragma once

#include "trace/translator/block.h"

#include <string.h>

enum {
    GRANULE_BITS = 12,
    GRANULE_BYTES = 1 << GRANULE_BITS,
    /* Its bits, and then some that stay 0, so that a probe which runs past its end fails. */
    GRANULE_STRIDE = GRANULE_BYTES / 8 + 8,
    SCREEN_GRANULES = 1024,
    PLANE_BYTES = SCREEN_GRANULES * GRANULE_STRIDE,
    PROBE_BYTES = 56, /* what one load of bits holds at any shift */
};

/* Each is the offset of its bits. */
typedef enum { PLANE_READ = 0, PLANE_WRITE = PLANE_BYTES } Plane;

typedef struct {
    uint64_t epoch;
    uint64_t tags[SCREEN_GRANULES]; /* the number of the granule that each holds, plus the epoch */
    uint8_t bits[2 * PLANE_BYTES];
} Screen;

/* Accesses of one kind that lie close together, from `record[word] + offset`. */
typedef struct {
    int64_t offset;
    uint64_t bytes; /* a bit for each */
    uint32_t word;
    Plane plane;
} Probe;

void screen_clear(Screen *screen);
void screen_admit(Screen *screen, ByteRange range, Plane plane);
void screen_expel(Screen *screen, ByteRange range);

/* Adds an access to an array of Probe, as a part of one that is there if it can. */
void probes_add(GArray *probes, const TraceAccess *access, Plane plane);

/* `bytes` has a bit for each of up to PROBE_BYTES from `address` on. */
static inline bool screen_holds(const Screen *screen, uint64_t address, uint64_t bytes, Plane plane)
{
    uint64_t number = address >> GRANULE_BITS, place = number % SCREEN_GRANULES, bits;
    if (screen->tags[place] != number + screen->epoch)
        return false;
    memcpy(&bits, &screen->bits[plane + place * GRANULE_STRIDE + address % GRANULE_BYTES / 8],
           sizeof bits);
    return !(bytes & ~(bits >> address % 8));
}
