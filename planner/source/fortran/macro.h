/* Expands the preprocessor's macros in Fortran, line by line, as its traditional mode does. */
#pragma once

typedef struct FortranMacros FortranMacros;

FortranMacros *fortran_macros_new(void);
void fortran_macros_free(FortranMacros *macros);
/* Takes any line that begins with `#`. */
void fortran_macros_obey(FortranMacros *macros, const char *line);
/* The caller frees it. A macro whose text is in doubt is kept, behind a character that no
 * statement can hold, so that its statement counts as unread. */
char *fortran_macros_expand(FortranMacros *macros, const char *line);
/* Obeys a `#define` as if the command line gave it, so that no default replaces it. */
void fortran_macros_impose(FortranMacros *macros, const char *line);
