/* Tells from a sample's code and registers whether its thread was spinning, or using a cache line
 * that another thread writes. */
#pragma once

#include "fuse/evidence/observation.h"

typedef struct {
    bool is_spinning;
    bool is_sharing;
} Footprint;

typedef struct FootprintReader FootprintReader;

FootprintReader *footprint_reader_new(void);
void footprint_reader_free(FootprintReader *reader);
/* Samples must come in time order. */
Footprint footprint_read(FootprintReader *reader, const Observation *observation);
