/* The agent's store: it appends windows, holds them while the disk is full, and applies retention.
 */
#pragma once

#include "profile/store/retention.h"

typedef struct WindowJournal WindowJournal;

typedef struct {
    uint64_t written, dropped; /* windows */
    uint64_t failures;
    uint64_t waiting; /* windows that are held in memory */
    uint64_t bytes;
} JournalCounts;

typedef void JournalNote(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Refuses a file that another agent is writing. `note` hears when the file is moved or deleted. */
WindowJournal *journal_open(const char *path, const Retention *retention, JournalNote *note,
                            GError **error);
void journal_close(WindowJournal *journal);

/* Takes an array of Profile, and writes it after any that are waiting. Those that cannot be written
 * wait, up to a limit. */
bool journal_append(WindowJournal *journal, GPtrArray *windows, GError **error);
JournalCounts journal_counts(const WindowJournal *journal);
