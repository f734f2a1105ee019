/* Reads a file line by line, for its pragmas and for the text that other macros would compile. */
#include "frontend/directives.h"

#include "planner/source/token.h"

#include <string.h>

static const char CERTAIN_MACROS[] = "defined true false __cplusplus __linux__ __x86_64__ _WIN32 "
                                     "_WIN64 _MSC_VER __APPLE__";
static const char STORES[] = "= += -= *= /= %= &= |= ^= <<= >>= ++ --";
static const char WAYS_OUT[] = "break return goto throw longjmp static";

typedef struct {
    bool is_active;
    bool was_taken;
    bool is_guess; /* a compiler option could choose another branch */
} Conditional;

/* Some lexemes in a row. */
typedef struct {
    const Lexeme *at, *end;
} Run;

typedef struct {
    Texts *texts;
    Text *text;
    CXSourceRangeList *skipped;
    GArray *conditionals; /* of Conditional, with one for the whole file */
} Scan;

static Conditional *enclosing(const Scan *scan, guint outwards)
{
    return &g_array_index(scan->conditionals, Conditional, scan->conditionals->len - 1 - outwards);
}

static Run run_of(const GArray *lexemes)
{
    return (Run){(const Lexeme *)lexemes->data, (const Lexeme *)lexemes->data + lexemes->len};
}

static bool run_at(Run run, const char *texts)
{
    return run.at < run.end && word_in(run.at->text, texts);
}

static const Lexeme *run_find(Run run, const char *texts)
{
    while (run.at < run.end && !run_at(run, texts))
        run.at++;
    return run.at < run.end ? run.at : NULL;
}

/* Skips a lexeme, or all that a bracket encloses. */
static void run_skip(Run *run)
{
    int open = 0;
    do
        open += run_at(*run, "( [") - run_at(*run, ") ]");
    while (++run->at < run->end && open > 0);
}

static bool is_skipped(const Scan *scan, unsigned offset)
{
    for (unsigned index = 0; index < scan->skipped->count; index++) {
        CXSourceRange range = scan->skipped->ranges[index];
        if (spot_at(scan->texts, clang_getRangeStart(range)).offset <= offset &&
            offset < spot_at(scan->texts, clang_getRangeEnd(range)).offset)
            return true;
    }
    return false;
}

/* Whether the program's own text defines it, from nothing but its own macros. */
static bool is_certain(const Scan *scan, const Lexeme *word)
{
    const MacroUse *use = g_hash_table_lookup(scan->text->uses, GUINT_TO_POINTER(word->start));
    if (!use || use->is_library)
        return word_in(word->text, CERTAIN_MACROS);
    for (Run body = run_of(macro_words(scan->texts, word->text)); body.at < body.end; body.at++)
        if (body.at->is_word && !g_hash_table_contains(scan->texts->definitions, body.at->text))
            return false;
    return true;
}

static void choose_branch(Scan *scan, Run line)
{
    Conditional *conditional = enclosing(scan, 0);
    conditional->is_active = false;
    if (conditional->was_taken || !enclosing(scan, 1)->is_active)
        return;
    for (const Lexeme *word = line.at + 1; word < line.end; word++)
        conditional->is_guess |= word->is_word && !is_certain(scan, word);
    conditional->was_taken = conditional->is_active = !is_skipped(scan, line.end[-1].end + 1);
    if (conditional->is_active && conditional->is_guess)
        g_array_append_val(scan->texts->unit->guessed_branches, line.at->position);
}

static void add_token(const Scan *scan, const Lexeme *lexeme)
{
    Token token = {.text = lexeme->text,
                   .position = lexeme->position,
                   .kind = lexeme->is_pragma ? TOKEN_PRAGMA : TOKEN_WORD};
    g_array_append_val(scan->texts->unit->tokens, token);
}

static void add_pragma(const Scan *scan, const char *text, const Lexeme *place, unsigned offset)
{
    Lexeme pragma = {g_intern_string(text), place->position,    offset, offset,
                     .is_pragma = true,     .starts_line = true};
    g_array_append_val(scan->text->lexemes, pragma);
    add_token(scan, &pragma);
}

static char *joined(Run run)
{
    GString *text = g_string_new(NULL);
    for (; run.at < run.end; run.at++)
        g_string_append_printf(text, text->len ? " %s" : "%s", run.at->text);
    return g_string_free(text, FALSE);
}

static void obey(Scan *scan, Run line)
{
    GArray *conditionals = scan->conditionals;
    const Conditional outer = *enclosing(scan, 0);
    if (run_at(line, "if ifdef ifndef")) {
        Conditional opened = {.is_guess = !outer.is_active && outer.is_guess};
        g_array_append_val(conditionals, opened);
        choose_branch(scan, line);
    } else if (run_at(line, "elif elifdef elifndef else") && conditionals->len > 1) {
        choose_branch(scan, line);
    } else if (run_at(line, "endif") && conditionals->len > 1) {
        g_array_set_size(conditionals, conditionals->len - 1);
    } else if (run_at(line, "pragma") && (outer.is_active || outer.is_guess)) {
        g_autofree char *text = joined((Run){line.at + 1, line.end});
        add_pragma(scan, text, line.at, line.at->start);
    } else if (run_at(line, "error")) {
        g_hash_table_add(scan->text->refusals, GINT_TO_POINTER(line.at->position.line));
    }
}

/* All the words are listed at `place`, where that is not NULL. */
static void hide(const Scan *scan, Run run, const Lexeme *place)
{
    const Lexeme *changed_until = run.at;
    for (const Lexeme *word = run.at; word < run.end; word++) {
        if (!word->is_word)
            continue;
        Run after = {word + 1, run.end};
        Run body = place ? (Run){0} : run_of(macro_words(scan->texts, word->text));
        if (body.at < body.end)
            hide(scan, body, word);
        if (run_at(after, "(") && run_find(body, STORES)) {
            run_skip(&after);
            changed_until = after.at;
        }
        while (run_at(after, "[ . ->")) {
            after.at += !run_at(after, "[") && after.at + 1 < after.end;
            run_skip(&after);
        }
        bool is_changed = word < changed_until || run_at(after, STORES) ||
                          word_in(word->text, WAYS_OUT) ||
                          (word > run.at && word_in(word[-1].text, "++ -- &"));
        HiddenName hidden = {word->text, (place ? place : word)->position, is_changed};
        g_array_append_val(scan->texts->unit->hidden_names, hidden);
    }
}

/* Where a macro holds or is `_Pragma`, that pragma follows its last lexeme. */
static void add_operator_pragma(const Scan *scan, Run use)
{
    Run body = run_of(macro_words(scan->texts, use.at->text));
    Run holder = run_find(use, "_Pragma") ? use : body;
    const Lexeme *keyword = run_find(holder, "_Pragma");
    if (!keyword)
        return;
    const char *string = keyword + 2 < holder.end ? keyword[2].text : "";
    bool is_openmp = run_find(body, "omp") && !run_find(use, "omp");
    g_autofree char *arguments = joined((Run){MIN(use.at + 2, use.end - 1), use.end - 1});
    g_autofree char *text = *string == '"' && string[1]
                                ? g_strndup(string + 1, strlen(string) - 2)
                                : g_strconcat(is_openmp ? "omp " : "", arguments, NULL);
    add_pragma(scan, *text ? text : use.at->text, use.at, use.end[-1].end);
}

static void keep(const Scan *scan, Run run)
{
    while (run.at < run.end) {
        const MacroUse *use =
            g_hash_table_lookup(scan->text->uses, GUINT_TO_POINTER(run.at->start));
        const Lexeme *first = run.at;
        do {
            Lexeme lexeme = *run.at;
            lexeme.use = use;
            g_array_append_val(scan->text->lexemes, lexeme);
            if (lexeme.is_word)
                add_token(scan, &lexeme);
        } while (++run.at < run.end && use && run.at->start < use->end);
        if (!use)
            continue;
        Run body = run_of(macro_words(scan->texts, use->name));
        for (; body.at < body.end; body.at++)
            if (body.at->is_word)
                add_token(scan, &(Lexeme){.text = body.at->text, .position = first->position});
        add_operator_pragma(scan, (Run){first, run.at});
    }
}

static bool starts_directive(const Lexeme *lexeme)
{
    return lexeme->starts_line && word_in(lexeme->text, "#");
}

void directives_read(Texts *texts, CXFile file)
{
    Text *text = text_of_file(texts, file);
    size_t size = 0;
    if (text->is_library || text->lexemes->len ||
        !clang_getFileContents(texts->parsed, file, &size))
        return;
    g_autoptr(GArray) lexemes =
        lexemes_in(texts, clang_getRange(clang_getLocationForOffset(texts->parsed, file, 0),
                                         clang_getLocationForOffset(texts->parsed, file, size)));
    g_autoptr(GArray) conditionals = g_array_new(FALSE, FALSE, sizeof(Conditional));
    g_array_append_vals(conditionals, &(Conditional){.is_active = true}, 1);
    Scan scan = {texts, text, clang_getSkippedRanges(texts->parsed, file), conditionals};
    Run all = run_of(lexemes);
    for (Run run = {all.at, all.at}; run.at < all.end; run.at = run.end) {
        bool is_directive = starts_directive(run.at);
        for (run.end = run.at + 1; run.end < all.end; run.end++)
            if (is_directive ? run.end->starts_line : starts_directive(run.end))
                break;
        if (is_directive)
            obey(&scan, (Run){run.at + 1, run.end});
        else if (enclosing(&scan, 0)->is_active)
            keep(&scan, run);
        else if (enclosing(&scan, 0)->is_guess)
            hide(&scan, run, NULL);
    }
    clang_disposeSourceRangeList(scan.skipped);
}
