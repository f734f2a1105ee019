/* What this machine lets this user do, found by trying it. */
#pragma once

#include <glib.h>

typedef enum {
    CHECKUP_OK,
    CHECKUP_LIMITED, /* something works less well, or not at all */
    CHECKUP_BROKEN,  /* nothing can be recorded */
} CheckupStatus;

typedef struct {
    const char *name;
    CheckupStatus status;
    char *finding;
    const char *remedy; /* NULL where there is no lack, or the finding includes it */
} CheckupItem;

/* Returns an array of CheckupItem that the caller unrefs. */
GArray *checkup_run(void);
/* The tightest processor quota, in cores, of a cgroup and those above it under a cgroup v2 mount;
 * INFINITY where there is none. */
double checkup_processor_quota(const char *mount, const char *cgroup);
