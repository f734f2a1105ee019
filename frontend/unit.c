/* Turns a translation unit of clang's into one of ours. clang drops what it cannot make sense of,
 * and without a word what names a faulty declaration. So an error in a routine's body spoils that
 * routine, and any other spoils the unit. */
#include "frontend/unit.h"

#include "frontend/directives.h"
#include "frontend/reader.h"
#include "planner/source/expression.h"
#include "planner/source/token.h"

#include <string.h>

typedef struct {
    Spot spot;
    const char *fault;
    bool is_in_routine;
} Error;

typedef struct {
    Reading *reading;
    Texts *texts;
} Inclusions;

static void read_file(CXFile file, CXSourceLocation *stack G_GNUC_UNUSED,
                      unsigned depth G_GNUC_UNUSED, void *data)
{
    const Inclusions *inclusions = data;
    const char *name = intern_and_dispose(clang_getFileName(file));
    g_autofree char *canonical = g_canonicalize_filename(name, "/");
    if (!g_hash_table_contains(inclusions->texts->held, canonical))
        g_ptr_array_add(inclusions->reading->disk_files, (gpointer)name);
    directives_read(inclusions->texts, file);
}

static bool is_error(CXDiagnostic diagnostic)
{
    return clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error;
}

unsigned unit_count_errors(CXTranslationUnit parsed)
{
    unsigned count = 0;
    for (unsigned index = 0; index < clang_getNumDiagnostics(parsed); index++)
        count += is_error(clang_getDiagnostic(parsed, index));
    return count;
}

/* An error in the library's text counts where the program's own led to it. */
static Spot spot_of_error(Texts *texts, CXDiagnostic diagnostic)
{
    Spot spot = spot_at(texts, clang_getDiagnosticLocation(diagnostic));
    CXDiagnosticSet notes = clang_getChildDiagnostics(diagnostic);
    for (unsigned index = 0; spot.text->is_library && index < clang_getNumDiagnosticsInSet(notes);
         index++) {
        CXDiagnostic note = clang_getDiagnosticInSet(notes, index);
        if (!g_str_has_prefix(intern_and_dispose(clang_getDiagnosticSpelling(note)),
                              "in file included"))
            spot = spot_at(texts, clang_getDiagnosticLocation(note));
    }
    return spot;
}

static const char *describe_error(Spot spot, const char *message)
{
    g_autofree char *file = g_path_get_basename(spot.position.file);
    g_autofree char *fault = g_strdup_printf(
        "clang cannot read %s:%d (%s): if that needs an option of the build's, record again with "
        "its compile_commands.json, or build with -g3; otherwise write the clauses by hand",
        file, spot.position.line, message);
    return g_intern_string(fault);
}

/* A directive that fails leaves the tree whole. A missing header is the likely cause of what does
 * go wrong after it. */
static GArray *read_errors(Texts *texts, Reading *reading)
{
    GArray *errors = g_array_new(FALSE, FALSE, sizeof(Error));
    const char *missing = NULL;
    for (unsigned index = 0; index < clang_getNumDiagnostics(texts->parsed); index++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(texts->parsed, index);
        const char *message = intern_and_dispose(clang_getDiagnosticSpelling(diagnostic));
        Spot spot = spot_of_error(texts, diagnostic);
        if (!is_error(diagnostic) || spot.text->is_library)
            continue;
        Error error = {spot, missing ? missing : describe_error(spot, message), false};
        if (g_str_has_suffix(message, "file not found"))
            missing = error.fault;
        else if (!g_hash_table_contains(spot.text->refusals, GINT_TO_POINTER(spot.position.line)))
            g_array_append_val(errors, error);
    }
    reading->lacks_header = missing != NULL;
    reading->unit->has_errors = unit_count_errors(texts->parsed) > 0;
    return errors;
}

static GHashTable *thread_private_names(Unit *unit)
{
    GHashTable *names = unit_table(unit);
    for (guint index = 0; index < unit->tokens->len; index++) {
        const Token *token = &g_array_index(unit->tokens, Token, index);
        if (token->kind != TOKEN_PRAGMA || !g_str_has_prefix(token->text, "omp threadprivate"))
            continue;
        g_auto(GStrv) words = g_strsplit_set(token->text, " (,)", -1);
        for (char **word = words + 2; *word; word++)
            g_hash_table_add(names, (gpointer)g_intern_string(*word));
    }
    return names;
}

static void note_word(const Expression *expression, void *words)
{
    if (expression->kind == EXPRESSION_NAME || expression->kind == EXPRESSION_MEMBER)
        g_hash_table_add(words, (gpointer)expression->text);
    else if (expression->kind == EXPRESSION_LIST && expression->function)
        g_hash_table_add(words, (gpointer)expression->function->name);
}

static void read_definition(Reader *reader, CXCursor function, Routine *routine, GArray *errors)
{
    reader->context = (Context){.routine = routine};
    routine->body = read_body(reader, function);
    if (!routine->body)
        return;
    routine->end_line = routine->body->end_line;
    g_autoptr(GArray) children = children_of(function);
    CXCursor braces = child_at(children, children->len - 1);
    Spot start = start_of(reader->texts, braces), end = end_of(reader->texts, braces);
    for (guint index = 0; index < errors->len; index++) {
        Error *error = &g_array_index(errors, Error, index);
        if (error->spot.text != start.text || error->spot.offset < start.offset ||
            error->spot.offset > end.offset || clang_isInvalidDeclaration(function))
            continue;
        routine->fault = routine->fault ? routine->fault : error->fault;
        error->is_in_routine = true;
    }
    g_autoptr(GHashTable) words = g_hash_table_new(NULL, NULL);
    gather_words(reader->texts, start_of(reader->texts, function), spot_of(reader->texts, function),
                 words);
    routine->forbids_directives =
        g_hash_table_contains(words, g_intern_static_string("constexpr")) ||
        g_hash_table_contains(words, g_intern_static_string("consteval"));
    routine->words = unit_table(reader->unit);
    gather_words(reader->texts, start, end, routine->words);
    statement_visit(routine->body,
                    &(SyntaxVisitor){.expression = note_word, .context = routine->words});
}

static void read_pending(Reader *reader, GArray *errors)
{
    for (guint index = 0; index < reader->pending->len; index++) {
        Pending pending = g_array_index(reader->pending, Pending, index);
        reader->context = (Context){0};
        if (pending.routine) {
            read_definition(reader, pending.cursor, pending.routine, errors);
        } else if (pending.structure) {
            read_members(reader, pending.cursor, pending.structure);
        } else {
            const Expression *initial = read_expression(reader, pending.cursor);
            bool is_default =
                initial->kind == EXPRESSION_LIST && !initial->first && initial->prototype;
            pending.symbol->initial = is_default ? NULL : initial;
        }
    }
}

/* A class resists copying where a member does, however deep. */
static void spread_resistance(GHashTable *structures)
{
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        GHashTableIter all;
        g_hash_table_iter_init(&all, structures);
        for (gpointer key; g_hash_table_iter_next(&all, &key, NULL);) {
            Structure *structure = key;
            GHashTableIter members;
            g_hash_table_iter_init(&members, structure->members);
            for (gpointer value;
                 !structure->resists_copying && g_hash_table_iter_next(&members, NULL, &value);) {
                const Symbol *member = value;
                structure->resists_copying =
                    member->scope == SCOPE_MEMBER && !type_is_copyable(member->type);
                has_spread |= structure->resists_copying;
            }
        }
    }
}

Reading unit_read(CXTranslationUnit parsed, Dialect dialect, GHashTable *held)
{
    Unit *unit = unit_new(dialect);
    Reading reading = {unit, unit_array(unit), false};
    g_autoptr(GArray) top = children_of(clang_getTranslationUnitCursor(parsed));
    Texts texts = texts_new(parsed, unit, held, top);
    unit->tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    clang_getInclusions(parsed, read_file, &(Inclusions){&reading, &texts});
    g_autoptr(GArray) errors = read_errors(&texts, &reading);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Pending));
    g_autoptr(GHashTable) declared = declarations_new();
    Reader reader = {
        .unit = unit,
        .texts = &texts,
        .declared = declared,
        .types = unit_table(unit),
        .filled = unit_table(unit),
        .thread_private = thread_private_names(unit),
        .pending = pending,
        .error_number = symbol_new(unit, g_intern_static_string("errno"), type_plain(TYPE_INTEGER),
                                   SCOPE_UNKNOWN),
    };
    for (guint index = 0; index < top->len; index++)
        read_declaration(&reader, child_at(top, index));
    read_pending(&reader, errors);
    spread_resistance(reader.filled);
    for (guint index = 0; !unit->fault && index < errors->len; index++)
        if (!g_array_index(errors, Error, index).is_in_routine)
            unit->fault = g_array_index(errors, Error, index).fault;
    return reading;
}
