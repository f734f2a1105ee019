long work(long seed)
{
    double level = (double)seed;
    for (int i = 0; i < 600000; i++)
        level = 1 / (1 + level);
    return seed + (level > 2);
}
