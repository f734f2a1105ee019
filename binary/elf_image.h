/* The headers, segments and sections of one x86-64 ELF file: a program or a debug file. */
#pragma once

#include "binary/cursor.h"

#include <elf.h>
#include <glib.h>

typedef struct ElfImage ElfImage;

typedef struct {
    const char *name;
    Elf64_Shdr header;
    Cursor stored;  /* its bytes in the file, perhaps compressed */
    GOnce inflated; /* gives GBytes */
} ElfSection;

struct ElfImage {
    char *path;
    GBytes *bytes;
    unsigned type; /* ET_EXEC, ET_DYN, ... */
    Elf64_Phdr *segments;
    size_t segment_count;
    ElfSection *sections;
    size_t section_count;
    char *build_id; /* in hex, or NULL */
};

/* Takes over `bytes`, which must be followed by a NUL. */
ElfImage *elf_image_new(GBytes *bytes, const char *path, GError **error);
ElfImage *elf_image_map(int descriptor, const char *path, GError **error);
ElfImage *elf_image_ref(ElfImage *image);
void elf_image_unref(ElfImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfImage, elf_image_unref)

/* Opens a file for reading under the directory descriptor `root`, or under our own root for -1.
 * Returns -1 with errno set on failure. */
int elf_open_in_root(int root, const char *path);

/* A section that has contents in this file, or NULL. */
ElfSection *elf_image_section(const ElfImage *image, const char *name);
/* The same for a .debug_ section, which old tools rename when they compress it. */
ElfSection *elf_image_dwarf_section(const ElfImage *image, const char *name);
bool elf_image_has_dwarf(const ElfImage *image);
const Elf64_Phdr *elf_image_segment(const ElfImage *image, unsigned type);
/* The bytes from an address to the end of its segment's part of the file. */
Cursor elf_image_bytes_at(const ElfImage *image, uint64_t address);

/* A section's size and bytes once decompressed; empty for NULL, and failed where it is damaged. */
uint64_t elf_section_size(const ElfSection *section);
Cursor elf_section_contents(ElfSection *section);
/* Gives back the memory of what was read from the file and from its large sections. */
void elf_image_forget_pages(const ElfImage *image);

/* A build id in hex. The caller frees it. */
char *binary_build_id_text(const uint8_t *id, size_t size);

/* Entry `index` of a symbol table and its name; false past the end. */
bool symbol_read(const ElfImage *image, const ElfSection *table, size_t index, Elf64_Sym *symbol,
                 const char **name);
/* Chooses between two names for one address; either may be NULL. */
bool symbol_is_plainer_name(const char *name, const char *other);
