/* Finds the options that a file was compiled with, and keeps the harmless ones. */
#include "profile/compile_options.h"

#include <jansson.h>
#include <string.h>

enum { LARGEST_DATABASE_BYTES = 64 << 20, MOST_OPTIONS = 2000, LONGEST_OPTION = 4096 };

/* These take a value, joined or as the next argument. */
static const char *const VALUED[] = {"-D",      "-U",         "-I",       "-isystem",
                                     "-iquote", "-idirafter", "-include", "-imacros"};
enum { FIRST_WITH_PATH = 2, FIRST_WITH_FILE = 6 };
static const char HARMLESS[] =
    "^(?:-[DU][A-Za-z_].*|-(?:I|isystem|iquote|idirafter|include|imacros)/"
    ".*|-xc\\+\\+|-ansi|-pthread"
    "|-std=(?:c|gnu)(?:89|90|99|11|17|18|2x|\\+\\+(?:98|03|0x|11|1y|14|1z|17|2a|20|2b))|-m32"
    "|-march=(?:native|x86-64(?:-v[234])?|(?:sandy|ivy)bridge|(?:has|broad)well|skylake(?:-avx512)?"
    "|cascadelake|(?:ice|tiger|alder)lake(?:-client|-server)?|sapphirerapids|znver[123])"
    "|-m(?:sse[23]?|ssse3|sse4(?:\\.[12])?|avx2?|avx512(?:f|bw|dq|vl|cd)|fma|f16c|bmi2?|popcnt|aes|"
    "pclmul)"
    "|-f(?:(?:un)?signed-char|ms-extensions|fast-math|short-enums|no-automatic|max-stack-var-size="
    "\\d+))$";

static void add_option(GPtrArray *options, const char *option)
{
    static GRegex *harmless;
    if (g_once_init_enter(&harmless))
        g_once_init_leave(&harmless,
                          g_regex_new(HARMLESS, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL));
    bool is_repeated = g_str_has_prefix(option, "-i") &&
                       g_ptr_array_find_with_equal_func(options, option, g_str_equal, NULL);
    if (!is_repeated && options->len < MOST_OPTIONS && strlen(option) <= LONGEST_OPTION &&
        g_utf8_validate(option, -1, NULL) && g_regex_match(harmless, option, 0, NULL))
        g_ptr_array_add(options, g_strdup(option));
}

void compile_options_add_directory(GPtrArray *options, const char *directory)
{
    g_autofree char *quoted = g_strconcat("-iquote", directory, NULL);
    g_autofree char *angled = g_strconcat("-idirafter", directory, NULL);
    add_option(options, quoted);
    add_option(options, angled);
}

const char *compile_option_directory(const char *option)
{
    for (size_t kind = FIRST_WITH_PATH; kind < FIRST_WITH_FILE; kind++)
        if (g_str_has_prefix(option, VALUED[kind]))
            return option + strlen(VALUED[kind]);
    return NULL;
}

GPtrArray *compile_options_split(const char *stored)
{
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) lines = g_strsplit(stored ? stored : "", "\n", MOST_OPTIONS);
    for (char **line = lines; *line; line++)
        add_option(options, *line);
    return options;
}

/* The directives are read as plain text, so of -fopenmp only its macro is wanted. clang 14 knows
 * later standards only by the names of their drafts. */
static char *spelt_for_clang(const char *argument)
{
    if (g_str_has_prefix(argument, "-fopenmp") && !g_str_has_prefix(argument, "-fopenmp-"))
        return g_strdup("-D_OPENMP=201511");
    const char *year = g_str_has_prefix(argument, "-std=") ? strpbrk(argument, "0123456789") : NULL;
    if (!year || *year != '2' || g_str_equal(year, "20") || g_str_equal(year, "2a"))
        return g_strdup(argument);
    return g_strdup_printf("%.*s%s", (int)(year - argument), argument,
                           year[-1] == '+' ? "2b" : "2x");
}

/* Returns whether it saw all the arguments, which it does not where a file holds more. */
static bool add_arguments(GPtrArray *options, char **arguments, const char *directory)
{
    bool is_whole = true;
    for (char **argument = arguments; *argument; argument++) {
        size_t kind = 0;
        while (kind < G_N_ELEMENTS(VALUED) && !g_str_has_prefix(*argument, VALUED[kind]))
            kind++;
        is_whole &= **argument != '@' && !g_str_has_prefix(*argument, "-Wp,");
        if (kind == G_N_ELEMENTS(VALUED)) {
            g_autofree char *plain = spelt_for_clang(*argument);
            add_option(options, plain);
            continue;
        }
        const char *value = *argument + strlen(VALUED[kind]);
        value = !*value && argument[1] ? *++argument : value;
        if (!*value || *value == '-')
            continue;
        g_autofree char *whole =
            kind >= FIRST_WITH_PATH ? g_canonicalize_filename(value, directory) : g_strdup(value);
        g_autofree char *option = g_strconcat(VALUED[kind], whole, NULL);
        add_option(options, option);
    }
    return is_whole;
}

static char **arguments_of(const json_t *entry)
{
    char **arguments = NULL;
    const char *command = json_string_value(json_object_get(entry, "command"));
    if (command)
        return g_shell_parse_argv(command, NULL, &arguments, NULL) ? arguments : NULL;
    const json_t *listed = json_object_get(entry, "arguments");
    arguments = json_array_size(listed) ? g_new0(char *, json_array_size(listed) + 1) : NULL;
    for (size_t index = 0; index < json_array_size(listed); index++)
        arguments[index] = g_strdup(json_string_value(json_array_get(listed, index)));
    return arguments;
}

static bool is_same_path(const char *path, const char *directory, const char *wanted)
{
    g_autofree char *one = path ? g_canonicalize_filename(path, directory) : NULL;
    g_autofree char *other = g_canonicalize_filename(wanted, directory);
    return g_strcmp0(one, other) == 0;
}

/* An entry of another directory's is another build's. Where a file is compiled twice, as for a
 * library and its tests, the options are in doubt. */
static char **find_entry(const char *directory, const Compilation *compilation, Owner owner,
                         bool *is_certain)
{
    g_autofree char *path = g_build_filename(directory, "compile_commands.json", NULL);
    struct stat status;
    g_autofree char *text = owner_read_text(owner, path, LARGEST_DATABASE_BYTES, &status);
    json_auto_t *entries = text ? json_loads(text, 0, NULL) : NULL;
    char **arguments = NULL;
    for (size_t index = 0; index < json_array_size(entries); index++) {
        const json_t *entry = json_array_get(entries, index);
        if (!is_same_path(json_string_value(json_object_get(entry, "directory")), "/",
                          compilation->directory) ||
            !is_same_path(json_string_value(json_object_get(entry, "file")), compilation->directory,
                          compilation->path))
            continue;
        *is_certain = !arguments;
        arguments = arguments ? arguments : arguments_of(entry);
    }
    return arguments;
}

static char **find_command(const Compilation *compilation, Owner owner, bool *is_certain)
{
    char **arguments = NULL;
    g_autofree char *directory = g_canonicalize_filename(compilation->directory, "/");
    while (!(arguments = find_entry(directory, compilation, owner, is_certain)) && directory[1]) {
        char *above = g_path_get_dirname(directory);
        g_free(directory);
        directory = above;
    }
    return arguments;
}

/* gcc's producer is as in "GNU C++17 12.2.0 -march=x86-64 -g -O2". */
static void add_producer(GPtrArray *options, const Compilation *compilation, const char *directory)
{
    g_auto(GStrv) words = g_strsplit(compilation->producer ? compilation->producer : "", " ", -1);
    if (words[0] && g_str_equal(words[0], "GNU") && words[1] && *words[1] == 'C') {
        g_autofree char *standard = g_strconcat("-std=gnu", words[1] + 1, NULL);
        add_arguments(options, (char *[]){standard, NULL}, directory);
    }
    add_arguments(options, words, directory);
}

const char *compile_options_of(const Compilation *compilation, Owner owner, bool *has_macros)
{
    bool is_placed = compilation->directory && g_path_is_absolute(compilation->directory);
    const char *directory = is_placed ? compilation->directory : "/";
    bool is_certain = false;
    g_auto(GStrv) command = is_placed ? find_command(compilation, owner, &is_certain) : NULL;
    g_autoptr(GPtrArray) options = compile_options_split(compilation->macros);
    if (compilation->is_cxx)
        add_option(options, "-xc++");
    add_producer(options, compilation, directory);
    *has_macros = (command && add_arguments(options, command, directory) && is_certain) ||
                  compilation->macros;
    g_auto(GStrv) headers = g_strsplit(compilation->headers ? compilation->headers : "", "\n", -1);
    for (char **header = headers; *header; header++)
        compile_options_add_directory(options, *header);
    g_ptr_array_add(options, NULL);
    g_autofree char *stored = g_strjoinv("\n", (char **)options->pdata);
    return g_intern_string(stored);
}
