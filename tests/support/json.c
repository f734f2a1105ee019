/* Reads the JSON that a command printed. */
#include "tests/support/harness.h"

static void release_json(void *value)
{
    json_decref(value);
}

json_t *json_of(Run run)
{
    json_error_t error;
    json_t *root = json_loads(output_of(run), JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(root, "bad JSON at line %d: %s\n%.2000s", error.line, error.text, run.out);
    return keep(root, release_json);
}

json_t *json_at(json_t *root, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, ".", -1);
    json_t *value = root;
    for (char **step = steps; *step; step++) {
        value = json_is_array(value) ? json_array_get(value, g_ascii_strtoull(*step, NULL, 10))
                                     : json_object_get(value, *step);
        ck_assert_msg(value, "the JSON has no '%s' in %s", *step, path);
    }
    return value;
}

double json_number_at(json_t *root, const char *path)
{
    json_t *value = json_at(root, path);
    ck_assert_msg(json_is_number(value), "%s is not a number", path);
    return json_number_value(value);
}

const char *json_string_at(json_t *root, const char *path)
{
    json_t *value = json_at(root, path);
    ck_assert_msg(json_is_string(value), "%s is not a string", path);
    return json_string_value(value);
}
