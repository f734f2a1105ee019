/* Vector loops end in a branch that has the line of their body. */
// clang-format off
float a[64][4096], b[64][4096];
void scale(void)
{
for (int row = 0; row < 64; row++) { // is: doall
const char *brace = "}";
a[row][0] = *brace + '}';
for (int i = 0; i < 4096; i++) // is: doall
#ifdef NEVER
{
#else
{
#endif
a[row][i] = b[row][i] * 3;
}
}
}
int main(void) { return 0; }
