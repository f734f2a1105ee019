/* Where in the source a stretch's time belongs: to the regions that its samples fell in, or to the
 * call or lock that it ends at. */
#pragma once

#include "profile/thread_trace.h"

typedef enum { AT_LOOP, AT_FUNCTION, AT_LOCK, AT_CALL, AT_OUTSIDE } ThreadPlaceKind;

/* Strings are interned or NULL. */
typedef struct {
    ThreadPlaceKind kind;
    const Region *region; /* of a loop or a function */
    const char *function, *file;
    int line;
    const char *lock;
} ThreadPlace;

typedef struct {
    ThreadPlace place;
    double amount;
    double sharing; /* the part of it in samples that share a cache line between threads */
} Charge;

typedef struct Places Places;

Places *places_new(const Profile *profile, const ThreadTrace *trace);
void places_free(Places *places);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Places, places_free)

/* The region that a user would name for a sample's: one with source lines, and not inlined. */
const Region *places_visible_region(const Region *region);
ThreadPlace places_of_region(const Region *region);
ThreadPlace places_of_call(const Places *places, int stretch);
/* Where most of a stretch's work is. */
ThreadPlace places_of_work(const Places *places, int stretch);

/* Both take an amount for each stretch, and return an array of Charge, largest first. */
GArray *places_charge_work(const Places *places, const double *amounts);
GArray *places_charge_calls(const Places *places, const double *amounts);
void places_sort_charges(GArray *charges);
/* The share of a stretch's work that is in one of these regions or below it. */
double places_share_inside(const Places *places, int stretch, const GPtrArray *regions);

const char *place_kind_name(ThreadPlaceKind kind);
/* Such as "loop at blur.c:49 in blur, from main". The caller frees it. */
char *place_describe(const ThreadPlace *place);
