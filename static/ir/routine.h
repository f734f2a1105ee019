/* What one library routine does to memory and to hidden state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    ROUTINE_PURE,     /* touches only what `effects` lists; errno does not count */
    ROUTINE_ALLOCATE, /* returns fresh memory, which it may fill */
    ROUTINE_RELEASE,
    ROUTINE_STATE, /* keeps hidden state, as rand and strtok do */
    ROUTINE_IO,
    ROUTINE_SYNCHRONISE, /* locks, barriers and the OpenMP run time */
    ROUTINE_NO_RETURN,
} RoutineKind;

enum { ROUTINE_MAX_EFFECTS = 3, ROUTINE_NO_ARGUMENT = -1 };

/* Memory that a routine touches through an argument. Arguments count integer registers from 0.
 * The extent is `bytes`, times the argument `count` where there is one. */
typedef struct {
    bool reads, writes; /* neither: this entry is unused */
    int8_t pointer;
    int8_t count;
    uint16_t bytes; /* 0: up to a terminator, so the extent is not known */
} RoutineEffect;

typedef struct {
    const char *name;
    RoutineKind kind;
    uint8_t integer_arguments, float_arguments; /* the registers that it reads */
    uint8_t stack_argument_bytes;               /* long doubles are passed on the stack */
    bool returns_first_argument;
    bool uses_standard_stream; /* so its calls keep their order, whatever their arguments */
    bool is_formatted; /* its last argument is a printf format, which says what else it reads */
    /* Complete except for ROUTINE_IO and ROUTINE_SYNCHRONISE, which may touch anything. */
    RoutineEffect effects[ROUTINE_MAX_EFFECTS];
} LibraryRoutine;
