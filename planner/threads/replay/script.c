/* Prepares each window of a trace as a scene. */
#include "planner/threads/replay/script.h"

#include "planner/threads/replay/pieces.h"
#include "planner/threads/replay/polling.h"

#include <math.h>

/* A few stray samples in a waiting loop say little about a stretch. */
static const double notable_spinning = 0.02;

static double *spinning_shares(const ThreadTrace *trace)
{
    guint count = trace->stretches->len;
    double *shares = g_new0(double, count);
    g_autofree double *sampled = g_new0(double, count);
    for (guint i = 0; i < trace->costs->len; i++) {
        const StretchCost *cost = &g_array_index(trace->costs, StretchCost, i);
        shares[cost->stretch] += cost->spinning_seconds;
        sampled[cost->stretch] += cost->seconds;
    }
    for (guint i = 0; i < count; i++)
        shares[i] = shares[i] > notable_spinning * sampled[i] ? fmin(1, shares[i] / sampled[i]) : 0;
    return shares;
}

/* Numbers the objects from 0, in the order in which they appear. */
static int number_of(GHashTable *numbers, uint32_t object)
{
    int number = GPOINTER_TO_INT(g_hash_table_lookup(numbers, GUINT_TO_POINTER(object)));
    if (number == 0) {
        number = (int)g_hash_table_size(numbers) + 1;
        g_hash_table_insert(numbers, GUINT_TO_POINTER(object), GINT_TO_POINTER(number));
    }
    return number - 1;
}

static void find_targets(Scene *scene, const Window *window, const TraceStep *steps)
{
    g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) barriers = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < scene->act_count; i++) {
        Act *act = &scene->acts[i];
        uint32_t peer = steps[i].peer - (uint32_t)window->first_number;
        act->target = NO_ACT;
        if (act->kind == STEP_WAIT && peer < (uint32_t)scene->act_count) {
            act->target = (int)peer;
        } else if (act->kind == STEP_HOLD) {
            act->target = number_of(locks, steps[i].object);
        } else if (act->kind == STEP_BARRIER) {
            act->target = number_of(barriers, steps[i].object);
            g_array_set_size(scene->barrier_sizes, g_hash_table_size(barriers));
            g_array_index(scene->barrier_sizes, int, act->target)++;
        }
        scene->finish_count += act->kind == STEP_FINISH;
    }
    scene->lock_count = (int)g_hash_table_size(locks);
}

static void link_threads(Scene *scene, int thread_count)
{
    for (int thread = 0; thread < thread_count; thread++)
        scene->first_acts[thread] = NO_ACT;
    for (int i = scene->act_count - 1; i >= 0; i--) {
        Act *act = &scene->acts[i];
        act->previous = NO_ACT;
        act->next = scene->first_acts[act->thread];
        if (act->next != NO_ACT)
            scene->acts[act->next].previous = i;
        scene->first_acts[act->thread] = i;
    }
}

static void measure_episodes(Scene *scene, int thread_count)
{
    g_autofree float *longest = g_new0(float, thread_count);
    for (int i = scene->act_count - 1; i >= 0; i--) {
        Act *act = &scene->acts[i];
        const Act *rest = act_ends_episode(act) ? NULL : &scene->acts[act->next];
        act->episode_left = act->work + (rest ? rest->episode_left : 0);
        if (rest && longest[act->thread] > act->work) {
            act->episode_stretch = rest->episode_stretch;
        } else {
            act->episode_stretch = act->stretch;
            longest[act->thread] = act->work;
        }
    }
}

static void build_scene(Script *script, Scene *scene, const Window *window, const TraceStep *steps,
                        const double *spinning)
{
    scene->act_count = window->step_count;
    scene->acts = g_new(Act, scene->act_count);
    scene->first_acts = g_new(int, script->thread_count);
    scene->barrier_sizes = g_array_new(FALSE, TRUE, sizeof(int));
    scene->weight = window->weight;
    for (int i = 0; i < scene->act_count; i++) {
        const TraceStep *step = &steps[i];
        float spun = step->work * (float)spinning[step->stretch];
        /* Of a sleep that began in an earlier window, only the rest belongs here. */
        float elapsed = (float)fmax(0, step->end - window->start);
        float before = (float)fmax(0, window->start - step->end);
        scene->acts[i] = (Act){
            .work = step->work - spun,
            .overhead = step->overhead + spun,
            .sleep = fminf(step->sleep, elapsed),
            .timeout = fmaxf(0, step->timeout - before),
            .thread = (int)step->thread,
            .stretch = (int)step->stretch,
            .count = step->count,
            .kind = step->kind,
            .flags = step->flags,
        };
        scene->work += scene->acts[i].work;
        script->delay += step->delay * window->weight;
        script->spinning += spun * window->weight;
    }
    script->work += scene->work * window->weight;
    script->seconds += (window->end - window->start) * window->weight;
    find_targets(scene, window, steps);
    link_threads(scene, script->thread_count);
    polling_relax(scene, steps, script->thread_count);
}

Script *script_new(const ThreadTrace *trace, int recorded_cores)
{
    Script *script = g_new0(Script, 1);
    script->trace = trace;
    script->thread_count = (int)trace->threads->len;
    script->stretch_count = (int)trace->stretches->len;
    script->scene_count = (int)trace->windows->len;
    script->scenes = g_new0(Scene, script->scene_count);
    g_autofree double *spinning = spinning_shares(trace);
    int first_step = 0;
    for (int i = 0; i < script->scene_count; i++) {
        const Window *window = &g_array_index(trace->windows, Window, i);
        Scene *scene = &script->scenes[i];
        const TraceStep *steps =
            window->step_count ? &g_array_index(trace->steps, TraceStep, first_step) : NULL;
        build_scene(script, scene, window, steps, spinning);
        scene->is_last = i == script->scene_count - 1;
        pieces_share_out(scene, recorded_cores);
        measure_episodes(scene, script->thread_count);
        first_step += window->step_count;
    }
    return script;
}

void script_free(Script *script)
{
    if (!script)
        return;
    for (int i = 0; i < script->scene_count; i++) {
        g_free(script->scenes[i].acts);
        g_free(script->scenes[i].first_acts);
        g_array_unref(script->scenes[i].barrier_sizes);
    }
    g_free(script->scenes);
    g_free(script);
}
