/* Where a team has fewer cores than threads, whichever member runs first takes every piece that
 * fits in its time slice. With a core each, they would have taken turns. So between two barriers,
 * the pieces are dealt again, always to the member with the least to do. */
#include "planner/threads/replay/pieces.h"

#include <math.h>

/* Beyond this many pieces for each member, they are dealt several at a time. */
enum { DEAL_LIMIT = 64 };

typedef struct {
    int arrival; /* its act at the barrier */
    int first;   /* its first act in the phase */
    double fixed, held, dealt;
    double count; /* of the pieces that it held */
} Member;

typedef struct {
    GArray *acts; /* of int */
    double count;
    int stretch;
} Pool;

static void gather(const Scene *scene, Member *member, Pool *pool)
{
    for (int i = member->arrival; i != NO_ACT; i = scene->acts[i].previous) {
        const Act *act = &scene->acts[i];
        if (i != member->arrival && (act->kind == STEP_BARRIER || act->flags & STEP_JOINS_TEAM))
            break;
        member->first = i;
        if (act->kind != STEP_PIECES) {
            member->fixed += act->work + act->sleep;
            continue;
        }
        member->held += act->work;
        member->count += act->count;
        g_array_append_val(pool->acts, i);
        pool->count += act->count;
        pool->stretch = act->stretch;
    }
}

static void deal(const Act *act, Member *members, guint count, const Pool *pool)
{
    int deals = (int)fmax(1, act->count * fmin(1, (double)DEAL_LIMIT * count / pool->count));
    for (int i = 0; i < deals; i++) {
        Member *idlest = members;
        for (Member *member = members; member < members + count; member++)
            if (member->fixed + member->dealt < idlest->fixed + idlest->dealt)
                idlest = member;
        idlest->dealt += (double)act->work / deals;
    }
}

static int compare_indexes(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

/* A member does less in each of its pieces, or more just before the barrier. */
static void settle(Scene *scene, const Member *member, const Pool *pool)
{
    Act *arrival = &scene->acts[member->arrival];
    if (member->dealt >= member->held) {
        if (member->dealt - member->held > arrival->work)
            arrival->stretch = pool->stretch;
        arrival->work += (float)(member->dealt - member->held);
        return;
    }
    for (Act *act = &scene->acts[member->first]; act != arrival; act = &scene->acts[act->next])
        if (act->kind == STEP_PIECES)
            act->work *= (float)(member->dealt / member->held);
}

static void share_out_phase(Scene *scene, GArray *team)
{
    Member *members = (Member *)team->data;
    g_autoptr(GArray) acts = g_array_new(FALSE, FALSE, sizeof(int));
    Pool pool = {.acts = acts};
    double most_held = 0;
    for (guint i = 0; i < team->len; i++) {
        gather(scene, &members[i], &pool);
        most_held = fmax(most_held, members[i].count);
    }
    /* One piece each may be a static schedule that was chosen at run time. */
    if (most_held <= 1)
        return;
    g_array_sort(acts, compare_indexes);
    for (guint i = 0; i < acts->len; i++)
        deal(&scene->acts[g_array_index(acts, int, i)], members, team->len, &pool);
    for (guint i = 0; i < team->len; i++)
        settle(scene, &members[i], &pool);
}

void pieces_share_out(Scene *scene, int recorded_cores)
{
    g_autofree GArray **teams = g_new0(GArray *, scene->barrier_sizes->len);
    for (int i = 0; i < scene->act_count; i++) {
        const Act *act = &scene->acts[i];
        int size =
            act->kind == STEP_BARRIER ? g_array_index(scene->barrier_sizes, int, act->target) : 0;
        if (size <= recorded_cores)
            continue;
        if (!teams[act->target])
            teams[act->target] = g_array_new(FALSE, FALSE, sizeof(Member));
        GArray *team = teams[act->target];
        g_array_append_vals(team, &(Member){.arrival = i}, 1);
        if ((int)team->len == size) {
            share_out_phase(scene, team);
            g_array_unref(team);
        }
    }
}
