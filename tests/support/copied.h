/* Runs tests/programs/copied.c, whose scenes wait at a gate, and takes snapshots of it. */
#pragma once

#include "tests/support/harness.h"
#include "trace/snapshot/snapshot.h"

#include <stdio.h>

enum { NOBODY = 65534, EXIT_STATUS = 7 };
/* Whether the program is our child decides how its copy is made. */
typedef enum { CHILD, GRANDCHILD, KINSHIP_COUNT } Kinship;

typedef struct {
    pid_t child, pid, tid;
    FILE *output;
} Copied;

const char *copied_path(void);
/* From /proc/PID/status. */
long status_field(pid_t pid, const char *name);
pid_t read_pid(FILE *output);
/* Runs one of its scenes by name, and does not wait for it. */
void copied_spawn(const char *name, Kinship kinship, int output, pid_t *child);
/* Also waits until it is ready. */
Copied copied_start(const char *name, Kinship kinship);
const char *read_to_end(FILE *output);
/* Returns its output, once it has ended with EXIT_STATUS. */
const char *copied_await(Copied program);
/* Lets it through its gate first. */
const char *copied_release(Copied program);
void copied_discard(Copied program);
/* Tries until the program is not busy. */
Snapshot *copied_take(Copied program);
Snapshot *copied_take_at_gate(Copied program);
void become_ordinary_user(void);
