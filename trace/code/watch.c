#include "trace/code/watch.h"

WatchResult *watch_result_new(const Watch *watch)
{
    WatchResult *result = g_new(WatchResult, 1);
    *result = (WatchResult){
        .watch = watch,
        .exit_branches = g_array_new(false, false, sizeof(uint64_t)),
        .conflicts = g_ptr_array_new_with_free_func(g_free),
        .updates = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .pairs = g_array_new(false, false, sizeof(CallPair)),
    };
    return result;
}

void watch_result_free(WatchResult *result)
{
    g_array_unref(result->exit_branches);
    g_array_unref(result->pairs);
    g_ptr_array_unref(result->conflicts);
    g_hash_table_unref(result->updates);
    g_free(result);
}
