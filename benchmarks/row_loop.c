/* The obvious way to score a program: one row at a time, in floats. A peer for the walk's kernel. */
#include <stddef.h>

/* A program is (operator, feature, unused) triples. Returns the rows granted their wish, over all programs. */
long score_programs(const float *rows, size_t row_count, size_t features, const unsigned char *wishes,
                    const int *programs, size_t program_count, size_t steps)
{
    long granted = 0;
    for (size_t p = 0; p < program_count; ++p) {
        const int *program = programs + p * steps * 3;
        for (size_t r = 0; r < row_count; ++r) {
            const float *row = rows + r * features;
            float a = row[program[1]];
            for (size_t s = 1; s < steps; ++s) {
                float b = row[program[s * 3 + 1]];
                switch (program[s * 3]) {
                case 0: a += b; break;
                case 1: a -= b; break;
                case 2: a *= b; break;
                case 3: a = a < b ? a : b; break;
                case 4: a = a > b ? a : b; break;
                default: a = a > b ? a : -a;
                }
            }
            granted += (a >= 0.5f) == wishes[r];
        }
    }
    return granted;
}
