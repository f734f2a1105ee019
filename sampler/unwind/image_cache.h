/* Finds the very file behind each mapping, and opens each file once. */
#pragma once

#include "binary/binary.h"
#include "sampler/event.h"

/* Lives as long as its cache, and never changes. */
typedef struct {
    const char *path;       /* interned */
    Binary *binary;         /* NULL where the bytes that ran cannot be had */
    const char *problem;    /* then why, as an interned sentence */
    uint64_t device, inode; /* of its file */
    double modified_time;   /* seconds since the Unix epoch; 0 where not known */
    bool is_shared;         /* other images may have the same Binary */
} Image;

typedef struct ImageCache ImageCache;

/* With `is_live`, the processes are this machine's, and have only just made their mappings. Where
 * `opener` is set it opens every file, and the copies of one build share a Binary. */
ImageCache *image_cache_new(bool is_live, FileOpener opener);
void image_cache_free(ImageCache *cache);

/* The image of an EVENT_MAPPING; NULL for memory that has no file. */
const Image *image_cache_get(ImageCache *cache, const Event *event);
