/* Confines the analysis process, which parses files that anyone may have written. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t memory_bytes; /* that it may allocate from now on */
    bool may_probe;        /* it may trace and copy processes, and open files */
} SandboxOptions;

/* Call it while there is one thread. Afterwards the process is not root and has no capabilities;
 * it cannot open a file or a socket, start a program or signal another process; and it ends with
 * its parent. It can still use the descriptors that it holds or is sent. `may_probe` gives
 * back enough to take over any process that it could trace. */
bool sandbox_enter(const SandboxOptions *options, GError **error);
/* The bytes of private memory that a process has in use; 0 if it is gone. */
uint64_t sandbox_private_bytes(pid_t pid);
