/* The usual float features of a window, as sensor_peers.py makes them, for a forest to classify.
 * The build defines WINDOW, which is a power of two, CHANNELS, and `cosines`: WINDOW steps round the circle. */
#include <math.h>

#define BANDS 16

static void transform(float *re, float *im)
{
    for (int i = 1, j = 0; i < WINDOW; i++) {
        int bit = WINDOW / 2;
        for (; j & bit; bit >>= 1) j ^= bit;
        j ^= bit;
        if (i < j) {
            float kept = re[i];
            re[i] = re[j], re[j] = kept;
        }
    }
    for (int half = 1; half < WINDOW; half *= 2)
        for (int k = 0; k < half; k++) {
            int turn = k * (WINDOW / 2 / half);
            float c = cosines[turn], s = cosines[turn + WINDOW / 4];
            for (int a = k, b = k + half; a < WINDOW; a += 2 * half, b += 2 * half) {
                float x = re[b] * c - im[b] * s, y = re[b] * s + im[b] * c;
                re[b] = re[a] - x, im[b] = im[a] - y, re[a] += x, im[a] += y;
            }
        }
}

static void sort(int16_t *x)
{
    for (int gap = 40; gap; gap /= 3)
        for (int i = gap; i < WINDOW; i++) {
            int16_t value = x[i];
            int at = i;
            for (; at >= gap && x[at - gap] > value; at -= gap) x[at] = x[at - gap];
            x[at] = value;
        }
}

static void usual_features(const int16_t *samples, float *out)
{
    float means[CHANNELS], deviations[CHANNELS], re[WINDOW], im[WINDOW];
    int16_t sorted[WINDOW];
    for (int c = 0; c < CHANNELS; c++) {
        int32_t total = 0;
        float second = 0, third = 0, fourth = 0;
        for (int i = 0; i < WINDOW; i++) total += sorted[i] = samples[i * CHANNELS + c];
        means[c] = (float)total / WINDOW;
        for (int i = 0; i < WINDOW; i++) {
            float d = sorted[i] - means[c], square = d * d;
            second += square, third += square * d, fourth += square * square;
            re[i] = d, im[i] = 0;
        }
        float sd = deviations[c] = sqrtf(second / WINDOW) + 1e-3f;
        *out++ = means[c], *out++ = sd;
        *out++ = third / (WINDOW * sd * sd * sd), *out++ = fourth / (WINDOW * sd * sd * sd * sd);
        sort(sorted);
        for (int quarter = 0; quarter <= 4; quarter++) *out++ = sorted[(WINDOW - 1) * quarter / 4];
        transform(re, im);
        for (int band = 0, bin = 1; band < BANDS; band++) {
            float power = 1;
            for (int i = 0; i < WINDOW / 2 / BANDS; i++, bin++) power += re[bin] * re[bin] + im[bin] * im[bin];
            *out++ = logf(power);
        }
    }
    for (int a = 0; a < CHANNELS; a++)
        for (int b = a + 1; b < CHANNELS; b++) {
            int64_t products = 0;
            for (int i = 0; i < WINDOW; i++) products += samples[i * CHANNELS + a] * samples[i * CHANNELS + b];
            *out++ = ((float)products / WINDOW - means[a] * means[b]) / (deviations[a] * deviations[b]);
        }
}
