/* The per-region series of /metrics, summed from time windows. It belongs to one thread at a time.
 *
 * Their number is bounded. Once the limit is reached, a new region's time goes to its nearest
 * exported ancestor; and if that befalls much of the time, the series start afresh under a new
 * `generation` label. So no counter ever falls, and a difference of two samples is exact. */
#pragma once

#include "profile/profile.h"

typedef struct Exposition Exposition;

Exposition *exposition_new(guint region_limit);
void exposition_free(Exposition *exposition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exposition, exposition_free)

/* Adds a totalled window. */
void exposition_add(Exposition *exposition, const Profile *window);
/* Appends the series in Prometheus's text format. */
void exposition_scrape(Exposition *exposition, GString *text);

/* Appends the lines that introduce a metric. A name that ends in _total is a counter's. */
void exposition_append_header(GString *text, const char *name, const char *help);
/* Appends one sample. `labels` is empty, or as labels_append() writes them. */
void exposition_append_sample(GString *text, const char *name, const char *labels, double value);
