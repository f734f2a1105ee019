/* Runs the program again, and checks every iteration of every entry of some of its loops. */
#pragma once

#include "fuse/verify/goal.h"

#include <sys/types.h>

typedef struct {
    void *context;
    /* Waits a moment, or until SIGCHLD. It reaps the child, and is false from then on. */
    bool (*attend)(void *context, uint64_t checked_entries);
    void (*suspended)(void *context, int signal);
} VerifyHost;

typedef struct Verifier Verifier;

Verifier *verifier_new(const Profile *profile, const VerifyGoal *goals, guint count);
void verifier_free(Verifier *verifier);

/* For a child of ours that has yet to exec. */
bool verifier_seize(pid_t child, GError **error);
/* Returns once that child has ended. Fails if it ran another build, or none of the goals' code. */
bool verifier_run(Verifier *verifier, pid_t child, const VerifyHost *host, GError **error);
/* Fails where a file is another build of one that the profile has. */
bool verifier_check_build(const Profile *profile, const char *path, GError **error);
/* Marks the run as cut short, so that it verifies nothing. */
void verifier_interrupt(Verifier *verifier, const char *reason);

VerifyOutcome verifier_outcome(const Verifier *verifier, guint goal);
/* A FindingReviser for the store. */
bool verifier_revise(void *verifier, const Site *site, const Site *parent, Finding *finding);
