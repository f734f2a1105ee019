/* The source files of a program, each parsed when it is first needed. */
#include "planner/source/sources.h"

#include "planner/source/expression.h"
#include "planner/source/fortran/unit.h"
#include "planner/source/frontend.h"
#include "profile/compile_options.h"

#include <string.h>

typedef struct {
    const char *path;
    GBytes *text;
    const char *options;
    bool has_macros;
    Unit *unit;
    bool is_being_parsed;
} SourceText;

struct Sources {
    GPtrArray *files;         /* of SourceText */
    Sources *original;        /* itself, unless it is a variant */
    Option option;            /* of a variant */
    Frontend *frontend;       /* the original's; NULL until first used */
    GHashTable *variants;     /* the text of an option -> Sources */
    const char *missed;       /* see sources_take_fault() */
    Definitions *definitions; /* NULL until first used */
};

static void source_text_free(gpointer data)
{
    SourceText *file = data;
    g_clear_pointer(&file->unit, unit_free);
    g_bytes_unref(file->text);
    g_free(file);
}

Sources *sources_new(void)
{
    Sources *sources = g_new0(Sources, 1);
    sources->original = sources;
    sources->files = g_ptr_array_new_with_free_func(source_text_free);
    sources->variants =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)sources_free);
    return sources;
}

void sources_free(Sources *sources)
{
    g_ptr_array_unref(sources->files);
    g_hash_table_unref(sources->variants);
    g_clear_pointer(&sources->frontend, frontend_free);
    g_clear_pointer(&sources->definitions, definitions_free);
    g_free(sources);
}

void sources_add(Sources *sources, const char *path, const char *text, size_t length)
{
    SourceText *file = g_new0(SourceText, 1);
    *file = (SourceText){.path = g_intern_string(path), .text = g_bytes_new_static(text, length)};
    g_ptr_array_add(sources->files, file);
}

Sources *sources_under(Sources *sources, Option option)
{
    g_autofree char *key = g_strdup_printf("%s=%s", option.name, option.value);
    Sources *variant = g_hash_table_lookup(sources->variants, key);
    if (variant)
        return variant;
    variant = sources_new();
    variant->original = sources;
    variant->option = option;
    for (guint index = 0; index < sources->files->len; index++) {
        SourceText *file = g_memdup2(sources->files->pdata[index], sizeof *file);
        file->unit = NULL;
        g_bytes_ref(file->text);
        g_ptr_array_add(variant->files, file);
    }
    g_hash_table_insert(sources->variants, g_steal_pointer(&key), variant);
    return variant;
}

GArray *sources_options_for(Sources *sources, const Unit *unit, const char *text)
{
    bool is_read = sources->definitions != NULL;
    sources->definitions = is_read ? sources->definitions : definitions_new();
    for (guint index = 0; index < sources->files->len; index++) {
        const SourceText *file = g_ptr_array_index(sources->files, index);
        if (file->unit == unit && file->has_macros && !dialect_is_fortran(unit->dialect))
            text = "";
        if (!is_read)
            definitions_read(sources->definitions, g_bytes_get_data(file->text, NULL),
                             g_bytes_get_size(file->text));
    }
    return definitions_options_for(sources->definitions, text);
}

static SourceText *find_file(const Sources *sources, const char *path)
{
    for (guint index = 0; index < sources->files->len; index++) {
        SourceText *file = g_ptr_array_index(sources->files, index);
        if (g_strcmp0(file->path, path) == 0)
            return file;
    }
    return NULL;
}

void sources_set_options(Sources *sources, const char *path, const char *options, bool has_macros)
{
    SourceText *file = find_file(sources, path);
    file->options = g_intern_string(options);
    file->has_macros = has_macros;
}

bool sources_has(const Sources *sources, const char *path)
{
    return find_file(sources, path) != NULL;
}

bool sources_has_bare_return(const Sources *sources, const char *path)
{
    size_t length = 0;
    const char *text = g_bytes_get_data(find_file(sources, path)->text, &length);
    for (size_t index = 1; index < length; index++)
        if (text[index - 1] == '\r' && text[index] != '\n')
            return true;
    return false;
}

char *sources_line(const Sources *sources, const char *path, int line)
{
    char *text = sources_lines(sources, path, line, line);
    text[strcspn(text, "\r")] = '\0';
    return text;
}

char *sources_lines(const Sources *sources, const char *path, int first, int last)
{
    size_t length = 0, start = 0;
    const SourceText *file = find_file(sources, path);
    const char *text = file ? g_bytes_get_data(file->text, &length) : NULL;
    int line = 1;
    for (; start < length && line < first; start++)
        line += text[start] == '\n';
    size_t end = start;
    for (; end < length && (text[end] != '\n' || line < last); end++)
        line += text[end] == '\n';
    return end > start ? g_strndup(text + start, end - start) : g_strdup("");
}

static const char *extension_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : "";
}

Dialect dialect_of_path(const char *path)
{
    g_autofree char *extension = g_ascii_strdown(extension_of(path), -1);
    if (word_in(extension, "f for ftn f77"))
        return DIALECT_FIXED_FORTRAN;
    if (word_in(extension, "f90 f95 f03 f08 f18"))
        return DIALECT_FORTRAN;
    return word_in(extension_of(path), "c i") ? DIALECT_C : DIALECT_CXX;
}

static bool is_compiled(const SourceText *file)
{
    return file->options || dialect_of_path(file->path) != DIALECT_CXX ||
           word_in(extension_of(file->path), "cc cpp cxx c++ C cp CPP");
}

static GBytes *find_include(void *context, const char *includer, const char *name,
                            const char **path)
{
    Sources *sources = context;
    g_autofree char *directory = g_path_get_dirname(includer);
    g_autofree char *beside = g_canonicalize_filename(name, *directory == '/' ? directory : "/");
    g_autofree char *base = g_path_get_basename(name);
    g_autofree char *ending = g_strconcat("/", strstr(name, "./") ? base : name, NULL);
    const SourceText *found = find_file(sources, beside);
    for (guint index = 0; !found && index < sources->files->len; index++) {
        const SourceText *file = g_ptr_array_index(sources->files, index);
        found = g_str_has_suffix(file->path, ending) ? file : NULL;
    }
    *path = found ? found->path : NULL;
    return found ? found->text : NULL;
}

static GRegex *caseless_regex(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
}

/* Returns 0 where it does not match. */
static int line_of_match(const SourceText *file, const GRegex *regex)
{
    size_t length = 0;
    const char *text = g_bytes_get_data(file->text, &length);
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;
    if (!regex || !text || !g_regex_match_full(regex, text, (gssize)length, 0, 0, &match, NULL))
        return 0;
    g_match_info_fetch_pos(match, 0, &start, NULL);
    int line = 1;
    for (int index = 0; index < start; index++)
        line += text[index] == '\n';
    return line;
}

TextPosition sources_search(const Sources *sources, SourceChoice choice, const char *pattern)
{
    g_autoptr(GRegex) regex = caseless_regex(pattern);
    TextPosition found = {0};
    for (guint index = 0; !found.line && index < sources->files->len; index++) {
        const SourceText *file = g_ptr_array_index(sources->files, index);
        if (choice == SOURCES_ALL || dialect_is_fortran(dialect_of_path(file->path)))
            found = (TextPosition){.file = file->path, .line = line_of_match(file, regex)};
    }
    return found;
}

static Unit *unit_of(Sources *sources, SourceText *file);

static GHashTable *find_module(void *context, const char *module)
{
    Sources *sources = context;
    GHashTable *variables = NULL;
    for (guint index = 0; !variables && index < sources->files->len; index++) {
        SourceText *file = g_ptr_array_index(sources->files, index);
        g_autofree char *pattern = g_strdup_printf("^\\W*module\\s+\\Q%s\\E\\b", module);
        if (file->is_being_parsed || !dialect_is_fortran(dialect_of_path(file->path)))
            continue;
        g_autoptr(GRegex) heading = caseless_regex(pattern);
        if (line_of_match(file, heading))
            variables = g_hash_table_lookup(unit_of(sources, file)->modules, module);
    }
    return variables;
}

static Frontend *frontend_of(Sources *sources)
{
    if (sources->frontend)
        return sources->frontend;
    GVariantBuilder files;
    g_variant_builder_init(&files, G_VARIANT_TYPE(FRONTEND_FILES));
    for (guint index = 0; index < sources->files->len; index++) {
        const SourceText *file = g_ptr_array_index(sources->files, index);
        g_variant_builder_add(
            &files, "(^ay@ay)", file->path,
            g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, file->text, TRUE));
    }
    return sources->frontend = frontend_new(g_variant_builder_end(&files));
}

/* The build's search path may not be known, so the directory of each header at hand stands in,
 * with the one above it. */
static void add_header_directories(const Sources *sources, GPtrArray *options)
{
    for (int level = 1; level <= 2; level++) {
        for (guint index = 0; index < sources->files->len; index++) {
            const SourceText *file = g_ptr_array_index(sources->files, index);
            g_autofree char *directory =
                g_canonicalize_filename(level == 1 ? ".." : "../..", file->path);
            compile_options_add_directory(options, directory);
        }
    }
}

static Unit *read_with_clang(Sources *sources, const SourceText *file)
{
    g_autoptr(GPtrArray) options = compile_options_split(file->options);
    Dialect dialect = dialect_of_path(file->path);
    for (guint index = 0; index < options->len; index++)
        dialect = word_in(options->pdata[index], "-xc++") ? DIALECT_CXX : dialect;
    if (sources->option.name)
        g_ptr_array_add(options,
                        g_strdup_printf("-D%s=%s", sources->option.name, sources->option.value));
    add_header_directories(sources, options);
    return frontend_read(frontend_of(sources->original), dialect, file->path, options);
}

/* -fopenmp does not undo these options. A file whose own were not recorded is taken to share them.
 */
static bool saves_locals(const Sources *sources)
{
    for (guint index = 0; index < sources->files->len; index++) {
        const char *options = ((const SourceText *)sources->files->pdata[index])->options;
        if (options && (strstr(options, "-fno-automatic") || strstr(options, "-fmax-stack-var")))
            return true;
    }
    return false;
}

static Unit *read_fortran(Sources *sources, SourceText *file)
{
    Option option = sources->option;
    g_autofree char *prelude =
        option.name ? g_strdup_printf("#define %s %s", option.name, option.value) : NULL;
    file->is_being_parsed = true;
    Unit *unit = fortran_parse_unit(
        dialect_of_path(file->path), file->path, file->text, saves_locals(sources),
        &(IncludeFinder){find_include, sources, prelude}, &(ModuleFinder){find_module, sources});
    file->is_being_parsed = false;
    return unit;
}

static Unit *unit_of(Sources *sources, SourceText *file)
{
    if (!file->unit)
        file->unit = dialect_is_fortran(dialect_of_path(file->path))
                         ? read_fortran(sources, file)
                         : read_with_clang(sources, file);
    return file->unit;
}

static bool is_twin(const Statement *loop, const Statement *other)
{
    return loop->position.column == other->position.column && loop->routine != other->routine &&
           !dialect_is_fortran(loop->routine->unit->dialect);
}

/* Where `twins` is not NULL, it gets the loops that are other instances of the first. */
static void gather_loops(Unit *unit, TextPosition line, GPtrArray *loops, GPtrArray *twins)
{
    for (guint index = 0; index < unit->loops->len; index++) {
        Statement *loop = g_ptr_array_index(unit->loops, index);
        if (loop->position.file != line.file || loop->position.line != line.line)
            continue;
        guint known = 0;
        while (known < loops->len && !is_twin(loops->pdata[known], loop))
            known++;
        if (known == loops->len)
            g_ptr_array_add(loops, loop);
        else if (twins && known == 0)
            g_ptr_array_add(twins, loop);
    }
}

static bool is_included(const Sources *sources, const SourceText *file)
{
    g_autofree char *base = g_path_get_basename(file->path);
    g_autofree char *pattern =
        g_strdup_printf("^[ \\t#]*include[ \\t]*[\"'<](?:.*/)?\\Q%s\\E[\"'>]", base);
    return !is_compiled(file) || sources_search(sources, SOURCES_ALL, pattern).line;
}

/* An included file means what it does in a file that includes it. In Fortran its variables may
 * differ from one includer to the next, so each counts. */
GPtrArray *sources_loops_at(Sources *sources, const char *path, int line)
{
    GPtrArray *loops = g_ptr_array_new();
    SourceText *home = find_file(sources, path);
    TextPosition at = {.file = home->path, .line = line};
    guint includers = is_included(sources, home) ? sources->files->len : 0;
    for (guint index = 0; index < includers; index++) {
        SourceText *file = g_ptr_array_index(sources->files, index);
        if (file != home && is_compiled(file) &&
            (!loops->len || dialect_is_fortran(dialect_of_path(file->path))))
            gather_loops(unit_of(sources, file), at, loops, NULL);
    }
    if (!loops->len)
        gather_loops(unit_of(sources, home), at, loops, NULL);
    return loops;
}

const char *sources_fault_at(Sources *sources, const char *path, int line)
{
    g_autoptr(GPtrArray) loops = sources_loops_at(sources, path, line);
    if (loops->len)
        return routine_fault(((const Statement *)loops->pdata[0])->routine);
    TextPosition position = {.file = find_file(sources, path)->path, .line = line};
    const char *fault = NULL;
    for (guint index = 0; index < sources->files->len; index++) {
        const Unit *unit = ((const SourceText *)sources->files->pdata[index])->unit;
        fault = fault || !unit ? fault : unit->fault;
        for (guint at = 0; unit && at < unit->routines->len; at++)
            if (routine_holds(unit->routines->pdata[at], position))
                return routine_fault(unit->routines->pdata[at]);
    }
    return fault;
}

const char *sources_take_fault(Sources *sources)
{
    const char *fault = sources->missed;
    sources->missed = NULL;
    return fault;
}

GPtrArray *sources_twins_of(Sources *sources, const Statement *loop)
{
    GPtrArray *twins = g_ptr_array_new();
    const SourceText *home = find_file(sources, loop->position.file);
    bool has_includers = is_included(sources, home);
    for (guint index = 0; index < sources->files->len; index++) {
        SourceText *file = g_ptr_array_index(sources->files, index);
        bool is_own = file->unit == loop->routine->unit;
        g_autoptr(GPtrArray) loops = g_ptr_array_new();
        if (is_own || (has_includers && file != home && is_compiled(file)))
            gather_loops(unit_of(sources, file), loop->position, loops, twins);
        if (loops->len && !is_own)
            g_ptr_array_add(twins, loops->pdata[0]);
    }
    return twins;
}

GPtrArray *sources_units_with(Sources *sources, Unit *home, const char *word)
{
    GPtrArray *units = g_ptr_array_new();
    g_ptr_array_add(units, home);
    bool is_fortran = dialect_is_fortran(home->dialect);
    word = g_str_has_prefix(word, "operator") ? "operator" : word + (*word == '~');
    for (guint index = 0; index < sources->files->len; index++) {
        SourceText *file = g_ptr_array_index(sources->files, index);
        size_t length = 0;
        const char *text = g_bytes_get_data(file->text, &length);
        if (file->unit != home && is_compiled(file) && text &&
            dialect_is_fortran(dialect_of_path(file->path)) == is_fortran &&
            (is_fortran || memmem(text, length, word, strlen(word))))
            g_ptr_array_add(units, unit_of(sources, file));
    }
    return units;
}

GPtrArray *sources_units_if(Sources *sources, const char *pattern)
{
    GPtrArray *units = g_ptr_array_new();
    guint count = sources_search(sources, SOURCES_ALL, pattern).line ? sources->files->len : 0;
    for (guint index = 0; index < count; index++) {
        SourceText *file = g_ptr_array_index(sources->files, index);
        if (is_compiled(file))
            g_ptr_array_add(units, unit_of(sources, file));
    }
    return units;
}

/* Returns whether any of them has a body. */
static bool gather_named(const Unit *unit, const char *name, GPtrArray *routines)
{
    bool has_body = false;
    for (guint index = 0; index < unit->routines->len; index++) {
        Routine *routine = g_ptr_array_index(unit->routines, index);
        bool matches = routine->name == name;
        for (guint pair = 0; pair < unit->aliases->len; pair += 2)
            matches |= g_ptr_array_index(unit->aliases, pair) == name &&
                       g_ptr_array_index(unit->aliases, pair + 1) == routine->name;
        if (!matches)
            continue;
        g_ptr_array_add(routines, routine);
        has_body |= routine->body != NULL;
    }
    return has_body;
}

GPtrArray *sources_routines_named(Sources *sources, Unit *home, const char *name)
{
    GPtrArray *routines = g_ptr_array_new();
    if (gather_named(home, name, routines))
        return routines;
    g_autoptr(GPtrArray) units = sources_units_with(sources, home, name);
    for (guint index = 1; index < units->len; index++)
        gather_named(g_ptr_array_index(units, index), name, routines);
    return routines;
}

static gboolean are_linked(gconstpointer one, gconstpointer other)
{
    return ((const Routine *)one)->link == ((const Routine *)other)->link;
}

GPtrArray *sources_bodies_of(Sources *sources, const Routine *function, bool is_virtual)
{
    GPtrArray *bodies = g_ptr_array_new();
    if (function->body)
        g_ptr_array_add(bodies, (gpointer)function);
    for (Routine *each = function->body ? NULL : function->next_instance; each;
         each = each->next_instance)
        g_ptr_array_add(bodies, each);
    if (!function->name || (function->body && !is_virtual))
        return bodies;
    g_autoptr(GPtrArray) units = sources_units_with(sources, function->unit, function->name);
    for (guint outer = 0; outer < units->len; outer++) {
        const GPtrArray *routines = ((const Unit *)units->pdata[outer])->routines;
        for (guint index = 0; index < routines->len; index++) {
            Routine *routine = g_ptr_array_index(routines, index);
            bool may_run =
                are_linked(routine, function) ||
                (is_virtual && g_ptr_array_find(routine->overridden, function->link, NULL));
            if (routine->body && may_run &&
                !g_ptr_array_find_with_equal_func(bodies, routine, are_linked, NULL))
                g_ptr_array_add(bodies, routine);
        }
    }
    return bodies;
}

GPtrArray *sources_routines_with(Sources *sources, Unit *home, const char *word)
{
    GPtrArray *routines = g_ptr_array_new();
    g_autoptr(GPtrArray) units = sources_units_with(sources, home, word);
    for (guint outer = 0; outer < units->len; outer++) {
        const Unit *unit = g_ptr_array_index(units, outer);
        sources->missed = unit->fault ? unit->fault : sources->missed;
        for (guint index = 0; index < unit->routines->len; index++) {
            Routine *routine = g_ptr_array_index(unit->routines, index);
            if (!dialect_is_fortran(unit->dialect) &&
                !(routine->words && g_hash_table_contains(routine->words, word)))
                continue;
            sources->missed = routine->fault ? routine->fault : sources->missed;
            g_ptr_array_add(routines, routine);
        }
    }
    return routines;
}

typedef struct {
    const char *name;
    SyntaxVisitor visitor;
} CallFilter;

static void pass_on_call(const Expression *expression, void *context)
{
    const CallFilter *filter = context;
    if (expression_callee(expression) == filter->name)
        filter->visitor.expression(expression, filter->visitor.context);
}

void sources_visit_calls(Sources *sources, const Routine *routine,
                         void (*visit)(const Expression *call, void *context), void *context)
{
    CallFilter filter = {routine->name, {.expression = visit, .context = context}};
    g_autoptr(GPtrArray) callers = sources_routines_with(sources, routine->unit, routine->name);
    for (guint index = 0; index < callers->len; index++)
        statement_visit(((Routine *)g_ptr_array_index(callers, index))->body,
                        &(SyntaxVisitor){.expression = pass_on_call, .context = &filter});
}
