/* Finds places, tokens and macros in the program's files. */
#include "frontend/text.h"

#include "fuse/source/runtime_library.h"

#include <string.h>

Text *text_of_file(Texts *texts, CXFile file)
{
    Text *text = g_hash_table_lookup(texts->by_file, file);
    if (text)
        return text;
    g_autofree char *canonical =
        file ? g_canonicalize_filename(intern_and_dispose(clang_getFileName(file)), "/") : NULL;
    const char *held = canonical ? g_hash_table_lookup(texts->held, canonical) : NULL;
    const char *path = g_intern_string(held ? held : canonical);
    text = g_hash_table_lookup(texts->by_path, path);
    if (!text) {
        text = unit_allocate(texts->unit, sizeof *text);
        *text = (Text){path, !path || (!held && runtime_is_library_source(path)),
                       g_array_new(FALSE, FALSE, sizeof(Lexeme)), unit_table(texts->unit),
                       unit_table(texts->unit)};
        g_hash_table_insert(texts->by_path, (gpointer)path, text);
    }
    g_hash_table_insert(texts->by_file, file, text);
    return text;
}

Spot spot_at(Texts *texts, CXSourceLocation location)
{
    CXFile file = NULL;
    unsigned line = 0, column = 0, offset = 0;
    clang_getFileLocation(location, &file, &line, &column, &offset);
    Text *text = text_of_file(texts, file);
    return (Spot){text, offset, {text->path, (int)line, (int)column}};
}

Spot spot_of(Texts *texts, CXCursor cursor)
{
    return spot_at(texts, clang_getCursorLocation(cursor));
}

Spot start_of(Texts *texts, CXCursor cursor)
{
    return spot_at(texts, clang_getRangeStart(clang_getCursorExtent(cursor)));
}

Spot end_of(Texts *texts, CXCursor cursor)
{
    return spot_at(texts, clang_getRangeEnd(clang_getCursorExtent(cursor)));
}

static void note_macro(Texts *texts, CXCursor macro)
{
    Spot start = spot_of(texts, macro);
    if (start.text->is_library)
        return;
    if (macro.kind == CXCursor_MacroDefinition) {
        g_hash_table_insert(texts->definitions, (gpointer)name_of(macro),
                            g_memdup2(&macro, sizeof macro));
        return;
    }
    MacroUse *use = unit_allocate(texts->unit, sizeof *use);
    *use = (MacroUse){.name = name_of(macro),
                      .start = start.offset,
                      .end = end_of(texts, macro).offset,
                      .definition = clang_getCursorReferenced(macro)};
    use->is_library = spot_of(texts, use->definition).text->is_library;
    g_hash_table_insert(start.text->uses, GUINT_TO_POINTER(start.offset), use);
}

Texts texts_new(CXTranslationUnit parsed, Unit *unit, GHashTable *held, const GArray *top)
{
    Texts texts = {parsed,
                   unit,
                   held,
                   unit_table(unit),
                   unit_table(unit),
                   g_hash_table_new_full(NULL, NULL, NULL, g_free),
                   unit_table(unit)};
    for (guint index = 0; index < top->len; index++) {
        CXCursor child = child_at(top, index);
        if (child.kind == CXCursor_MacroDefinition || child.kind == CXCursor_MacroExpansion)
            note_macro(&texts, child);
    }
    return texts;
}

const Lexeme *lexeme_at(Spot spot, int steps)
{
    static const Lexeme NONE = {.text = "", .start = G_MAXUINT, .starts_line = true};
    const Lexeme *lexemes = (const Lexeme *)spot.text->lexemes->data;
    guint count = spot.text->lexemes->len, low = 0;
    for (guint high = count; low < high;) {
        guint middle = low + (high - low) / 2;
        if (lexemes[middle].start < spot.offset)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < count && lexemes[low].is_pragma)
        low++;
    return low + steps < count ? &lexemes[low + steps] : &NONE;
}

static bool breaks_line(const char *bytes, unsigned start, unsigned end)
{
    for (unsigned at = start; at < end; at++) {
        if (bytes[at] == '\n')
            return true;
        if (bytes[at] == '\\')
            at += at + 1 < end && bytes[at + 1] == '\r' ? 2 : 1;
    }
    return false;
}

GArray *lexemes_in(Texts *texts, CXSourceRange range)
{
    GArray *lexemes = g_array_new(FALSE, FALSE, sizeof(Lexeme));
    CXFile file = NULL;
    unsigned count = 0, last_end = 0;
    clang_getFileLocation(clang_getRangeStart(range), &file, NULL, NULL, &last_end);
    const char *bytes = file ? clang_getFileContents(texts->parsed, file, NULL) : NULL;
    CXToken *tokens = NULL;
    clang_tokenize(texts->parsed, range, &tokens, &count);
    bool starts_line = true;
    for (unsigned index = 0; bytes && index < count; index++) {
        CXSourceRange extent = clang_getTokenExtent(texts->parsed, tokens[index]);
        CXTokenKind kind = clang_getTokenKind(tokens[index]);
        Spot start = spot_at(texts, clang_getRangeStart(extent));
        starts_line |= breaks_line(bytes, last_end, start.offset);
        clang_getFileLocation(clang_getRangeEnd(extent), NULL, NULL, NULL, &last_end);
        if (kind == CXToken_Comment)
            continue;
        Lexeme lexeme = {
            .text = intern_and_dispose(clang_getTokenSpelling(texts->parsed, tokens[index])),
            .position = start.position,
            .start = start.offset,
            .end = last_end,
            .is_word = kind == CXToken_Identifier || kind == CXToken_Keyword,
            .starts_line = starts_line,
        };
        g_array_append_val(lexemes, lexeme);
        starts_line = false;
    }
    clang_disposeTokens(texts->parsed, tokens, count);
    return lexemes;
}

static void append_body(Texts *texts, const char *name, GHashTable *seen, GArray *words)
{
    const CXCursor *definition = g_hash_table_lookup(texts->definitions, name);
    if (!definition || !g_hash_table_add(seen, (gpointer)name))
        return;
    g_autoptr(GArray) body = lexemes_in(texts, clang_getCursorExtent(*definition));
    if (body->len)
        g_array_append_vals(words, (const Lexeme *)body->data + 1, body->len - 1);
}

const GArray *macro_words(Texts *texts, const char *name)
{
    GArray *words = g_hash_table_lookup(texts->expansions, name);
    if (words)
        return words;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    words = g_array_new(FALSE, FALSE, sizeof(Lexeme));
    append_body(texts, name, seen, words);
    for (guint index = 0; index < words->len; index++)
        append_body(texts, g_array_index(words, Lexeme, index).text, seen, words);
    g_hash_table_insert(texts->expansions, (gpointer)name, words);
    return words;
}

void gather_words(Texts *texts, Spot start, Spot end, GHashTable *words)
{
    const GArray *all = start.text->lexemes;
    const Lexeme *first = lexeme_at(start, 0);
    for (guint index = *first->text ? (guint)(first - (const Lexeme *)all->data) : all->len;
         index < all->len && g_array_index(all, Lexeme, index).start < end.offset; index++) {
        const Lexeme *lexeme = &g_array_index(all, Lexeme, index);
        if (!lexeme->is_word || !g_hash_table_add(words, (gpointer)lexeme->text) || !lexeme->use)
            continue;
        const GArray *body = macro_words(texts, lexeme->text);
        for (guint at = 0; at < body->len; at++)
            g_hash_table_add(words, (gpointer)g_array_index(body, Lexeme, at).text);
    }
}
