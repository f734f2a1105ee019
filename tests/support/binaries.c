/* Finds functions and source positions in compiled test programs. */
#include "tests/support/binaries.h"

Binary *open_binary(const char *path)
{
    g_autoptr(GError) error = NULL;
    Binary *binary = binary_open(path, &error);
    ck_assert_msg(binary, "%s", error ? error->message : "");
    return keep(binary, (GDestroyNotify)binary_close);
}

const Symbol *function_named(Binary *binary, const char *name)
{
    size_t count;
    const Symbol *functions = binary_functions(binary, &count);
    for (size_t index = 0; index < count; index++)
        if (functions[index].name && g_str_has_prefix(functions[index].name, name) &&
            !g_str_has_suffix(functions[index].name, ".cold"))
            return &functions[index];
    ck_abort_msg("no function %s", name);
}

const char *frames_text(Binary *binary, uint64_t address)
{
    size_t count;
    const SourceFrame *frames = debug_frames(binary, address, &count);
    GString *text = g_string_new(NULL);
    for (size_t index = 0; index < count; index++) {
        g_autofree char *file = g_path_get_basename(frames[index].file ? frames[index].file : "?");
        g_string_append_printf(text, "%s%s %s:%d", index ? " > " : "", frames[index].function, file,
                               frames[index].line);
    }
    return keep(g_string_free(text, FALSE), g_free);
}

uint64_t address_with_frames(Binary *binary, const char *function, const char *frames)
{
    const Symbol *symbol = function_named(binary, function);
    g_autoptr(GString) seen = g_string_new(NULL);
    for (uint64_t address = symbol->address; address < symbol->address + symbol->size; address++) {
        const char *text = frames_text(binary, address);
        if (g_str_equal(text, frames))
            return address;
        if (!strstr(seen->str, text))
            g_string_append_printf(seen, "%s\n", text);
    }
    ck_abort_msg("no \"%s\" among:\n%.2000s", frames, seen->str);
}
