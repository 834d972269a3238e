/* Passes a traced model's visits and probabilities to the harness. NAMED(x) adds the model's prefix. */
#include <stdint.h>

#include CHIP_MODEL_HEADER

void chip_note(uint32_t value);

void NAMED(visit)(int node, int accumulator)
{
    chip_note((uint32_t)node << 16 | (uint16_t)accumulator);
}

#if CHIP_FLOATS
int traced_predict_proba(const float *row)
{
    static union {
        float shares[CHIP_CLASSES];
        uint32_t bits[CHIP_CLASSES];
    } out;
    const int answer = NAMED(predict_proba)(row, out.shares);
    for (int i = 0; i < CHIP_CLASSES; i++)
        chip_note(out.bits[i]);
    return answer;
}
#endif

int traced_predict_proba_int(const NAMED(int) *row)
{
    static uint16_t parts[CHIP_CLASSES];
    const int answer = NAMED(predict_proba_int)(row, parts);
    for (int i = 0; i < CHIP_CLASSES; i++)
        chip_note(parts[i]);
    return answer;
}
