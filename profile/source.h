/* The source text that a profile carries, so that it can be read away from the source tree. */
#pragma once

#include "profile/profile.h"

/* Reads the files of the hot regions, and the files that they include, into a totalled profile.
 * Each is read with the rights of its Build's owner, and is stale if it is newer than that Build.
 * Past a budget, only lines near hot regions stay. */
void source_collect(Profile *profile);
/* Adds one file whole. */
void source_attach(Profile *profile, const char *path, const char *text, size_t length);
/* Completes each partial file from the disk, where it is there and has not changed. */
void source_restore(Profile *profile);

const SourceFile *source_find(const Profile *profile, const char *path);
/* As in SourceFile.digest. The caller frees it. */
char *source_digest(const char *text, size_t length);
/* The length of the byte order mark that starts a text, or 0. */
size_t source_mark_length(const char *text);
/* The lines of a file without their endings, as valid UTF-8. The caller frees them. */
char **source_lines(const SourceFile *source);
