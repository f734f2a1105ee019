/* One ELF image: its bytes, sections and symbols. Addresses are ELF addresses unless named
 * otherwise. Everything is read on first use, and every call here may come from any thread.
 * Returned pointers live as long as the Binary. */
#pragma once

#include "binary/error.h"
#include "binary/types.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

Binary *binary_open(const char *path, GError **error);
/* Reads a file that is already open, whatever has since become of `path`. The caller keeps the
 * descriptor and may close it. Debug files are looked for first under `root`, the root directory
 * of its process (such as /proc/PID/root), which may vanish afterwards; NULL means our own. */
Binary *binary_open_descriptor(int descriptor, const char *root, const char *path, GError **error);

/* Gets the binary, and later its debug files, from `opener` alone. */
Binary *binary_open_through(FileOpener opener, const char *path, GError **error);

/* Copies an image that has no file, such as the vDSO. */
Binary *binary_open_memory(const void *bytes, size_t size, const char *name, GError **error);
void binary_close(Binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_close)

/* True once the file has been overwritten in place or truncated: reading stays safe, but what was
 * read since may not be the code that ran. Deleting or replacing the file changes nothing. */
bool binary_was_overwritten(const Binary *binary);

/* Notes a user who runs it. Its owner is the meet of them all, or else its file's owner. */
void binary_add_owner(Binary *binary, Owner owner);
Owner binary_owner(const Binary *binary);
/* owner_read_text() for a file that its debug information names. NULL under a FileOpener. */
char *binary_read_source(const Binary *binary, const char *path, size_t largest,
                         struct stat *status);

const char *binary_path(const Binary *binary);
/* The GNU build id in hex, or a digest of the contents where there is none. */
const char *binary_build_id(Binary *binary);
/* A fixed-address image names its data by plain constants. */
bool binary_is_fixed_address(const Binary *binary);

/* The address of the first byte of an executable mapping. With lld's layout that byte belongs to
 * the segment before, so the one that counts is the executable segment that the mapping overlaps.
 */
bool binary_address_of_code_mapping(const Binary *binary, uint64_t file_offset, uint64_t length,
                                    uint64_t *address);
/* The file's bytes at an address, and how many follow; NULL where the file has none. */
const uint8_t *binary_bytes(const Binary *binary, uint64_t address, size_t *available);
/* The bytes of its thread-local variables, rounded up to their alignment. */
uint64_t binary_thread_local_size(const Binary *binary);
/* True inside any loaded segment, zero-filled data included. */
bool binary_contains(const Binary *binary, uint64_t address);
/* True where the program has the file's own bytes, and cannot change them. */
bool binary_is_constant(const Binary *binary, uint64_t address);
/* True where the program cannot write once it is relocated. */
bool binary_is_read_only(const Binary *binary, uint64_t address);

/* The function, or the cold part of one, that holds an address. */
const Symbol *binary_function_at(Binary *binary, uint64_t address);
/* Every function, in address order. */
const Symbol *binary_functions(Binary *binary, size_t *count);
/* The data object that holds an address. */
const Symbol *binary_object_at(Binary *binary, uint64_t address);
/* Every data object, in address order. */
const Symbol *binary_objects(Binary *binary, size_t *count);
/* Whether an address is in a counter that --coverage or -fprofile-generate added. */
bool binary_is_coverage_counter(Binary *binary, uint64_t address);
/* A function that this image exports; NULL for an ifunc, whose code is chosen at run time. */
const Symbol *binary_export(Binary *binary, const char *name);
bool binary_slot_target(Binary *binary, uint64_t slot_address, SlotTarget *target);

/* A C++, Rust or Fortran symbol as its programmer would call it: without parameters or template
 * arguments, which make names too long for a table. The caller frees it. */
char *symbol_demangle(const char *name);
