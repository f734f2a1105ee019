/* Reads a file line by line, for its pragmas and for the text that other macros would compile. */
#pragma once

#include "frontend/text.h"

/* Sets the lexemes of a file's Text, and adds to the unit's tokens, hidden names and guessed
 * branches. */
void directives_read(Texts *texts, CXFile file);
