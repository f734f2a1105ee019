/* What a generated nest calls. It is compiled apart, so the optimiser knows none of its values. */
#pragma once

#include <stddef.h>

/* Starts a nest: reseeds the data, and frees the previous nest's memory. */
void nest_begin(unsigned seed);
/* True until the nest has had its share of processor time. */
int nest_again(void);
int nest_opaque(int value);

void *nest_allocate(size_t bytes);
void nest_fill_double(double *cells, size_t count);
void nest_fill_float(float *cells, size_t count);
void nest_fill_unsigned(unsigned *cells, size_t count);

/* Random numbers below `range`. */
int *nest_keys(int count, int range);
/* A permutation, except that a share of the entries repeat an earlier one. */
int *nest_targets(int count, double conflict_rate);
/* Entries from `count` up, except that a share of them name an earlier position. */
int *nest_sources(int count, double conflict_rate);
