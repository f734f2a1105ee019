/* What the parts of the trial library share. */
#pragma once

#include "preload/trial/board.h"

#include <time.h>

#define EXPORTED __attribute__((visibility("default")))

/* NULL where there is none. */
Board *attached_board(void);
/* The definition that ours hides. */
void *hidden_symbol(const char *name);
/* The same, looked up once for each place that asks. */
#define NEXT(name)                                \
    __extension__({                               \
        static _Atomic(void *) known;             \
        void *found = known;                      \
        if (!found)                               \
            known = found = hidden_symbol(#name); \
        (__typeof__(&(name)))found;               \
    })

uint64_t true_nanoseconds(void);
