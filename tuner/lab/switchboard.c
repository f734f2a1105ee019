#include "tuner/lab/switchboard.h"

#include "common/embedded_library.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRIAL_LIBRARY_NAME "libkremperf-trial"
EMBED_FILE(trial_library, TRIAL_LIBRARY_NAME ".so");

bool switchboard_open(Switchboard *switchboard, const char *path, GError **error)
{
    switchboard->path = g_strdup(path);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *memory = file >= 0 && ftruncate(file, sizeof(Board)) == 0
                       ? mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        g_set_error(error, TUNE_ERROR, TUNE_FAILED,
                    "cannot write %s: %s; set TMPDIR to another place", path, g_strerror(errno));
    } else {
        switchboard->board = memory;
        switchboard->library = embedded_library_install(TRIAL_LIBRARY_NAME, trial_library_start,
                                                        trial_library_end, error);
    }
    close(file);
    return switchboard->library != NULL;
}

void switchboard_close(Switchboard *switchboard)
{
    if (switchboard->board)
        munmap(switchboard->board, sizeof(Board));
    g_free(switchboard->library);
    g_free(switchboard->path);
}

static char **prepend(char **environment, const char *name, const char *value)
{
    g_autofree char *list = g_strjoin(":", value, g_environ_getenv(environment, name), NULL);
    return g_environ_setenv(environment, name, list, TRUE);
}

char **switchboard_connect(const Switchboard *switchboard, char **environment)
{
    /* A program that is linked statically takes each tag for a count. */
    g_autofree char *threads = g_strdup(g_environ_getenv(environment, "OMP_NUM_THREADS"));
    environment = g_environ_setenv(environment, "OMP_THREAD_LIMIT", threads, TRUE);
    environment = prepend(environment, "LD_PRELOAD", switchboard->library);
    environment = prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return g_environ_setenv(environment, BOARD_VARIABLE, switchboard->path, TRUE);
}

char *switchboard_tag(guint slot, const char *extent, bool is_fortran)
{
    if (!extent)
        return g_strdup_printf("num_threads(%u)", board_tag(slot));
    if (is_fortran)
        return g_strdup_printf("num_threads(%u + min(max(int(%s), 0), %d))", board_tag(slot),
                               extent, LARGEST_EXTENT);
    return g_strdup_printf("num_threads(%1$u + (%2$s > %3$d ? %3$d : %2$s > 0 ? (int)(%2$s) : 0))",
                           board_tag(slot), extent, LARGEST_EXTENT);
}

void switchboard_set(Switchboard *switchboard, guint slot, Setting setting)
{
    /* OpenMP's own numbers. */
    static const int kinds[] = {
        [SCHEDULE_STATIC] = 1, [SCHEDULE_DYNAMIC] = 2, [SCHEDULE_GUIDED] = 3};
    BoardSlot *target = memset(&switchboard->board->slots[slot], 0, sizeof *target);
    bool is_one_block = setting.threads == 0 && setting.schedule.kind != SCHEDULE_AS_PLANNED;
    target->threads = setting.threads;
    target->schedule = kinds[is_one_block ? SCHEDULE_STATIC : setting.schedule.kind];
    target->chunk = is_one_block ? 0 : setting.schedule.chunk;
}

StepTime switchboard_read(const Switchboard *switchboard, guint slot, int runs)
{
    const BoardSlot *source = &switchboard->board->slots[slot];
    StepTime time = {0};
    for (int i = 0; i < EXTENT_CLASSES; i++) {
        time.by_extent[i] = (Spent){(double)source->nanoseconds[i] * 1e-9 / runs,
                                    (double)source->entries[i] / runs};
        time.all.seconds += time.by_extent[i].seconds;
        time.all.entries += time.by_extent[i].entries;
    }
    return time;
}
