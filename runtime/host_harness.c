/* Runs emitted entry points over a batch of rows, for the host's side of verification.
 *
 * The build defines HOST_HEADER, HOST_SLOTS, HOST_CLASSES, HOST_SELF_TEST, and NAMED(x), which adds the
 * model's prefix. Each check fills `width` 32-bit words for each row: the class, then whatever else it reports.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include HOST_HEADER

/* The checks of rows run a stream's graph alone, on HOST_SLOTS measures. */
#ifdef HOST_INPUTS
#define GRAPH(x) NAMED(graph_##x)
#else
#define GRAPH NAMED
#endif

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

static uint32_t *next, *end;

void GRAPH(visit)(int node, int accumulator)
{
    if (next < end)
        *next++ = (uint32_t)node << 16 | (uint16_t)accumulator;
}

#define CHECK(name, type, statements)                                                       \
    EXPORTED void check_##name(const void *rows, size_t count, uint32_t *out, size_t width) \
    {                                                                                       \
        const type *row = rows;                                                             \
        for (; count--; row += HOST_SLOTS, out += width) {                                  \
            next = out + 1, end = out + width;                                              \
            statements;                                                                     \
        }                                                                                   \
    }

static float probabilities[HOST_CLASSES];
static uint16_t parts[HOST_CLASSES];

CHECK(predict_int, GRAPH(int), *out = GRAPH(predict_int)(row))
CHECK(predict_proba_int, GRAPH(int),
      *out = GRAPH(predict_proba_int)(row, parts);
      for (int i = 0; i < HOST_CLASSES; i++) out[1 + i] = parts[i])

#ifdef HOST_INPUTS
#include "host_stream.h"
#else
CHECK(predict, float, *out = NAMED(predict)(row))
CHECK(predict_proba, float,
      *out = NAMED(predict_proba)(row, probabilities);
      memcpy(out + 1, probabilities, sizeof probabilities))

/* Uneven pieces, so that every remainder of a vector loop runs. */
EXPORTED void check_predict_batch(const void *rows, size_t count, uint32_t *out, size_t width)
{
    for (size_t done = 0, piece = 0; done < count; done += piece, piece += piece < 20 ? 1 : piece) {
        piece = piece < count - done ? piece : count - done;
        NAMED(predict_batch)((const float *)rows + done * HOST_SLOTS, piece, (int *)out + done);
    }
}
#endif

/* A "row" here is a class index, and the words hold its label. */
EXPORTED void check_label(const void *rows, size_t count, uint32_t *out, size_t width)
{
    for (size_t i = 0; i < count; i++)
        strncpy((char *)(out + i * width), NAMED(label)((int)i), width * sizeof *out);
}

#if HOST_SELF_TEST
CHECK(self_test, float, *out = NAMED(self_test)())
#endif
