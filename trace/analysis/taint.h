/* The state of the taint analysis in follow.c: a tag for each carried value, and the tags that each
 * register and spill slot holds. Sets of tags are bit masks. */
#pragma once

#include "trace/analysis/state.h"

typedef struct {
    int location;
    Taint taint;
} SavedTaint;

static inline uint64_t bit(unsigned index)
{
    return UINT64_C(1) << index;
}

static inline uint64_t low_bytes(uint64_t count)
{
    return count >= 64 ? UINT64_MAX : bit(count) - 1;
}

static inline void follower_set_register(Follower *follower, int location, Taint taint)
{
    follower->registers[location] = taint;
    if (location < LOCATION_COUNT)
        follower->watched =
            (follower->watched & ~bit(location)) | (taint.tags || taint.unread ? bit(location) : 0);
}

static inline Taint taint_without(Taint taint, uint64_t tags)
{
    taint.tags &= ~tags;
    taint.folded &= ~tags;
    taint.stepped &= ~tags;
    return taint;
}

static inline Taint taint_join(Taint first, Taint second)
{
    uint64_t mixed = (first.tags & ~first.folded) | (second.tags & ~second.folded);
    return (Taint){first.tags | second.tags, (first.folded | second.folded) & ~mixed,
                   (first.stepped | second.stepped) & ~mixed, first.bytes | second.bytes, 0};
}

static inline bool is_in_own_frame(const TraceWalk *walk, const Level *level, uint64_t address)
{
    uint64_t top = walk_activation_at(walk, level->depth)->return_slot;
    const uint64_t largest_frame = 1 << 20;
    return address >= level->frame.stack_pointer - ABI_RED_ZONE_BYTES &&
           address < (top ? top : level->frame.stack_pointer + largest_frame);
}

void follower_init(Follower *follower);
void follower_clear(Follower *follower);

/* For a value loaded from `home`, or with 0 for a register's. Returns 0 where no tag is free. */
uint64_t follow_new_tag(TraceWalk *walk, Conflict *conflict, int level, uint64_t home);
/* Tags the result registers, among those `written`, of a call that has returned. */
void follow_result(TraceWalk *walk, int level, Conflict *conflict, uint64_t written);
/* Adds the taint of the spill slots in a range. */
void follow_load_spill(TraceWalk *walk, ByteRange range, Taint *taint);
/* Marks the conflicts of these tags as true dependences. */
void follow_use(TraceWalk *walk, uint64_t tags);
/* Finds or adds the record of a store. */
CarriedUpdate *follow_update(WatchResult *result, uint64_t instruction);
/* Forgets a level's tags. */
void follow_end_level(TraceWalk *walk, int index);

uint64_t tags_in_use(const Follower *follower);
uint64_t tags_of_level(const Follower *follower, int level);
void tags_remove_from_spills(Follower *follower, uint64_t tags);
void tags_free_piled(TraceWalk *walk);
