/* What more cores, or a faster region, would do for a recorded program. */
#pragma once

#include "planner/threads/lost_cycles.h"

typedef struct {
    int cores;
    double seconds;
} CurvePoint;

typedef struct {
    ThreadPlace place;
    double path_share; /* of the run on unlimited cores */
    /* The wall time, on the cores asked about, if it were twice as fast. NAN for no region. */
    double seconds_if_halved;
} CriticalRegion;

/* The lists are empty, and times NAN, for a recording without edges. */
typedef struct {
    double unlimited_seconds;
    GArray *curve;         /* of CurvePoint, from 1 core to as many as can help */
    GArray *critical_path; /* of CriticalRegion, longest first */
    double balance;        /* the working threads' mean work over the most that any did */
    GPtrArray *notes;      /* sentences on how far to trust all this */
} Prospects;

Prospects *prospects_new(const ThreadRecording *recording, const LostCycles *cycles);
void prospects_free(Prospects *prospects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prospects, prospects_free)

/* The wall time on `cores` if these regions, with all below them, ran `factor` times as fast. */
double prospects_what_if(const ThreadRecording *recording, int cores, const GPtrArray *regions,
                         double factor);
