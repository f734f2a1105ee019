/* The source text that a profile carries, so that it can be read away from the source tree. */
#pragma once

#include "profile/profile.h"

/* The paths worth keeping, hottest first, in an array that the caller unrefs. Like
 * source_attach(), it needs the totals and the findings to be in place. */
GPtrArray *source_hot_files(const Profile *profile);
/* Keeps a copy of a file's text, cut down to the hot regions where the file is large. */
void source_attach(Profile *profile, const char *path, const char *text, size_t length,
                   bool is_stale);
const SourceFile *source_find(const Profile *profile, const char *path);
/* As in SourceFile.digest. The caller frees it. */
char *source_digest(const char *text, size_t length);
/* The lines of a file without their endings, as valid UTF-8. The caller frees them. */
char **source_lines(const SourceFile *source);
