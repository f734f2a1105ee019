/* The command line's macros are at line 0, outside every file, among the compiler's own. Those are
 * told by their reserved names. */
#include "binary/dwarf/reader/dwarf_macros.h"

#include <string.h>

static bool is_compilers_own(const char *macro)
{
    return g_regex_match_simple("^(?:__|(?:_LP64|_STDC_PREDEF_H|linux|unix)\\b)", macro,
                                G_REGEX_RAW, 0);
}

static void append_macro(Dwarf_Macro_Context context, Dwarf_Unsigned index, bool defines,
                         GString *options)
{
    Dwarf_Unsigned line = 0, unused = 0;
    Dwarf_Half forms = 0;
    const char *macro = NULL;
    Dwarf_Error error = NULL;
    if (dwarf_get_macro_defundef(context, index, &line, &unused, &unused, &forms, &macro, &error) !=
            DW_DLV_OK ||
        line != 0 || is_compilers_own(macro))
        return;
    size_t name = strcspn(macro, " ");
    g_string_append_printf(options, "-%c%.*s%s%s\n", defines ? 'D' : 'U', (int)name, macro,
                           defines ? "=" : "", macro + name + (macro[name] != '\0'));
}

/* `offset` is that of a list which the unit's own imports, or NULL for that one. */
static bool append_list(Die root, const Dwarf_Unsigned *offset, GString *options)
{
    Dwarf_Macro_Context context = NULL;
    Dwarf_Unsigned version = 0, count = 0, unused = 0, imported = 0;
    Dwarf_Error *error = dwarf_file_error(root.file);
    if ((offset ? dwarf_get_macro_context_by_offset(root.handle, *offset, &version, &context,
                                                    &count, &unused, error)
                : dwarf_get_macro_context(root.handle, &version, &context, &unused, &count, &unused,
                                          error)) != DW_DLV_OK)
        return false;
    bool is_whole = true;
    int open_files = 0;
    for (Dwarf_Unsigned index = 0; is_whole && index < count; index++) {
        Dwarf_Half kind = 0, form_count = 0;
        const Dwarf_Small *forms = NULL;
        is_whole = dwarf_get_macro_op(context, index, &unused, &kind, &form_count, &forms,
                                      dwarf_file_error(root.file)) == DW_DLV_OK;
        open_files += (kind == DW_MACRO_start_file) - (kind == DW_MACRO_end_file);
        bool defines =
            kind == DW_MACRO_define || kind == DW_MACRO_define_strp || kind == DW_MACRO_define_strx;
        if (open_files > 0 || kind == 0 || kind == DW_MACRO_end_file)
            continue;
        if (defines || kind == DW_MACRO_undef || kind == DW_MACRO_undef_strp ||
            kind == DW_MACRO_undef_strx)
            append_macro(context, index, defines, options);
        else
            is_whole &= kind == DW_MACRO_import && !offset &&
                        dwarf_get_macro_import(context, index, &imported,
                                               dwarf_file_error(root.file)) == DW_DLV_OK &&
                        append_list(root, &imported, options);
    }
    dwarf_dealloc_macro_context(context);
    return is_whole;
}

char *command_line_macros(Die root)
{
    GString *options = g_string_new(NULL);
    return g_string_free(options, !root.handle || !append_list(root, NULL, options));
}
