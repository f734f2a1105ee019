/* What the files of binary/ share. Each lazy part has its own GOnce, so none waits for another. */
#pragma once

#include "binary/address_array.h"
#include "binary/elf_image.h"
#include "binary/types.h"

#include <sys/stat.h>

typedef struct DebugInfo DebugInfo;

struct Binary {
    ElfImage *image;
    int descriptor; /* -1 for an image from memory */
    struct stat status_when_opened;
    int root;          /* the directory that its process calls "/", or -1 for our own */
    FileOpener opener; /* if set, stands in for the file system */
    Owner runner;
    GOnce digest;
    GOnce local_debug_file;
    GOnce symbols;
    GOnce linkage;
    GOnce frames;
    GOnce debug;
    void (*free_debug)(DebugInfo *debug); /* set with `debug` */
};

typedef struct SymbolTable SymbolTable;
typedef struct Linkage Linkage;
typedef struct FrameCache FrameCache;

void symbol_table_free(SymbolTable *table);
void linkage_free(Linkage *linkage);
void frame_cache_free(FrameCache *cache);

/* A demangled name without its template arguments and parameter lists. The caller frees it. */
char *symbol_abbreviate(const char *name);
/* Appends a Symbol for each PLT stub, with its name stored in `names`. */
void linkage_append_stubs(Binary *binary, GArray *symbols, GStringChunk *names);
/* Appends a nameless Symbol for each unwind entry. */
void cfi_append_function_bounds(Binary *binary, GArray *symbols);
