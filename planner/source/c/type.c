/* Parses the specifiers of a C or C++ declaration, and knows the standard library's types. */
#include "planner/source/c/parser.h"
#include "planner/source/expression.h"

#include <string.h>

static const char NUMBER_WORDS[] = "void char short int long float double signed unsigned bool "
                                   "_Bool _Complex __int128 __float128 wchar_t";
static const char PLAIN_QUALIFIERS[] = "volatile register inline __inline __inline__ restrict "
                                       "__restrict __restrict__ virtual explicit friend mutable "
                                       "typename _Noreturn __extension__ _Atomic constinit";
static const char OTHER_KEYWORDS[] = "const constexpr consteval static extern typedef thread_local "
                                     "_Thread_local __thread auto __auto_type struct class union "
                                     "enum decltype typeof __typeof__ __typeof";

bool c_at_type_keyword(const CParser *parser)
{
    const TokenCursor *cursor = &parser->cursor;
    return cursor_at(cursor, NUMBER_WORDS) || cursor_at(cursor, PLAIN_QUALIFIERS) ||
           cursor_at(cursor, OTHER_KEYWORDS);
}

bool c_skip_attribute(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    if (!cursor_accept(cursor, "__attribute__ __attribute __declspec alignas _Alignas") &&
        !(cursor_at(cursor, "[") && token_is(cursor_peek(cursor, 1), "[")))
        return false;
    cursor_skip(cursor);
    return true;
}

bool c_skip_template_arguments(CParser *parser)
{
    enum { MAX_ARGUMENT_TOKENS = 200 };
    TokenCursor cursor = parser->cursor;
    if (parser->unit->dialect != DIALECT_CXX || !cursor_at(&cursor, "<"))
        return false;
    int open = 0;
    do {
        if (cursor_done(&cursor) || cursor_at(&cursor, "; { } ) ] && || ?") ||
            cursor.at - parser->cursor.at > MAX_ARGUMENT_TOKENS)
            return false;
        open += cursor_at(&cursor, "<") - cursor_at(&cursor, ">");
        cursor_skip(&cursor);
    } while (open > 0);
    parser->cursor = cursor;
    return true;
}

static int integer_bytes(const char *name)
{
    if (word_in(name, "size_t ssize_t ptrdiff_t intptr_t uintptr_t intmax_t uintmax_t off_t "
                      "size_type difference_type time_t clock_t ulong"))
        return 8;
    if (word_in(name, "uint ushort"))
        return 4;
    bool is_sized =
        g_str_has_prefix(name + (name[0] == 'u'), "int") && g_str_has_suffix(name, "_t");
    return is_sized ? (int)g_ascii_strtoll(name + strcspn(name, "123456789"), NULL, 10) / 8 : 0;
}

static TypeKind library_kind(const char *name)
{
    if (word_in(name, "vector array deque valarray string basic_string"))
        return TYPE_SEQUENCE;
    if (word_in(name, "map multimap set multiset unordered_map unordered_set list forward_list "
                      "queue stack priority_queue"))
        return TYPE_COLLECTION;
    if (word_in(name, "unique_ptr shared_ptr span string_view"))
        return TYPE_POINTER;
    return word_in(name, "complex pair tuple optional bitset") ? TYPE_STRUCTURE : TYPE_UNKNOWN;
}

static const Type *library_type(CParser *parser, const char *name, const Type *outer,
                                TokenCursor arguments)
{
    if (word_in(name, "iterator const_iterator") && outer && outer->kind == TYPE_SEQUENCE)
        return type_copy(parser->unit,
                         &(Type){.kind = TYPE_POINTER, .name = name, .element = outer->element});
    Type *type = type_new(parser->unit, library_kind(name), NULL);
    type->name = name;
    type->bytes = integer_bytes(name);
    if (type->bytes)
        type->kind = TYPE_INTEGER;
    type->is_unsigned = type->bytes && (name[0] == 'u' || word_in(name, "size_t size_type"));
    if (word_in(name, "string string_view"))
        type->element = type_plain(TYPE_INTEGER);
    if (type->kind == TYPE_UNKNOWN || !cursor_accept(&arguments, "<"))
        return type;
    CParser inner = *parser;
    inner.cursor = arguments;
    inner.cursor.end = parser->cursor.at - 1;
    type->element = c_parse_type(&inner);
    if (word_in(name, "array") && cursor_accept(&inner.cursor, ","))
        type->extent = c_parse_assignment(&inner);
    if (type->kind == TYPE_POINTER && type->element->kind == TYPE_ARRAY)
        type->element = type->element->element;
    return type;
}

static const Type *parse_named_type(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Type *type = NULL;
    bool is_standard = false;
    cursor_accept(cursor, "::");
    do {
        const char *name = cursor_next(cursor)->text;
        TokenCursor arguments = *cursor;
        if (!c_skip_template_arguments(parser))
            arguments.end = arguments.at;
        const Type *declared = is_standard ? NULL : g_hash_table_lookup(parser->types, name);
        type = declared ? declared : library_type(parser, name, type, arguments);
        is_standard |= word_in(name, "std");
    } while (cursor_peek(cursor, 1)->kind == TOKEN_WORD &&
             !token_is(cursor_peek(cursor, 1), "operator") && cursor_accept(cursor, "::"));
    return type;
}

static void parse_enumerators(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    int64_t value = 0;
    bool has_value = true;
    Specifiers specifiers = {.is_static = true};
    while (!cursor_done(cursor) && !cursor_accept(cursor, "}")) {
        const Token *name = cursor_next(cursor);
        Declarator declarator = {name->text, name->position, type_plain(TYPE_INTEGER), NULL, 0};
        if (cursor_accept(cursor, "="))
            has_value = expression_constant(c_parse_assignment(parser), &value);
        Symbol *symbol = c_declare(parser, &specifiers, &declarator);
        symbol->has_value = has_value;
        symbol->value = value;
        value += value < INT64_MAX;
        cursor_accept(cursor, ",");
    }
}

static const Type *parse_enumeration(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    bool is_scoped = cursor_accept(cursor, "class struct");
    Type *type = type_copy(parser->unit, type_plain(TYPE_INTEGER));
    type->is_enumeration = true;
    if (cursor_at_word(cursor))
        g_hash_table_insert(parser->types, (gpointer)cursor_next(cursor)->text, (gpointer)type);
    if (cursor_at(cursor, ":"))
        cursor_skip_to(cursor, "{ ;");
    if (is_scoped && cursor_at(cursor, "{"))
        cursor_skip(cursor);
    else if (cursor_accept(cursor, "{"))
        parse_enumerators(parser);
    return type;
}

static void parse_bases(CParser *parser, Structure *structure)
{
    TokenCursor *cursor = &parser->cursor;
    do {
        while (cursor_accept(cursor, "public protected private virtual"))
            continue;
        const Type *base = parse_named_type(parser);
        if (base->structure) {
            structure_inherit(structure, base->structure);
        } else {
            structure->resists_copying = true;
            structure->library_base = base->name;
        }
    } while (cursor_accept(cursor, ","));
}

static void parse_members(CParser *parser, Structure *structure)
{
    Structure *outer = parser->structure;
    Routine *routine = parser->routine;
    parser->structure = structure;
    parser->routine = NULL;
    c_parse_scope(parser);
    parser->structure = outer;
    parser->routine = routine;
    cursor_expect(&parser->cursor, "}");
}

static const Type *parse_class(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    while (c_skip_attribute(parser))
        continue;
    const char *name = cursor_at_word(cursor) ? cursor_next(cursor)->text : NULL;
    c_skip_template_arguments(parser);
    cursor_accept(cursor, "final");
    /* C keeps tags apart from other names, so a tag may be a function's name too. */
    g_autofree char *tag = g_strconcat("struct ", name, NULL);
    const char *key = parser->unit->dialect == DIALECT_CXX ? name : g_intern_string(tag);
    Type *type = name ? g_hash_table_lookup(parser->types, key) : NULL;
    if (!type || !type->structure) {
        type = type_new(parser->unit, TYPE_STRUCTURE, NULL);
        type->name = name;
        type->structure = structure_new(parser->unit, name);
        if (name)
            g_hash_table_insert(parser->types, (gpointer)key, type);
    }
    if (cursor_accept(cursor, ":"))
        parse_bases(parser, type->structure);
    if (cursor_accept(cursor, "{"))
        parse_members(parser, type->structure);
    return type;
}

static const Type *add_number_word(CParser *parser, const Type *so_far, const char *word)
{
    Type *type = type_copy(parser->unit, so_far ? so_far : type_plain(TYPE_INTEGER));
    if (word_in(word, "float double __float128 _Complex complex"))
        type->kind = TYPE_REAL;
    if (word_in(word, "char bool _Bool"))
        type->bytes = 1;
    else if (word_in(word, "short"))
        type->bytes = 2;
    else if (word_in(word, "__int128 __float128"))
        type->bytes = 16;
    else if (word_in(word, "_Complex complex") ||
             (word_in(word, "long double") && type->kind == TYPE_REAL))
        type->bytes *= 2;
    else if (word_in(word, "long"))
        type->bytes = 8;
    type->is_unsigned |= word_in(word, "unsigned");
    type->is_signed = so_far ? so_far->is_signed && !word_in(word, "unsigned")
                             : word_in(word, "int long short signed");
    if (word_in(word, "void"))
        type->kind = TYPE_UNKNOWN;
    if (word_in(word, "bool _Bool void"))
        type->name = word;
    return type;
}

static bool parse_storage_word(TokenCursor *cursor, Specifiers *specifiers)
{
    specifiers->is_typedef |= cursor_at(cursor, "typedef");
    specifiers->is_static |= cursor_at(cursor, "static");
    specifiers->is_extern |= cursor_at(cursor, "extern");
    specifiers->is_thread_local |= cursor_at(cursor, "thread_local _Thread_local __thread");
    specifiers->is_constexpr |= cursor_at(cursor, "constexpr consteval");
    return cursor_accept(cursor, "typedef static extern thread_local _Thread_local __thread const "
                                 "constexpr consteval") ||
           cursor_accept(cursor, PLAIN_QUALIFIERS);
}

/* In `Name(` inside that class, and in `Name::Name(`, the name is a constructor's. */
static bool at_constructor(const CParser *parser)
{
    const TokenCursor *cursor = &parser->cursor;
    const char *name = cursor_peek(cursor, 0)->text;
    if (parser->routine)
        return false;
    if (token_is(cursor_peek(cursor, 1), "::"))
        return cursor_peek(cursor, 2)->text == name || token_is(cursor_peek(cursor, 2), "~");
    return token_is(cursor_peek(cursor, 1), "(") && !token_is(cursor_peek(cursor, 2), "*") &&
           (parser->unit->dialect == DIALECT_C ||
            (parser->structure && parser->structure->name == name));
}

/* Returns the type so far, or NULL where the cursor is at no part of a type. */
static const Type *parse_type_word(CParser *parser, Specifiers *specifiers)
{
    TokenCursor *cursor = &parser->cursor;
    bool is_c = parser->unit->dialect == DIALECT_C;
    if (cursor_at(cursor, NUMBER_WORDS) ||
        (is_c && specifiers->type && cursor_at(cursor, "complex")))
        return add_number_word(parser, specifiers->type, cursor_next(cursor)->text);
    if (cursor_accept(cursor, is_c ? "struct union" : "struct union class"))
        return parse_class(parser);
    if (cursor_accept(cursor, "enum"))
        return parse_enumeration(parser);
    if (cursor_accept(cursor, "auto __auto_type")) {
        specifiers->is_auto = true;
        return type_plain(TYPE_UNKNOWN);
    }
    if (cursor_accept(cursor, "decltype typeof __typeof__ __typeof")) {
        cursor_skip(cursor);
        return type_plain(TYPE_UNKNOWN);
    }
    bool is_name =
        cursor_at(cursor, "::") || (cursor_at_word(cursor) && !cursor_at(cursor, "operator"));
    return is_name && !specifiers->type && !at_constructor(parser) ? parse_named_type(parser)
                                                                   : NULL;
}

Specifiers c_parse_specifiers(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    Specifiers specifiers = {0};
    bool is_const = false;
    bool is_atomic = false;
    if (!cursor_descend(cursor))
        return (Specifiers){.type = type_plain(TYPE_UNKNOWN)};
    while (!cursor_done(cursor)) {
        is_const |= cursor_at(cursor, "const constexpr");
        is_atomic |= cursor_at(cursor, "_Atomic");
        if (c_skip_attribute(parser) || parse_storage_word(cursor, &specifiers))
            continue;
        const Type *type = parse_type_word(parser, &specifiers);
        if (!type)
            break;
        specifiers.type = type;
    }
    cursor_ascend(cursor);
    Type *type =
        type_copy(parser->unit, specifiers.type ? specifiers.type : type_plain(TYPE_UNKNOWN));
    type->is_const |= is_const;
    type->name = is_atomic ? g_intern_static_string("_Atomic") : type->name;
    specifiers.type = type;
    return specifiers;
}
