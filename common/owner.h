/* The user whose program named a source file. Debug information and #include lines can name any
 * path, so root must not read on a program's behalf what the program could not read itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

enum { USER_NOBODY = 65534 };

typedef struct {
    uint64_t user;
    bool is_known; /* an unknown owner has nobody's rights */
} Owner;

static inline Owner owner_from_user(uid_t user)
{
    return (Owner){user, true};
}

/* Unknown if it has ended. It is nobody where its root directory is not ours, as in a container. */
Owner owner_of_process(pid_t pid);
/* An owner with no right that either lacks. An unknown one yields to the other. */
Owner owner_meet(Owner first, Owner second);

/* The text of a regular file of 1 to `largest` bytes without a NUL, which the caller frees. NULL
 * otherwise, with errno EACCES where the owner may not read it. */
char *owner_read_text(Owner owner, const char *path, size_t largest, struct stat *status);
