#include "preload/trial/attachment.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static Board *board;

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv(BOARD_VARIABLE);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    void *memory = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    board = memory == MAP_FAILED ? NULL : memory;
    close(file);
}

Board *attached_board(void)
{
    return board;
}

/* A plugin's OpenMP runtime is not in the global scope. */
void *hidden_symbol(const char *name)
{
    static const char *const runtimes[] = {"libomp.so.5", "libgomp.so.1"};
    void *symbol = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !symbol && i < sizeof runtimes / sizeof *runtimes; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        symbol = runtime ? dlsym(runtime, name) : NULL;
    }
    return symbol;
}

uint64_t true_nanoseconds(void)
{
    struct timespec now;
    NEXT(clock_gettime)(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
