/* One unwound sample, as the loop analysis reads it. */
#pragma once

#include "static/code.h"

#include <sys/types.h>

typedef struct {
    Binary *binary; /* NULL in code that has no image */
    uint64_t bias;  /* run-time address less ELF address */
    /* The ELF address of the instruction about to run or, in a caller, one inside its call. */
    uint64_t address;
    uint64_t registers[LOCATION_GENERAL_COUNT]; /* by DWARF number */
    uint32_t known_registers; /* a bit for each; 0 where values may not be bound */
} ObservedFrame;

typedef struct {
    pid_t pid, tid;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    double seconds;   /* the running time that this sample stands for */
    bool is_live;     /* the process may still be read: false in an import or after an exec */
    bool is_crowded;  /* its program had work for every core */
    const ObservedFrame *frames; /* innermost first */
    int frame_count;
    uint64_t stack_address; /* where the copy of the stack starts */
    const uint8_t *stack;
    size_t stack_size;
    const LoadedImage *images; /* the executable first, then libraries as they were loaded */
    int image_count;
} Observation;
