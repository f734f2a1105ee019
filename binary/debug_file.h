/* Finds the files that hold a binary's debug information. Each is checked to belong to this build.
 */
#pragma once

#include "binary/internal.h"

/* The separate debug file on disk, by build id or debuglink, or NULL. The Binary owns it. */
ElfImage *debug_file_local(Binary *binary);

/* `name` within `directory`, unless it is absolute or the directory is NULL. */
char *debug_path_join(const char *directory, const char *name);

/* The caller frees the images below, and gets NULL where there is none. */

/* Asks the servers in DEBUGINFOD_URLS, if it is set. */
ElfImage *debug_file_download(const Binary *binary, const char *build_id);
/* The file into which dwz moved what `debug` shares with other programs. */
ElfImage *debug_file_shared(const Binary *binary, const ElfImage *debug);
/* Any ELF file by path, under the binary's root or else ours; the caller checks its identity. */
ElfImage *debug_file_open(const Binary *binary, const char *path);
