/* How an irregular access is written in a record. Its address is in its own word, and the words
 * that this file lists come straight after it. */
#pragma once

/* The meanings of TraceAccess.shape's bytes. */
enum {
    SHAPE_KIND,
    SHAPE_LANES,    /* of the mask */
    SHAPE_ELEMENTS, /* in memory: fewer than the lanes in a broadcast */
    SHAPE_SCALE = SHAPE_ELEMENTS,
};

typedef enum {
    SHAPE_MASKED,     /* the mask */
    SHAPE_COMPRESSED, /* the mask */
    SHAPE_INDEXED_32, /* the mask, then the vector of indices; `size` is one element's */
    SHAPE_INDEXED_64,
    SHAPE_REPEATED,        /* the address afterwards; `size` is one element's */
    SHAPE_BIT_STRING,      /* the bit's number */
    SHAPE_SAVED_STATE,     /* the components asked for, then XCOMP_BV, which gives the layout */
    SHAPE_COMPACTED_STATE, /* the components asked for */
} AccessShape;
