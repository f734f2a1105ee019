/* Reads perf-PID.map files, whose lines are "START SIZE NAME" with the numbers in hex. */
#include "sampler/unwind/jit_map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE_BYTES = 256 << 20, OVERLAP_LIMIT = 16 };

typedef struct {
    uint64_t start, size;
    const char *name;
} JitSymbol;

struct JitMap {
    int directory; /* the process's own /tmp */
    char *file_name;
    uid_t owner;
    off_t read_size;
    char *text;
    GArray *symbols; /* of JitSymbol, by address */
};

/* A process in a container names the file after its innermost id, the last on the NSpid line. */
static pid_t own_pid_of(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = NULL;
    char *line = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nNSpid:") : NULL;
    for (line = line ? line + strlen("\nNSpid:") : NULL; line && *line == '\t';)
        pid = (pid_t)g_ascii_strtoll(line, &line, 10);
    return pid;
}

JitMap *jit_map_new(pid_t pid, bool is_live)
{
    JitMap *map = g_atomic_rc_box_new0(JitMap);
    g_autofree char *process = g_strdup_printf("/proc/%d", pid);
    g_autofree char *directory = g_build_filename(process, "root/tmp", NULL);
    struct stat status;
    map->owner = is_live && stat(process, &status) == 0 ? status.st_uid : geteuid();
    map->directory = is_live ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (map->directory < 0)
        map->directory = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    map->file_name = g_strdup_printf("perf-%d.map", is_live ? own_pid_of(pid) : pid);
    map->symbols = g_array_new(false, false, sizeof(JitSymbol));
    return map;
}

JitMap *jit_map_ref(JitMap *map)
{
    return g_atomic_rc_box_acquire(map);
}

static void jit_map_clear(void *data)
{
    JitMap *map = data;
    if (map->directory >= 0)
        close(map->directory);
    g_free(map->file_name);
    g_free(map->text);
    g_array_unref(map->symbols);
}

void jit_map_unref(JitMap *map)
{
    if (map)
        g_atomic_rc_box_release_full(map, jit_map_clear);
}

static int compare_starts(const void *first, const void *second)
{
    uint64_t left = ((const JitSymbol *)first)->start, right = ((const JitSymbol *)second)->start;
    return (left > right) - (left < right);
}

static void parse_symbols(JitMap *map)
{
    g_array_set_size(map->symbols, 0);
    char *rest = map->text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        JitSymbol symbol;
        symbol.start = g_ascii_strtoull(line, &line, 16);
        symbol.size = g_ascii_strtoull(line, &line, 16);
        symbol.name = g_strstrip(line);
        if (symbol.size > 0 && *symbol.name)
            g_array_append_val(map->symbols, symbol);
    }
    /* The sort is stable, so of two symbols at one address the later comes last and wins. */
    g_array_sort(map->symbols, compare_starts);
}

void jit_map_refresh(JitMap *map)
{
    int fd = openat(map->directory, map->file_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    /* Anyone may write to /tmp, so another user's file is not believed. */
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size != map->read_size &&
        (status.st_uid == map->owner || status.st_uid == geteuid())) {
        size_t size = MIN((size_t)status.st_size, LARGEST_FILE_BYTES);
        map->read_size = status.st_size;
        map->text = g_realloc(map->text, size + 1);
        ssize_t count = read(fd, map->text, size);
        map->text[MAX(count, 0)] = '\0';
        parse_symbols(map);
    }
    close(fd);
}

const char *jit_map_name(const JitMap *map, uint64_t address)
{
    const JitSymbol *symbols = (const JitSymbol *)map->symbols->data;
    guint low = 0, high = map->symbols->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (guint i = low; i > 0 && low - i < OVERLAP_LIMIT; i--) {
        if (address - symbols[i - 1].start < symbols[i - 1].size)
            return symbols[i - 1].name;
    }
    return NULL;
}
