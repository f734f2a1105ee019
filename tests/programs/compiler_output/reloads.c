/* The stores may change the bounds, so clang loads them again after each row and carries them. */
int extent[3];

void clear(char *cube)
{
    for (int i = 1; i < extent[0] - 1; i++)     // is: unknown
        for (int j = 1; j < extent[1] - 1; j++) // is: unknown
            for (int k = 1; k < extent[2] - 1; k++)
                cube[i * 10000L + j * 100 + k] = 0;
}

int main(void)
{
    return 0;
}
