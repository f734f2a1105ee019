/* The way from a variable to some memory. */
#include "planner/accesses/path.h"

#include <glib.h>
#include <string.h>

static const char STEP_KINDS[] = ".[>";

const char *path_empty(void)
{
    return g_intern_static_string("");
}

const char *path_step(const char *path, char kind, const char *text)
{
    /* A walk along a linked structure would make it longer with each pass. */
    enum { MAX_LENGTH = 200 };
    if (strlen(path) > MAX_LENGTH && (kind != '>' || path_indirections(path) > 0))
        return path;
    g_autofree char *longer = g_strconcat(path, (char[]){kind, '\0'}, text, NULL);
    return g_intern_string(longer);
}

const char *path_widened(const char *path)
{
    const char *last = strrchr(path, '[');
    if (!last || strpbrk(last + 1, STEP_KINDS))
        return path_step(path, '[', "*");
    g_autofree char *array = g_strndup(path, last - path);
    return path_step(array, '[', "*");
}

int path_indirections(const char *path)
{
    int count = 0;
    for (; *path; path++)
        count += *path == '>';
    return count;
}

bool paths_overlap(const char *left, const char *right)
{
    if (path_indirections(left) != path_indirections(right))
        return false;
    while (*left && *left == *right) {
        size_t one = 1 + strcspn(left + 1, STEP_KINDS);
        size_t other = 1 + strcspn(right + 1, STEP_KINDS);
        if (left[1] != '*' && right[1] != '*' && (one != other || memcmp(left, right, one) != 0))
            return false;
        left += one;
        right += other;
    }
    /* A container's size is apart from its elements, but `p->x` is `p[0].x`. */
    return !*left || !*right || (strcmp(left, ".size") != 0 && strcmp(right, ".size") != 0);
}
