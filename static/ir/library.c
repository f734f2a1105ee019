/* Looks routines up by their symbols, under the many names that one routine goes by. */
#include "static/ir/library.h"
#include "static/ir/library_table.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

enum { LONG_DOUBLE_BYTES = 16 };

typedef struct {
    GHashTable *by_name;
    GPtrArray *patterns; /* routines whose names are patterns */
} Index;

static LibraryRoutine *new_routine(const LibraryRoutine *model, const char *stem,
                                   const char *suffix)
{
    LibraryRoutine *routine = g_memdup2(model, sizeof *model);
    routine->name = g_strconcat(stem, suffix, NULL);
    return routine;
}

static LibraryRoutine *add_routine(Index *index, const LibraryRoutine *model, const char *stem,
                                   const char *suffix)
{
    LibraryRoutine *routine = new_routine(model, stem, suffix);
    g_hash_table_insert(index->by_name, (char *)routine->name, routine);
    return routine;
}

static void add_plain(Index *index, const LibraryRoutine *model, const char *name)
{
    add_routine(index, model, name, "");
}

static void add_pattern(Index *index, const LibraryRoutine *model, const char *name)
{
    g_ptr_array_add(index->patterns, new_routine(model, name, ""));
}

static LibraryRoutine *add_typed(Index *index, const LibraryRoutine *model, const char *stem,
                                 const char *suffix, int real_bytes)
{
    LibraryRoutine *routine = add_routine(index, model, stem, suffix);
    for (int effect = 0; effect < ROUTINE_MAX_EFFECTS; effect++)
        if (routine->effects[effect].bytes == LIBRARY_ONE_REAL)
            routine->effects[effect].bytes = real_bytes;
    return routine;
}

/* Returns the float form. */
static LibraryRoutine *add_each_type(Index *index, const LibraryRoutine *model, const char *stem)
{
    LibraryRoutine *longest = add_typed(index, model, stem, "l", LONG_DOUBLE_BYTES);
    longest->stack_argument_bytes = LONG_DOUBLE_BYTES * model->float_arguments;
    longest->float_arguments = 0;
    add_typed(index, model, stem, "", sizeof(double));
    return add_typed(index, model, stem, "f", sizeof(float));
}

static void add_real(Index *index, const LibraryRoutine *model, const char *stem)
{
    add_each_type(index, model, stem);
}

/* Both halves of a complex float travel in one register. */
static void add_complex(Index *index, const LibraryRoutine *model, const char *stem)
{
    add_each_type(index, model, stem)->float_arguments /= 2;
}

static void add_families(Index *index, const RoutineFamily *family,
                         void (*add)(Index *, const LibraryRoutine *, const char *))
{
    for (; family->names; family++) {
        g_auto(GStrv) names = g_strsplit(family->names, " ", -1);
        for (char **name = names; *name; name++)
            if (**name)
                add(index, &family->routine, *name);
    }
}

static void *build_index(void *unused)
{
    (void)unused;
    Index *index = g_new(Index, 1);
    *index = (Index){g_hash_table_new(g_str_hash, g_str_equal), g_ptr_array_new()};
    add_families(index, library_families, add_plain);
    add_families(index, library_real_families, add_real);
    add_families(index, library_complex_families, add_complex);
    add_families(index, library_pattern_families, add_pattern);
    return index;
}

/* glibc's aliases, checked forms and per-processor forms, such as __libc_malloc, __memcpy_chk and
 * __sin_fma, and the allocator shims that rustc mangles. Cuts `name` short in place. */
static const char *plain_name(char *name)
{
    static const char *const prefixes[] = {"__GI___libc_", "__GI___",   "__GI_",     "__libc_",
                                           "__ieee754_",   "__isoc99_", "__isoc23_", "_IO_new_",
                                           "_IO_",         "__"};
    static const char *const markers[] = {"_chk", "_finite", "_unlocked", "_fma", "_avx",
                                          "_sse", "_ssse3",  "_evex",     "_erms"};
    if (g_str_has_prefix(name, "_RNvC") && strstr(name, "7___rustc"))
        return g_strrstr(name, "__r");
    for (size_t prefix = 0; prefix < G_N_ELEMENTS(prefixes); prefix++) {
        if (!g_str_has_prefix(name, prefixes[prefix]))
            continue;
        name += strlen(prefixes[prefix]);
        for (size_t marker = 0; marker < G_N_ELEMENTS(markers); marker++) {
            char *found = strstr(name, markers[marker]);
            if (found)
                *found = '\0';
        }
        return name;
    }
    if (g_str_has_suffix(name, "_unlocked"))
        *strrchr(name, '_') = '\0';
    return name;
}

/* libmvec's _ZGVdN4vv_pow is pow on vectors. One that takes vectors of pointers is not known. */
static const LibraryRoutine *vector_routine(const Index *index, const char *name)
{
    const char *scalar_name = strchr(name + 1, '_');
    const LibraryRoutine *scalar =
        scalar_name ? g_hash_table_lookup(index->by_name, scalar_name + 1) : NULL;
    bool takes_only_floats = scalar && scalar->float_arguments && !scalar->integer_arguments;
    return takes_only_floats ? scalar : NULL;
}

/* With a recent glibc, clang checks printf and its kin in wrappers with names such as
 * _ZL6printfPKcU17pass_object_size1z. They take an extra argument, which only output can ignore. */
static const LibraryRoutine *wrapped_routine(const Index *index, const char *name)
{
    char *rest;
    size_t length = g_ascii_strtoull(name + strlen("_ZL"), &rest, 10);
    g_autofree char *plain = g_strndup(rest, MIN(length, strlen(rest)));
    const LibraryRoutine *routine = g_hash_table_lookup(index->by_name, plain);
    return routine && routine->kind == ROUTINE_IO ? routine : NULL;
}

const LibraryRoutine *library_routine(const char *symbol)
{
    static GOnce once = G_ONCE_INIT;
    const Index *index = g_once(&once, build_index, NULL);
    g_autofree char *name = g_strndup(symbol, strcspn(symbol, "@"));
    if (fnmatch("_ZGV[b-e]N[0-9]*", name, 0) == 0)
        return vector_routine(index, name);
    if (fnmatch("_ZL[0-9]*printf*pass_*object_size[01]z", name, 0) == 0)
        return wrapped_routine(index, name);
    const LibraryRoutine *routine = g_hash_table_lookup(index->by_name, name);
    g_autofree char *copy = g_strdup(name);
    if (!routine)
        routine = g_hash_table_lookup(index->by_name, plain_name(copy));
    for (unsigned number = 0; !routine && number < index->patterns->len; number++) {
        const LibraryRoutine *pattern = g_ptr_array_index(index->patterns, number);
        if (pattern->name[0] == name[0] && fnmatch(pattern->name, name, 0) == 0)
            routine = pattern;
    }
    return routine;
}
