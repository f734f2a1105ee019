#include "static/cfg/reshape.h"

int *cfg_add_block(Cfg *cfg, CfgBlock block, int successor_count)
{
    int number = cfg->block_count++;
    int first = cfg->flow.first[number];
    cfg->blocks = g_renew(CfgBlock, cfg->blocks, cfg->block_count);
    cfg->blocks[number] = block;
    cfg->flow.node_count = cfg->block_count;
    cfg->flow.first = g_renew(int, cfg->flow.first, cfg->block_count + 1);
    cfg->flow.first[cfg->block_count] = first + successor_count;
    cfg->flow.targets = g_renew(int, cfg->flow.targets, first + successor_count);
    return cfg->flow.targets + first;
}
