/* Turns a breakpoint's hit into an Observation, and finds the loop in it. */
#pragma once

#include "fuse/loop_case.h"
#include "sampler/breakpoint.h"

enum { HIT_FRAME_LIMIT = 128 };

/* Where a loop was last seen running. */
typedef struct {
    LoopCase *loop_case;
    Observation *sample; /* a copy */
    int frame;
    int entry_rounds, counted_entries; /* experiments at its entry, and what the last counted */
} Sighting;

typedef enum {
    HIT_IN_LOOP,
    HIT_IN_FUNCTION, /* the loop's own function, in the loop's context */
    HIT_ELSEWHERE,
    HIT_UNPLACED, /* the stack could not be followed far enough to tell */
} HitPlace;

typedef struct {
    Observation observation; /* it stands for no time */
    ObservedFrame frames[HIT_FRAME_LIMIT];
    HitPlace place;
    int frame; /* of the loop's function */
} PlacedHit;

void sighting_update(Sighting *sighting, const Observation *observation, int frame);
/* A request on the loop's thread, with enough stack to find the loop from its callees. */
BreakpointRequest sighting_request(const Sighting *sighting, BreakpointKind kind, uint64_t address,
                                   int hit_limit);
/* The run-time address of an instruction that runs once between any two instances of the loop and
 * never in one, as shortly before it as can be; 0 where there is none. */
uint64_t sighting_entry_address(const Sighting *sighting);
/* The same for the instruction that starts each iteration. */
uint64_t sighting_header_address(const Sighting *sighting);

/* After a data hit, the innermost frame's address lies in the instruction that has just run. */
void hit_place(PlacedHit *placed, const BreakpointHit *hit, bool is_data, const Sighting *sighting);
