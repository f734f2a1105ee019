/* Cuts the memory that a fork leaves shared, and fences off what a fork leaves out.
 *
 * A shared mapping becomes a private one with the same bytes or, if too large, read-only.
 * MADV_DONTFORK, MADV_WIPEONFORK and device memory become inaccessible, so that the copy ends where
 * it would have read zeros, and no later mapping fills the hole. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum { MOST_BYTES_COPIED = 64 << 20, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

typedef struct {
    ByteRange range;
    uint64_t rights;
    bool is_shared;
} MapsLine;

/* Reads "START-END rwxp ...". */
static bool parse_mapping(const char *line, MapsLine *mapping)
{
    char *at;
    uint64_t start = g_ascii_strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    uint64_t end = g_ascii_strtoull(at + 1, &at, 16);
    *mapping = (MapsLine){{start, end - start},
                          (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                              (at[3] == 'x' ? PROT_EXEC : 0),
                          at[4] == 's'};
    return true;
}

static bool fence_off(Snapshot *copy, ByteRange range, uint64_t placement)
{
    if (COPY_CALL(copy, SYS_mmap, range.address, range.size, PROT_NONE, PRIVATE | placement) < 0)
        return false;
    g_array_append_val(copy->missing, range);
    return true;
}

static bool make_private(Snapshot *copy, const MapsLine *mapping, uint64_t *allowance)
{
    ByteRange range = mapping->range;
    if (range.size > *allowance || !(mapping->rights & PROT_READ)) {
        g_array_append_val(copy->still_shared, range);
        return COPY_CALL(copy, SYS_mprotect, range.address, range.size,
                         mapping->rights & ~(uint64_t)PROT_WRITE) == 0;
    }
    *allowance -= range.size;
    g_autofree void *bytes = g_malloc(range.size);
    size_t size = snapshot_read(copy, range.address, bytes, range.size);
    return COPY_CALL(copy, SYS_mmap, range.address, range.size, PROT_READ | PROT_WRITE,
                     PRIVATE | MAP_FIXED) > 0 &&
           copy_write(copy, range.address, bytes, size) &&
           COPY_CALL(copy, SYS_mprotect, range.address, range.size, mapping->rights) == 0;
}

/* `flags` are smaps' two-letter names. The vDSO expects to lose its droppable (dp) state. */
static bool isolate(Snapshot *copy, const MapsLine *mapping, const char *flags, uint64_t *allowance)
{
    bool is_device = strstr(flags, " io") || strstr(flags, " pf") || strstr(flags, " mm");
    if (mapping->is_shared ? is_device : strstr(flags, " wf") && !strstr(flags, " dp"))
        return fence_off(copy, mapping->range, MAP_FIXED);
    return !mapping->is_shared || make_private(copy, mapping, allowance);
}

bool mappings_isolate(Snapshot *copy, const char *program_maps)
{
    g_autofree char *smaps = proc_read("/proc/%d/smaps", copy->pid);
    g_autoptr(GArray) present = g_array_new(false, false, sizeof(ByteRange));
    uint64_t allowance = MOST_BYTES_COPIED;
    MapsLine mapping = {0};
    char *rest;
    for (char *line = strtok_r(smaps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (parse_mapping(line, &mapping))
            g_array_append_val(present, mapping.range);
        else if (g_str_has_prefix(line, "VmFlags:") && !isolate(copy, &mapping, line, &allowance))
            return false;
    }
    g_auto(GStrv) lines = g_strsplit(program_maps ? program_maps : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        if (parse_mapping(*line, &mapping) &&
            !ranges_overlap(present, mapping.range.address, mapping.range.size))
            fence_off(copy, mapping.range, MAP_FIXED_NOREPLACE);
    }
    return present->len > 0;
}
