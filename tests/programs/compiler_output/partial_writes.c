/* Instructions that write a part of a register, and keep the rest from the iteration before. */
enum { N = 1000 };
int in[N];
unsigned char bytes[N];
double out[N];

void byte_through_select(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        int flag, other = in[i] * 3;
        __asm__ volatile("movb $1, %b0; test %1, %1; cmovs %1, %0" : "=&q"(flag) : "r"(other));
        bytes[i] = flag;
    }
}

void flag_through_sum(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        int flag;
        __asm__ volatile("test %1, %1; setg %b0; add %1, %0" : "=&q"(flag) : "r"(in[i]));
        bytes[i] = flag;
    }
}

void flag_through_mask(void)
{
    for (int i = 0; i < N; i++) { // is: doall
        int flag;
        __asm__ volatile("test %1, %1; setg %b0; or %1, %0; and $0xf1, %0"
                         : "=&q"(flag)
                         : "r"(in[i]));
        in[i] = flag;
    }
}

void upper_bytes_are_used(void)
{
    int kept = 0;
    for (int i = 0; i < N; i++) { // is: serial kept
        __asm__ volatile("test %1, %1; setg %b0; add %1, %0" : "+q"(kept) : "r"(in[i]));
        in[i] = kept;
    }
}

void low_half(void)
{
    for (int i = 0; i < N; i++) // is: doall
        __asm__ volatile("movlps %0, %%xmm0; mulps %%xmm0, %%xmm0; movlps %%xmm0, %0"
                         : "+m"(out[i])
                         :
                         : "xmm0");
}

void scalar_lanes(void)
{
    for (int i = 0; i < N; i++) // is: doall
        __asm__ volatile("cvtsi2sdl %1, %%xmm0; sqrtsd %%xmm0, %%xmm1; movsd %%xmm1, %0"
                         : "=m"(out[i])
                         : "m"(in[i])
                         : "xmm0", "xmm1");
}

void inserted_lane(void)
{
    for (int i = 0; i < N; i++) // is: doall
        __asm__ volatile("pinsrd $0, %0, %%xmm1; paddd %%xmm1, %%xmm1; movd %%xmm1, %0"
                         : "+m"(in[i])
                         :
                         : "xmm1");
}

void byte_counter(void)
{
    unsigned char shade = 7;
    for (int i = 0; i < N; i++) { // is: doall
        __asm__ volatile("addb $3, %0" : "+q"(shade));
        bytes[i] = shade;
    }
}

typedef struct {
    int count;
    unsigned hash;
} Digest;

Digest returned_in_upper_half(void)
{
    unsigned hash = 1;
    for (int i = 0; i < N; i++) // is: serial hash
        hash = hash * 31 + in[i];
    return (Digest){N, hash};
}

int main(void)
{
    return 0;
}
