#include "trace/code/screen.h"

void screen_clear(Screen *screen)
{
    const int user_address_bits = 47;
    screen->epoch += UINT64_C(1) << (user_address_bits - GRANULE_BITS);
    if (screen->epoch == 0)
        memset(screen, 0, sizeof *screen);
}

static void change_bits(uint8_t *place, uint64_t cleared, uint64_t set)
{
    uint64_t bits;
    memcpy(&bits, place, sizeof bits);
    bits = (bits & ~cleared) | set;
    memcpy(place, &bits, sizeof bits);
}

static inline void change(Screen *screen, ByteRange range, Plane plane, bool admits)
{
    for (uint64_t at = range.address, end = at + range.size, stop; at < end; at = stop) {
        stop = MIN(end, (at | 63) + 1);
        uint64_t number = at >> GRANULE_BITS, *tag = &screen->tags[number % SCREEN_GRANULES];
        uint8_t *bits = screen->bits + number % SCREEN_GRANULES * GRANULE_STRIDE;
        if (*tag != number + screen->epoch) {
            if (!admits)
                continue;
            *tag = number + screen->epoch;
            memset(bits + PLANE_READ, 0, GRANULE_BYTES / 8);
            memset(bits + PLANE_WRITE, 0, GRANULE_BYTES / 8);
        }
        uint64_t bytes = UINT64_MAX >> (64 - (stop - at)) << at % 64;
        bits += at % GRANULE_BYTES / 64 * sizeof bytes;
        /* The first read after a write must reach the shadow, which notes that the value was
         * used. */
        if (plane == PLANE_WRITE)
            change_bits(bits + PLANE_READ, bytes, 0);
        change_bits(bits + plane, bytes, admits ? bytes : 0);
    }
}

void screen_admit(Screen *screen, ByteRange range, Plane plane)
{
    change(screen, range, plane, true);
}

void screen_expel(Screen *screen, ByteRange range)
{
    if (range.size > (uint64_t)SCREEN_GRANULES * GRANULE_BYTES)
        screen_clear(screen);
    else
        change(screen, range, PLANE_WRITE, false);
}

static bool join(Probe *probe, Probe added)
{
    int64_t low = MIN(probe->offset, added.offset);
    uint64_t own = probe->offset - low, other = added.offset - low;
    if (probe->word != added.word || probe->plane != added.plane ||
        own + g_bit_storage(probe->bytes) > PROBE_BYTES ||
        other + g_bit_storage(added.bytes) > PROBE_BYTES)
        return false;
    probe->bytes = probe->bytes << own | added.bytes << other;
    probe->offset = low;
    return true;
}

void probes_add(GArray *probes, const TraceAccess *access, Plane plane)
{
    enum { PIECE_BYTES = 32 };
    for (int start = 0; start < access->size; start += PIECE_BYTES) {
        Probe added = {access->offset + start,
                       (UINT64_C(1) << MIN(access->size - start, PIECE_BYTES)) - 1, access->word,
                       plane};
        guint i = 0;
        while (i < probes->len && !join(&g_array_index(probes, Probe, i), added))
            i++;
        if (i == probes->len)
            g_array_append_val(probes, added);
    }
}
