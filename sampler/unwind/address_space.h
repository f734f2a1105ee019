/* The executable memory of one process at one moment. */
#pragma once

#include "sampler/unwind/image_cache.h"

typedef struct {
    uint64_t start, end;
    const Image *image; /* NULL in code that has no file */
    uint64_t bias;      /* run-time address less ELF address */
    uint64_t sequence;  /* higher for one that was made later */
    /* Anonymous memory took the place of `image`. It holds the same code if the program moved its
     * text to huge pages. */
    bool is_unconfirmed;
} Mapping;

typedef struct {
    GArray *mappings; /* of Mapping, in address order */
    uint64_t version; /* rises with each change */
} AddressSpace;

/* A copy of `original`, or an empty space for NULL. */
AddressSpace *address_space_new(const AddressSpace *original);
void address_space_free(AddressSpace *space);

void address_space_map(AddressSpace *space, const MappingEvent *event, const Image *image);
/* NULL where nothing executable is mapped. The result is valid until the next change. */
const Mapping *address_space_find(const AddressSpace *space, uint64_t address);
/* Settles an unconfirmed mapping by the code that thread `tid` has at an address in it; 0 where
 * no thread can be read. */
void address_space_confirm(AddressSpace *space, uint64_t address, pid_t tid);
