/* C and C++ snippets, which leave out their `#include` lines. */
#include "tests/support/snippet.h"

#include "tests/support/harness.h"

#include <glob.h>

static const char *const C_HEADERS[][2] = {
    {"assert.h", "assert"},
    {"errno.h", "errno|E[A-Z]{3,}"},
    {"fenv.h", "FE_\\w+"},
    {"limits.h", "[A-Z]+_M(?:AX|IN)"},
    {"locale.h", "LC_\\w+|locale_t"},
    {"math.h", "NAN|INFINITY|signgam|sqrtf?|fabs|fmax|fmin|exp|log\\(|pow|sin|cos|floor|lgamma"},
    {"pthread.h", "pthread_\\w+"},
    {"setjmp.h", "jmp_buf"},
    {"signal.h", "SIG\\w+"},
    {"stdint.h", "u?int\\w+_t"},
    {"stdio.h", "FILE|std(?:err|out)|f?printf|puts|perror"},
    {"stdlib.h", "size_t|NULL|[cm]alloc|free|exit|abort|strto\\w+"},
    {"string.h", "mem(?:set|cpy)|str(?:len|error)"},
    {"sys/mman.h", "mmap"},
    {"sys/resource.h", "RLIMIT_\\w+"},
    {"unistd.h", "_exit"},
};

static const char *const CXX_HEADERS[][2] = {
    {"algorithm", "min|max|sort|transform|fill|copy|replace"},
    {"array", "array"},
    {"atomic", "atomic"},
    {"cmath", "sqrt|abs"},
    {"complex", "complex"},
    {"functional", "function"},
    {"iostream", "cout|cerr"},
    {"list", "list"},
    {"map", "map"},
    {"memory", "\\w+_ptr"},
    {"mutex", "mutex"},
    {"stdexcept", "\\w+_error|exception|out_of_range|invalid_argument"},
    {"string", "string"},
    {"utility", "swap|pair|move"},
    {"vector", "vector"},
};

static void include_where_used(GString *options, const char *text, const char *names,
                               const char *pattern)
{
    glob_t found = {0};
    if (g_regex_match_simple(names, text, G_REGEX_RAW, 0) &&
        glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        g_string_append_printf(options, "-include%s\n", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
}

const char *snippet_options(const char *path, const char *text)
{
    if (strstr(text, "! built with -fno-automatic"))
        return "-fno-automatic";
    if (!g_str_has_suffix(path, ".c") && !g_str_has_suffix(path, ".cpp"))
        return NULL;
    GString *options = g_string_new(NULL);
    for (size_t index = 0; index < G_N_ELEMENTS(C_HEADERS); index++)
        include_where_used(options, text, format_text("\\b(?:%s)\\b", C_HEADERS[index][1]),
                           format_text("/usr/include/{*-linux-gnu/,}%s", C_HEADERS[index][0]));
    for (size_t index = 0; index < G_N_ELEMENTS(CXX_HEADERS); index++)
        include_where_used(options, text, format_text("std::(?:%s)\\b", CXX_HEADERS[index][1]),
                           format_text("/usr/include/c++/*/%s", CXX_HEADERS[index][0]));
    return keep(g_string_free(options, FALSE), g_free);
}
