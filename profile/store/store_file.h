/* A profile's file as the file system has it: what a path holds, the logs that SQLite keeps beside
 * it, and how a new file takes its place. */
#pragma once

#include "common/owner.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { STORE_APPLICATION_ID = 0x6b72656d }; /* "krem" */

typedef enum {
    FILE_ABSENT,
    FILE_UNREADABLE,
    FILE_DEVICE,
    FILE_DIRECTORY,
    FILE_SPECIAL, /* a pipe, a socket or a disk */
    FILE_EMPTY,
    FILE_PERF_DATA,
    FILE_FOREIGN,
    FILE_CUT_HEADER, /* the first few bytes of some database */
    FILE_PROFILE,
} FileKind;

typedef struct {
    FileKind kind;
    int failure; /* the errno of an unreadable one */
    int64_t bytes;
    bool uses_log;   /* its newest pages may be in FILE-wal */
    bool is_growing; /* it was made to grow in place */
} FileSurvey;

/* Never for a file that this process has a connection to, whose locks it would release. */
FileSurvey store_file_survey(const char *path);
/* The file that a path leads to, past any links. The caller frees it. */
char *store_file_resolve(const char *path);

/* An owner with no right that is lacking to any user who could have written the file or its log, or
 * put another in its place. `target` has no links in it. */
Owner store_file_author(const char *target);

/* Whether a FILE-wal lies beside a profile that keeps none, and so is that of an earlier file. */
bool store_file_has_stray_log(const char *path, const FileSurvey *survey);
/* Moves an earlier file's logs out of the way, since SQLite would replay them into the new one. */
bool store_file_disown_logs(const char *path);

/* Tells a live store's files from any that take their names later. */
typedef struct {
    uint64_t device, inodes[3];
} FileIdentities;
FileIdentities store_file_identities(const char *path);

/* Writes a hidden file beside `target` and returns its path, which the caller frees. NULL, with
 * errno set, on failure. */
char *store_file_draft(const char *target, const void *bytes, size_t size);
/* Gives a draft the first free name of TARGET.1, TARGET.2 and so on. Returns as the above. */
char *store_file_keep_beside(const char *draft, const char *target);
