/* Finds, line by line and in any language, the definitions that depend on a conditional. */
#include "planner/source/options.h"

#include <string.h>

const char OPTION_ANY_TEXT[] = "@";

typedef struct {
    const char *name;
    char *body;
    char *condition; /* those of all the open conditionals, with their earlier branches */
    bool is_macro;
} Definition;

struct Definitions {
    GHashTable *by_name; /* a name -> an array of its Definitions */
    GRegex *directive, *macro, *declaration;
};

static void definition_clear(gpointer data)
{
    Definition *definition = data;
    g_free(definition->body);
    g_free(definition->condition);
}

Definitions *definitions_new(void)
{
    Definitions *definitions = g_new0(Definitions, 1);
    *definitions = (Definitions){
        .by_name = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .directive = g_regex_new("^\\s*#\\s*(if|elif|endif)(?:n?def)?\\b(.*?)(?:/[/*].*)?$",
                                 G_REGEX_RAW, 0, NULL),
        .macro = g_regex_new("^\\s*#\\s*define\\s+(\\w+)(.*?)(?:/[/*].*)?$", G_REGEX_RAW, 0, NULL),
        .declaration = g_regex_new("^\\s*(?:typedef\\b.*?|(?:static\\s+)?(?:using|constexpr|const)"
                                   "\\b[\\w\\s:]*?)\\b(\\w+)\\s*[=;[]",
                                   G_REGEX_RAW, 0, NULL),
    };
    return definitions;
}

void definitions_free(Definitions *definitions)
{
    g_hash_table_unref(definitions->by_name);
    g_regex_unref(definitions->directive);
    g_regex_unref(definitions->macro);
    g_regex_unref(definitions->declaration);
    g_free(definitions);
}

/* The match and its groups, or NULL. */
static char **parts_of(const GRegex *regex, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, line, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

/* Each open conditional has a line in `conditions`. */
static void track_condition(GString *conditions, const char *directive, const char *condition)
{
    const char *last = strrchr(conditions->str, '\n');
    if (word_in(directive, "endif"))
        g_string_truncate(conditions, last ? (gsize)(last - conditions->str) : 0);
    else
        g_string_append_printf(conditions, word_in(directive, "if") ? "\n%s" : " %s", condition);
}

static void add_definition(Definitions *definitions, Definition definition)
{
    GArray *known = g_hash_table_lookup(definitions->by_name, definition.name);
    if (!known) {
        known = g_array_new(FALSE, FALSE, sizeof(Definition));
        g_array_set_clear_func(known, definition_clear);
        g_hash_table_insert(definitions->by_name, (gpointer)definition.name, known);
    }
    g_array_append_val(known, definition);
}

static void read_line(Definitions *definitions, const char *line, GString *conditions)
{
    if (!strchr("#tusc", line[strspn(line, " \t")]))
        return;
    g_auto(GStrv) directive = parts_of(definitions->directive, line);
    g_auto(GStrv) macro = parts_of(definitions->macro, line);
    g_auto(GStrv) declared = parts_of(definitions->declaration, line);
    if (directive)
        track_condition(conditions, directive[1], directive[2]);
    else if (macro || declared)
        add_definition(definitions, (Definition){g_intern_string(macro ? macro[1] : declared[1]),
                                                 g_strchomp(g_strdup(macro ? macro[2] : line)),
                                                 g_strdup(conditions->str), macro != NULL});
}

void definitions_read(Definitions *definitions, const char *text, size_t length)
{
    g_autoptr(GString) conditions = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t index = 0; index <= length; index++) {
        if (index < length && text[index] != '\n') {
            g_string_append_len(line, text + index, text[index] != '\r');
        } else if (g_str_has_suffix(line->str, "\\")) {
            g_string_truncate(line, line->len - 1);
        } else {
            read_line(definitions, line->str, conditions);
            g_string_truncate(line, 0);
        }
    }
}

/* Adds the words and numbers of a text that are not yet among the interned `words`. */
static void gather_words(const char *text, GPtrArray *words)
{
    for (size_t length = 0; *text; text += MAX(length, 1)) {
        for (length = 0; g_ascii_isalnum(text[length]) || text[length] == '_';)
            length++;
        g_autofree char *word = length ? g_strndup(text, length) : NULL;
        const char *interned = g_intern_string(word);
        if (interned && !g_ptr_array_find(words, interned, NULL))
            g_ptr_array_add(words, (gpointer)interned);
    }
}

static void add_option(GArray *options, const char *name, const char *value)
{
    Option option = {name, g_intern_string(value)};
    for (guint index = 0; index < options->len; index++) {
        const Option *known = &g_array_index(options, Option, index);
        if (known->name == option.name && known->value == option.value)
            return;
    }
    g_array_append_val(options, option);
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

/* Each number that a text tests the macro against. */
static void add_compared_values(GArray *options, const char *name, const char *text)
{
    g_autofree char *pattern = g_strdup_printf("\\b%s\\s*([=!<>]=?)\\s*(\\d{1,2})\\b", name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        int step = word_in(parts[1], "> <=") - word_in(parts[1], "< >=");
        g_autofree char *value = g_strdup_printf("%d", (int)g_ascii_strtod(parts[2], NULL) + step);
        add_option(options, name, parts[2]);
        if (!word_in(parts[1], "="))
            add_option(options, name, value);
    }
}

/* The most harmful thing that a build may put in place of a default, or NULL. Another size, string
 * or qualifier leaves the clauses as they are. */
static const char *replacement_of(const Definition *definition, const char *text)
{
    const char *body = definition->body + strspn(definition->body, " \t");
    g_autofree char *qualifies = g_strdup_printf("(?:^[ \\t]|[;{])\\s*%s\\s+\\w", definition->name);
    g_autofree char *is_kind =
        g_strdup_printf("(?i)real\\s*[(*]\\s*(?:kind\\s*=\\s*)?%s\\b", definition->name);
    if (!*body)
        return matches(qualifies, text) ? "static" : NULL;
    if (word_in(body, "0 1"))
        return *body == '0' ? "1" : "0";
    if (word_in(body, "8"))
        return matches(is_kind, text) ? "4" : NULL;
    if (matches("^(?:long\\s+)?double$", body))
        return "float";
    if (matches("(?i)^(?:real\\s*[(*]\\s*8\\)?|double\\s+precision)$", body))
        return "real(4)";
    if (word_in(body, "float int long short char unsigned restrict inline static const") ||
        matches("^_|_t$", body))
        return NULL;
    return matches("^(?:[a-z]\\w*|[-+*/%&|^<>=]+)$", body) ? OPTION_ANY_TEXT : NULL;
}

static bool is_default(const Definition *definition)
{
    g_autofree char *pattern = g_strdup_printf("\\b%s\\b", definition->name);
    return definition->is_macro && matches(pattern, definition->condition);
}

/* A name that the text always defines is no switch, and nor is the compiler's own. */
static bool is_switch(const Definitions *definitions, const char *word)
{
    return g_ascii_isalpha(*word) && !word_in(word, "defined") &&
           !g_hash_table_contains(definitions->by_name, word);
}

static void add_switches(const Definitions *definitions, const char *condition, GArray *options)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    gather_words(condition, words);
    for (guint index = 0; index < words->len; index++)
        if (is_switch(definitions, words->pdata[index]))
            add_option(options, words->pdata[index], "1");
    for (guint index = 0; index < words->len; index++)
        if (g_ascii_isalpha(*(const char *)words->pdata[index]))
            add_compared_values(options, words->pdata[index], condition);
}

GArray *definitions_options_for(const Definitions *definitions, const char *text)
{
    GArray *options = g_array_new(FALSE, FALSE, sizeof(Option));
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    gather_words(text, words);
    for (guint word = 0; word < words->len; word++) {
        const GArray *known = g_hash_table_lookup(definitions->by_name, words->pdata[word]);
        for (guint index = 0; known && index < known->len; index++) {
            const Definition *definition = &g_array_index(known, Definition, index);
            gather_words(definition->body, words);
            gather_words(definition->condition, words);
            add_switches(definitions, definition->condition, options);
            if (!is_default(definition))
                continue;
            const char *replacement = replacement_of(definition, text);
            if (replacement)
                add_option(options, definition->name, replacement);
            add_compared_values(options, definition->name, text);
        }
    }
    return options;
}
