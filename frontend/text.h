/* What clang's tree leaves out: the tokens of the program's own files, with their pragmas, their
 * macros, and the text that the preprocessor skipped. */
#pragma once

#include "frontend/cursor.h"
#include "planner/source/syntax.h"

typedef struct {
    const char *name;
    unsigned start, end;
    CXCursor definition;
    bool is_library;
    Expression *expression; /* the last that took up all of it */
    const Routine *routine; /* which holds that */
} MacroUse;

typedef struct {
    const char *text;
    TextPosition position;
    unsigned start, end;
    const MacroUse *use; /* the outermost that it is part of */
    bool is_word;
    bool is_pragma; /* a whole one, whose text is all that follows the word `pragma` */
    bool starts_line;
} Lexeme;

typedef struct {
    const char *path;
    bool is_library;      /* it has no lexemes then */
    GArray *lexemes;      /* of Lexeme: pragmas, and the code that is compiled */
    GHashTable *uses;     /* an offset -> the MacroUse that starts there */
    GHashTable *refusals; /* the numbers of the lines that hold `#error` */
} Text;

/* Text that a macro's body wrote is where the macro is used. */
typedef struct {
    Text *text;
    unsigned offset;
    TextPosition position;
} Spot;

typedef struct {
    CXTranslationUnit parsed;
    Unit *unit;
    GHashTable *held;        /* a canonical path -> the profile's name for that file */
    GHashTable *by_file;     /* a CXFile -> Text */
    GHashTable *by_path;     /* a path -> Text */
    GHashTable *definitions; /* the name of one of the program's macros -> its CXCursor */
    GHashTable *expansions;  /* the same name -> macro_words() */
} Texts;

/* `top` holds the children of the translation unit. */
Texts texts_new(CXTranslationUnit parsed, Unit *unit, GHashTable *held, const GArray *top);
Text *text_of_file(Texts *texts, CXFile file);
Spot spot_at(Texts *texts, CXSourceLocation location);
Spot spot_of(Texts *texts, CXCursor cursor);
Spot start_of(Texts *texts, CXCursor cursor);
Spot end_of(Texts *texts, CXCursor cursor);
/* The first lexeme at or after a spot that is no pragma, or one so many steps from that. Past
 * either end of the file it is an empty one. */
const Lexeme *lexeme_at(Spot spot, int steps);
/* All the Lexemes of a range, but for comments. The caller unrefs the array. */
GArray *lexemes_in(Texts *texts, CXSourceRange range);
/* The Lexemes of the body of one of the program's macros, and of the macros that it names. */
const GArray *macro_words(Texts *texts, const char *name);
/* Adds the words from one spot up to another, with those that their macros hold, to a set. */
void gather_words(Texts *texts, Spot start, Spot end, GHashTable *words);
