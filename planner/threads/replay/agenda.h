/* A queue of threads, the one that is due soonest first. */
#pragma once

#include <glib.h>

typedef struct {
    double due;
    int thread;
    unsigned stamp; /* lets its owner tell that the entry no longer applies */
} Appointment;

/* An agenda is an array of Appointment, kept as a binary heap. GSequence would allocate for each
 * entry, which makes a replay several times slower. */
void agenda_add(GArray *agenda, Appointment appointment);
Appointment agenda_take(GArray *agenda);
/* INFINITY if it is empty. */
double agenda_next_due(const GArray *agenda);
