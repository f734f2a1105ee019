/* The process being recorded: one that we start, or one that already runs. Creating one blocks
 * nearly every signal, so do it before starting any thread. */
#pragma once

#include "sampler/event.h"

#include <glib.h>
#include <poll.h>

enum { SUBJECT_WATCH_COUNT = 2, STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

typedef struct Subject Subject;

/* Forks, and holds the child before its exec. `environment` may be NULL for our own. */
Subject *subject_fork(char **argv, char **environment, GError **error);
Subject *subject_attach(pid_t pid, GError **error);
/* A child that is still held ends without running its program. */
void subject_free(Subject *subject);

pid_t subject_pid(const Subject *subject);
/* Lets a held child exec. On failure, subject_status() is the one that a shell would give. */
bool subject_release(Subject *subject, GError **error);

/* Fills SUBJECT_WATCH_COUNT entries to poll. Call subject_attend() after every poll, and poll
 * with a timeout: a child's stop makes none of them ready. */
void subject_watch(const Subject *subject, struct pollfd *watched);
/* Passes signals and stops between us and the child. Returns false once the process has ended,
 * or when a signal asks us to leave one that we did not start. */
bool subject_attend(Subject *subject);
/* Passes on a signal that a handler caught. */
void subject_signal(Subject *subject, int number);
/* For a child that job control has stopped, which only its tracer hears of. */
void subject_suspend(Subject *subject, int number);
/* Attends to a released child until it ends. Like subject_signal(), it is safe in a signal handler.
 */
void subject_await(Subject *subject);

bool subject_has_ended(const Subject *subject);
bool subject_was_interrupted(const Subject *subject);
bool subject_was_killed(const Subject *subject);
/* A child's exit status, or 128 plus its signal; 0 for a process that we did not start. */
int subject_status(const Subject *subject);
/* The processor time that it has used since we met it. */
UsageEvent subject_usage(const Subject *subject);
