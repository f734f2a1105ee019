#include "fuse/judge.h"

struct LoopCase {
    const Cfg *cfg;
    int loop;
};

struct Judge {
    GPtrArray *cases;
};

Judge *judge_new(G_GNUC_UNUSED CfgCache *cfgs, G_GNUC_UNUSED const JudgeOptions *options)
{
    Judge *judge = g_new0(Judge, 1);
    judge->cases = g_ptr_array_new_with_free_func(g_free);
    return judge;
}

void judge_free(Judge *judge)
{
    if (!judge)
        return;
    g_ptr_array_unref(judge->cases);
    g_free(judge);
}

LoopCase *judge_open_case(Judge *judge, const Cfg *cfg, int loop, G_GNUC_UNUSED int line)
{
    LoopCase *loop_case = g_new(LoopCase, 1);
    *loop_case = (LoopCase){cfg, loop};
    g_ptr_array_add(judge->cases, loop_case);
    return loop_case;
}

void judge_observe(G_GNUC_UNUSED Judge *judge, G_GNUC_UNUSED const Observation *observation,
                   G_GNUC_UNUSED const ActiveLoop *loops, G_GNUC_UNUSED int loop_count)
{
}

int judge_work(G_GNUC_UNUSED Judge *judge)
{
    return -1;
}

Finding judge_conclude(G_GNUC_UNUSED Judge *judge, G_GNUC_UNUSED LoopCase *const *cases,
                       G_GNUC_UNUSED int case_count)
{
    return finding_unknown("dependences are not analysed");
}
