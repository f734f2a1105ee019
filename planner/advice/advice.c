/* Chooses between a pragma and a change for one loop. */
#include "planner/advice/advice.h"

struct Adviser {
    GHashTable *texts; /* path -> GBytes */
};

Adviser *adviser_new(void)
{
    Adviser *adviser = g_new0(Adviser, 1);
    adviser->texts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return adviser;
}

void adviser_free(Adviser *adviser)
{
    if (!adviser)
        return;
    g_hash_table_unref(adviser->texts);
    g_free(adviser);
}

void adviser_add_source(Adviser *adviser, const char *path, const char *text, size_t length)
{
    g_hash_table_insert(adviser->texts, g_strdup(path), g_bytes_new_static(text, length));
}

Advice adviser_advise(Adviser *adviser, const AdviceRequest *request)
{
    bool has_text = request->file && g_hash_table_contains(adviser->texts, request->file);
    return (Advice){
        .change = g_strdup(has_text ? "check which variables the loop shares"
                                    : "the profile holds no source text for this loop"),
        .collapse = 1,
    };
}

void advice_clear(Advice *advice)
{
    g_clear_pointer(&advice->pragma, g_free);
    g_clear_pointer(&advice->change, g_free);
    g_clear_pointer(&advice->note, g_free);
}
