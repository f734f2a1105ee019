/* The types that binary.h shares with the files behind it. */
#pragma once

#include "common/owner.h"

#include <stdint.h>

typedef struct Binary Binary;

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *name; /* as in the file; NULL for a function known only from its unwind entry */
} Symbol;

/* What the dynamic linker puts in a GOT slot. */
typedef struct {
    const char *name; /* the imported symbol, without its version; NULL for a relative slot */
    uint64_t address; /* where this image defines it, or 0 */
} SlotTarget;

/* For a process that may not open files itself. `open` returns a descriptor, which is closed once
 * the file is mapped, or -1 with errno set. */
typedef struct {
    int (*open)(const char *path, void *data);
    void *data;
    Owner (*owner_of)(pid_t pid, void *data); /* stands in for owner_of_process(); may be NULL */
} FileOpener;
