#include "fuse/source/source_place.h"

#include "binary/dwarf/debug_info.h"
#include "fuse/source/runtime_library.h"
#include "static/code.h"

bool source_place_find(Binary *binary, uint64_t address, const LoopStatement *statement,
                       SourcePosition *position)
{
    size_t count = 0, own = statement ? statement->depth + 1U : 0;
    const SourceFrame *frames = runtime_library_kind(binary_path(binary)) == RUNTIME_NONE
                                    ? debug_frames(binary, address, &count)
                                    : NULL;
    while (count > own && runtime_is_library_source(frames[count - 1].file))
        count--;
    if (count > 0)
        *position =
            (SourcePosition){g_intern_string(frames[count - 1].file), frames[count - 1].line,
                             frames[count - 1].column, !statement || count > own};
    return count > 0;
}

const char *source_name_of(const char *symbol)
{
    const LibraryRoutine *routine =
        symbol && g_str_has_prefix(symbol, "__") ? library_routine(symbol) : NULL;
    if (routine && !strchr(routine->name, '*'))
        symbol = routine->name;
    g_autofree char *name = symbol ? symbol_demangle(symbol) : NULL;
    char *suffix = name ? strchr(name, '.') : NULL; /* gcc numbers the statics of functions */
    if (suffix && suffix != name)
        *suffix = '\0';
    return g_intern_string(name);
}

const char *variable_name_of(const char *symbol)
{
    const char *name = source_name_of(symbol), *scope = name ? g_strrstr(name, "::") : NULL;
    return scope ? g_intern_string(scope + 2) : name;
}
