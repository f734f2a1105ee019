/* `kremperf threads --json`. */
#include "cli/document.h"
#include "cli/threads/view.h"

#include <math.h>

static json_t *place_json(const ThreadPlace *place, double share)
{
    return json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o}", "share", document_number(share), "kind",
                     place_kind_name(place->kind), "region",
                     document_number(place->region ? (double)place->region->id : NAN), "function",
                     document_text(place->function), "file", document_text(place->file), "line",
                     document_number(place->line ? (double)place->line : NAN), "lock",
                     document_text(place->lock));
}

static void put_losses(json_t *document, const LostCycles *cycles)
{
    json_t *lost = json_object(), *charges = json_object();
    for (Loss loss = 0; loss < LOSS_COUNT; loss++) {
        json_t *places = json_array();
        for (guint i = 0; i < cycles->charges[loss]->len; i++) {
            const Charge *charge = &g_array_index(cycles->charges[loss], Charge, i);
            if (charge->amount >= THREADS_LEAST_SHARE / 10)
                json_array_append_new(places, place_json(&charge->place, charge->amount));
        }
        json_object_set_new(lost, loss_key(loss), document_number(cycles->lost[loss]));
        json_object_set_new(charges, loss_key(loss), places);
    }
    json_object_set_new(document, "lost", lost);
    json_object_set_new(document, "charges", charges);
}

static json_t *curve_json(const GArray *curve)
{
    json_t *points = json_array();
    for (guint i = 0; i < curve->len; i++) {
        const CurvePoint *point = &g_array_index(curve, CurvePoint, i);
        json_array_append_new(points, json_pack("{s:i, s:o}", "cores", point->cores, "seconds",
                                                document_number(point->seconds)));
    }
    return points;
}

static json_t *critical_path_json(const GArray *path)
{
    json_t *regions = json_array();
    for (guint i = 0; i < path->len; i++) {
        const CriticalRegion *critical = &g_array_index(path, CriticalRegion, i);
        json_t *region = place_json(&critical->place, critical->path_share);
        json_object_set_new(region, "seconds_if_twice_as_fast",
                            document_number(critical->seconds_if_halved));
        json_array_append_new(regions, region);
    }
    return regions;
}

static json_t *threads_json(const GArray *threads, const VirtualRun *run)
{
    json_t *rows = json_array();
    for (guint i = 0; i < threads->len; i++) {
        const TracedThread *thread = &g_array_index(threads, TracedThread, i);
        const double *seconds = run->threads[i].seconds;
        json_array_append_new(rows,
                              json_pack("{s:i, s:i, s:o, s:o, s:o, s:o, s:o}", "pid", thread->pid,
                                        "tid", thread->tid, "name", document_text(thread->name),
                                        "busy_seconds", document_number(run->threads[i].work),
                                        "lock_seconds", document_number(seconds[ACTIVITY_LOCK]),
                                        "wait_seconds", document_number(seconds[ACTIVITY_WAIT]),
                                        "sleep_seconds", document_number(seconds[ACTIVITY_SLEEP])));
    }
    return rows;
}

static json_t *run_json(const ThreadRecording *recording)
{
    const TraceFacts *facts = &recording->trace->facts;
    return json_pack("{s:o, s:i, s:i, s:b, s:o}", "seconds",
                     document_number(recording->script->seconds), "cores", recording->cores,
                     "busy_threads", recording->busy_threads, "has_edges", facts->has_edges,
                     "dropped", document_number((double)facts->dropped));
}

static json_t *what_if_json(const WhatIf *what_if)
{
    if (!what_if->region)
        return json_null();
    return json_pack("{s:o, s:o, s:o}", "region", document_text(what_if->region), "faster",
                     document_number(what_if->factor), "seconds",
                     document_number(what_if->seconds));
}

json_t *threads_view_json(const ThreadsView *view)
{
    const LostCycles *cycles = view->cycles;
    const Prospects *prospects = view->prospects;
    json_t *document =
        json_pack("{s:i, s:i, s:o, s:o}", "schema", 1, "cores", cycles->cores, "useful",
                  document_number(cycles->useful), "predicted_seconds",
                  document_number(cycles->cores == view->cores ? cycles->seconds : NAN));
    put_losses(document, cycles);
    json_t *notes = json_array();
    for (guint i = 0; i < prospects->notes->len; i++)
        json_array_append_new(notes, document_text(prospects->notes->pdata[i]));
    json_object_update_new(
        document,
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "run", run_json(view->recording),
                  "unlimited_seconds", document_number(prospects->unlimited_seconds), "curve",
                  curve_json(prospects->curve), "critical_path",
                  critical_path_json(prospects->critical_path), "what_if",
                  what_if_json(&view->what_if), "balance", document_number(prospects->balance),
                  "threads", threads_json(view->recording->trace->threads, cycles->run), "notes",
                  notes));
    return document;
}
