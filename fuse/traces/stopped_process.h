/* A stopped process, and one entry of a loop in it. */
#pragma once

#include "static/code.h"

typedef struct {
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
    const LoadedImage *images; /* the executable first */
    int image_count;
    uint64_t ip;
    uint64_t registers[LOCATION_GENERAL_COUNT]; /* by DWARF number */
    uint64_t thread_pointer; /* fs_base; with 0, thread-local variables get no names */
} StoppedProcess;

/* One entry of a loop. Its function may have returned since. */
typedef struct {
    uint64_t header;                       /* the run-time address */
    uint64_t stack_pointer, frame_pointer; /* at the header */
    int line, end_line;                    /* of its statement; 0 where not known */
    int depth;                             /* of its function among the inlined frames */
} LoopFrame;
