#include "trace/analysis/taint.h"

void follower_init(Follower *follower)
{
    follower->saved = g_array_new(false, false, sizeof(SavedTaint));
    follower->guards = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void follower_clear(Follower *follower)
{
    g_array_unref(follower->saved);
    g_hash_table_unref(follower->guards);
}

void tags_remove_from_spills(Follower *follower, uint64_t tags)
{
    for (int i = follower->spill_count - 1; i >= 0; i--) {
        follower->spills[i].taint = taint_without(follower->spills[i].taint, tags);
        if (!follower->spills[i].taint.tags)
            follower->spills[i] = follower->spills[--follower->spill_count];
    }
}

uint64_t tags_in_use(const Follower *follower)
{
    uint64_t tags = 0;
    FOR_EACH_BIT (location, follower->watched)
        tags |= follower->registers[location].tags;
    for (int i = 0; i < follower->spill_count; i++)
        tags |= follower->spills[i].taint.tags;
    for (guint i = 0; i < follower->saved->len; i++)
        tags |= g_array_index(follower->saved, SavedTaint, i).taint.tags;
    return tags;
}

static void forget(Follower *follower, uint64_t tags, unsigned unread_levels)
{
    FOR_EACH_BIT (location, follower->watched) {
        Taint taint = taint_without(follower->registers[location], tags);
        taint.unread &= ~unread_levels;
        follower_set_register(follower, location, taint);
    }
    for (guint i = 0; i < follower->saved->len; i++) {
        Taint *taint = &g_array_index(follower->saved, SavedTaint, i).taint;
        *taint = taint_without(*taint, tags);
        taint->unread &= ~unread_levels;
    }
    tags_remove_from_spills(follower, tags);
    follower->live_tags &= ~tags;
}

/* Frees tags where many have met in one register or spill. Several values of one conflict were then
 * folded into one total, which counts as a use. */
void tags_free_piled(TraceWalk *walk)
{
    enum { PILE = 8 };
    Follower *follower = &walk->follower;
    uint64_t piled = 0;
    FOR_EACH_BIT (location, follower->watched)
        if (__builtin_popcountll(follower->registers[location].tags) >= PILE)
            piled |= follower->registers[location].tags;
    for (int i = 0; i < follower->spill_count; i++)
        if (__builtin_popcountll(follower->spills[i].taint.tags) >= PILE)
            piled |= follower->spills[i].taint.tags;
    FOR_EACH_BIT (index, piled) {
        int alike = 0;
        FOR_EACH_BIT (other, piled)
            alike += follower->tags[other].conflict == follower->tags[index].conflict;
        if (alike > 1)
            follow_use(walk, bit(index));
    }
    FOR_EACH_BIT (index, piled)
        if (follower->tags[index].conflict->is_used)
            forget(follower, bit(index), 0);
}

uint64_t follow_new_tag(TraceWalk *walk, Conflict *conflict, int level, uint64_t home)
{
    Follower *follower = &walk->follower;
    if (follower->live_tags == UINT64_MAX) {
        walk->levels[level].result->has_lost_conflicts = true;
        return 0;
    }
    int index = __builtin_ctzll(~follower->live_tags);
    follower->tags[index] = (Tag){conflict, level, home, false};
    follower->live_tags |= bit(index);
    return bit(index);
}

void follow_use(TraceWalk *walk, uint64_t tags)
{
    FOR_EACH_BIT (index, tags) {
        const Tag *tag = &walk->follower.tags[index];
        Level *level = &walk->levels[tag->level];
        tag->conflict->is_used = true;
        /* A slot may yet turn out to be an induction variable. */
        level->result->is_carried |= !is_in_own_frame(walk, level, tag->home);
    }
}

CarriedUpdate *follow_update(WatchResult *result, uint64_t instruction)
{
    CarriedUpdate *update = g_hash_table_lookup(result->updates, GSIZE_TO_POINTER(instruction));
    if (!update) {
        update = g_new(CarriedUpdate, 1);
        *update = (CarriedUpdate){.only_steps = true};
        g_hash_table_insert(result->updates, GSIZE_TO_POINTER(instruction), update);
    }
    return update;
}

void follow_load_spill(TraceWalk *walk, ByteRange range, Taint *taint)
{
    const Follower *follower = &walk->follower;
    for (int i = 0; i < follower->spill_count; i++) {
        int64_t offset = (int64_t)(follower->spills[i].address - range.address);
        Taint spilt = follower->spills[i].taint;
        if (offset >= (int64_t)range.size || -offset >= (int64_t)follower->spills[i].size)
            continue;
        spilt.bytes = (offset >= 0 ? spilt.bytes << offset % 64 : spilt.bytes >> -offset % 64) &
                      low_bytes(range.size);
        if (spilt.bytes)
            *taint = taint_join(*taint, spilt);
    }
}

uint64_t tags_of_level(const Follower *follower, int level)
{
    uint64_t tags = 0;
    FOR_EACH_BIT (index, follower->live_tags)
        tags |= follower->tags[index].level == level ? bit(index) : 0;
    return tags;
}

void follow_end_level(TraceWalk *walk, int index)
{
    Follower *follower = &walk->follower;
    if (follower->live_tags || follower->watched || follower->saved->len)
        forget(follower, tags_of_level(follower, index), 1U << index);
}

void follow_result(TraceWalk *walk, int level, Conflict *conflict, uint64_t written)
{
    uint64_t tag = follow_new_tag(walk, conflict, level, 0);
    for (int i = 0; i < 2; i++) {
        const int results[] = {abi.integer_results[i], abi.float_results[i]};
        for (int j = 0; j < 2; j++)
            if (written & bit(results[j]))
                follower_set_register(&walk->follower, results[j],
                                      (Taint){tag, tag, 0, UINT64_MAX, 0});
    }
}
