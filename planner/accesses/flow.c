/* Definite assignment, as lists that share their tails. */
#include "planner/accesses/flow.h"

#include "planner/accesses/path.h"

struct Written {
    const Written *earlier;
    size_t length;
    const TracedVariable *variable;
    const char *path;
    Cover cover;
};

static size_t length_of(const Written *written)
{
    return written ? written->length : 0;
}

static Cover exact_cover(const Written *written, const Written *wanted)
{
    for (; written; written = written->earlier)
        if (written->variable == wanted->variable && written->path == wanted->path)
            return written->cover;
    return COVER_NONE;
}

Flow flow_write(GPtrArray *pool, Flow flow, const TracedVariable *variable, const char *path,
                Cover cover)
{
    Written added = {flow.written, length_of(flow.written) + 1, variable, path, cover};
    if (flow.is_reachable && cover > exact_cover(flow.written, &added)) {
        flow.written = g_memdup2(&added, sizeof added);
        g_ptr_array_add(pool, (gpointer)flow.written);
    }
    return flow;
}

Cover flow_cover(Flow flow, const TracedVariable *variable, const char *path)
{
    Cover cover = flow.is_reachable ? COVER_NONE : COVER_WHOLE;
    for (const Written *written = flow.written; written; written = written->earlier)
        if (written->variable == variable && paths_overlap(written->path, path))
            cover = MAX(cover, written->cover);
    return cover;
}

static Flow keep_shared(GPtrArray *pool, Flow joined, const Written *own, const Written *tail,
                        Flow other, JoinKind kind)
{
    for (; own != tail; own = own->earlier) {
        Cover cover = MIN(own->cover, flow_cover(other, own->variable, own->path));
        if (kind == JOIN_UNIFORM || (kind == JOIN_SWEEP && *own->path))
            cover = MAX(cover, COVER_PARTIAL);
        joined = flow_write(pool, joined, own->variable, own->path, cover);
    }
    return joined;
}

Flow flow_join(GPtrArray *pool, Flow left, Flow right, JoinKind kind)
{
    if (!left.is_reachable || !right.is_reachable)
        return left.is_reachable ? left : right;
    const Written *one = left.written;
    const Written *other = right.written;
    while (one != other) {
        if (one && length_of(one) >= length_of(other))
            one = one->earlier;
        else if (other)
            other = other->earlier;
    }
    Flow joined = {one, true};
    joined = keep_shared(pool, joined, left.written, one, right, kind);
    return keep_shared(pool, joined, right.written, one, left, kind);
}
