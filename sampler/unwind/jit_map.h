/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. Counted by reference. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct JitMap JitMap;

/* Notes where a process's map will be, while it is there to ask. */
JitMap *jit_map_new(pid_t pid, bool is_live);
JitMap *jit_map_ref(JitMap *map);
void jit_map_unref(JitMap *map);

/* Reads the file again if it has changed. Some run times write it only as they exit. */
void jit_map_refresh(JitMap *map);
/* NULL where there is no name. The result lives until the next refresh. */
const char *jit_map_name(const JitMap *map, uint64_t address);
