#include "planner/edits/sharing_class.h"

static bool is_named(const Dependence *dependence, const char *pattern)
{
    return dependence->name &&
           g_regex_match_simple(pattern, dependence->name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

SharingClass sharing_class_of(const Dependence *dependence)
{
    if ((dependence->kind == DEPENDENCE_FLOW || dependence->kind == DEPENDENCE_STATE) &&
        is_named(dependence, "rand|seed|rng|mersenne|xorshift|lcg"))
        return SHARING_GENERATOR;
    switch (dependence->kind) {
    case DEPENDENCE_FLOW:
        return SHARING_VALUE;
    case DEPENDENCE_ANTI:
    case DEPENDENCE_OUTPUT:
        return SHARING_OVERWRITE;
    case DEPENDENCE_EXIT:
        return SHARING_EXIT;
    case DEPENDENCE_REDUCTION:
        return SHARING_TOTAL;
    case DEPENDENCE_PRIVATE:
        return SHARING_SCRATCH;
    case DEPENDENCE_STATE:
        break;
    }
    if (is_named(dependence, "printf|put[cs]?\\b|putchar|write|ostream|<<|flush|endl"))
        return SHARING_OUTPUT;
    return is_named(dependence, "scanf|get(c|char|s|line)\\b|read|istream|>>")
               ? SHARING_INPUT
               : SHARING_LIBRARY_STATE;
}

const char *sharing_class_name(SharingClass class)
{
    static const char *const NAMES[] = {
        [SHARING_VALUE] = "running value", [SHARING_OVERWRITE] = "overwritten memory",
        [SHARING_TOTAL] = "total",         [SHARING_SCRATCH] = "scratch",
        [SHARING_OUTPUT] = "output",       [SHARING_INPUT] = "input",
        [SHARING_GENERATOR] = "generator", [SHARING_LIBRARY_STATE] = "library state",
        [SHARING_EXIT] = "exit",
    };
    return NAMES[class];
}
