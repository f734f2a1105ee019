/* The source positions of the instructions in and around a machine loop, and the part that each
 * instruction plays. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "static/code.h"

/* The first so many of an instruction's frames, which name one inlined copy of a function. */
typedef struct {
    const SourceFrame *frames;
    int count;
} Position;

/* From the weakest evidence of where the loop's statement is to the strongest. */
typedef enum {
    ROLE_MOVE,
    ROLE_WORK, /* floating point, a call, or a branch within the loop */
    ROLE_ERROR_EXIT,
    ROLE_LATCH, /* a jump to the header, or an exit from within an inner loop */
    ROLE_EXIT,
} Role;

typedef struct {
    Position position;
    Role role;
    bool is_own; /* not in an inner loop */
    bool is_branch;
    bool stores;
} PlacedInstruction;

static inline const SourceFrame *position_frame(Position position)
{
    return &position.frames[position.count - 1];
}

static inline bool position_lies_in(Position position, Position function)
{
    return position.count >= function.count &&
           position.frames[function.count - 1].instance == position_frame(function)->instance;
}

/* An instruction's line in a function; 0 if it lies elsewhere. */
int placed_line(const PlacedInstruction *placed, Position function);

/* Each returns an array of PlacedInstruction that the caller unrefs: for the loop's instructions,
 * for the few blocks that lead to it, and for the few that follow it. */
GArray *placed_instructions_inside(const Cfg *cfg, int loop);
GArray *placed_instructions_before(const Cfg *cfg, int loop);
GArray *placed_instructions_after(const Cfg *cfg, int loop);

/* When an inner loop ends, its outer one goes on. Where jump threading split one loop in two, the
 * inner part's test ends both. */
bool loop_ends_with_parent(const Cfg *cfg, int loop);
