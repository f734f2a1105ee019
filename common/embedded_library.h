/* Libraries that kremperf carries inside itself, to preload into other programs. */
#pragma once

#include <glib.h>

/* Defines SYMBOL_start and SYMBOL_end around the bytes of a built file. */
#define EMBED_FILE(symbol, file)                                                                 \
    __asm__(".pushsection .rodata\n" #symbol "_start:\n.incbin \"" file "\"\n" #symbol "_end:\n" \
            ".popsection");                                                                      \
    extern const char symbol##_start[] __attribute__((visibility("hidden")));                    \
    extern const char symbol##_end[] __attribute__((visibility("hidden")))

/* Writes one where the dynamic linker can load it, and returns the path, which the caller frees.
 * The file stays, because a daemon may inherit LD_PRELOAD and outlive kremperf. */
char *embedded_library_install(const char *name, const char *start, const char *end,
                               GError **error);
