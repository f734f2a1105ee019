/* Measures what other processes take of our cores while runs are timed. */
#pragma once

typedef struct {
    double seconds, others_seconds;
} Load;

int load_core_count(void);
/* The idle time so far of the cores that we may use. */
double load_idle_seconds(void);
/* Adds a run, given the idle time from just before it. */
void load_add(Load *load, double idle_before, double seconds, double processor_seconds);
/* The cores that others kept busy, on average. */
double load_others(const Load *load);
