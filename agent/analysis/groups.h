/* Sorts processes into groups by executable and cgroup, and takes each group's time windows. */
#pragma once

#include "fuse/recording/recorder.h"

typedef struct Groups Groups;

/* It lives as long as the analysis process. */
Groups *groups_new(void);

/* The number of the group, which is added where it is new. Either name may be NULL. */
int groups_number(Groups *groups, const char *executable, const char *cgroup);
/* Returns the Profile of each group that had samples since the last call, and frees the groups
 * that have had none since `idle_ns`. The caller unrefs the array. */
GPtrArray *groups_take(Groups *groups, Recorder *recorder, uint64_t idle_ns);
