/* The names by which run-time libraries are known. */
#include "fuse/source/runtime_library.h"

#include "sampler/sync/sync_library.h"

#include <glib.h>
#include <string.h>

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool holds_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

RuntimeKind runtime_library_kind(const char *path)
{
    static const char *const openmp[] = {"libgomp.", "libgomp-", "libomp.", "libiomp", NULL};
    static const char *const system[] = {
        "libc.so", "libc-2.",     "libm.so",      "libm-2.",         "libmvec.",   "ld-linux",
        "ld-2.",   "ld-musl",     "libpthread",   "libgcc_s.",       "libstdc++.", "libc++",
        "[vdso]",  "libquadmath", "libgfortran.", SYNC_LIBRARY_NAME, NULL};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (starts_with_any(name, openmp))
        return RUNTIME_OPENMP;
    return starts_with_any(name, system) ? RUNTIME_SYSTEM : RUNTIME_NONE;
}

bool runtime_is_loader(const char *path)
{
    return holds_any(path, (const char *const[]){"/ld-linux", "/ld-2.", NULL});
}

bool runtime_is_library_source(const char *file)
{
    static const char *const prefixes[] = {"/usr/include/", "/usr/lib/", "/rustc/", "/rust/deps/",
                                           NULL};
    static const char *const parts[] = {"/include/c++/", "/lib/gcc/", "/lib/clang/",
                                        "/rustlib/src/", NULL};
    return file && (starts_with_any(file, prefixes) || holds_any(file, parts));
}

bool runtime_is_start_up(const char *symbol)
{
    static const char *const names[] = {"_start",
                                        "__libc_start_main",
                                        "__libc_start_main_impl",
                                        "__libc_start_call_main",
                                        "clone",
                                        "__clone",
                                        "clone3",
                                        "__clone3",
                                        "start_thread",
                                        NULL};
    return symbol && (g_strv_contains(names, symbol) || strstr(symbol, "3std2rt10lang_start") ||
                      strstr(symbol, "3std2rt19lang_start_internal"));
}

bool runtime_starts_parallel_work(const char *symbol)
{
    static const char *const parts[] = {"._omp_fn.", ".omp_outlined", "__kmp_invoke_microtask",
                                        "GOMP_parallel", NULL};
    return symbol && holds_any(symbol, parts);
}
