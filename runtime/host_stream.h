/* The checks of a stream's entry points, whose samples have HOST_INPUTS slots and whose windows HOST_WINDOW samples. */

#define PUT_FLOATS(at) memcpy(at, probabilities, sizeof probabilities)
#define PUT_PARTS(at) for (int i = 0; i < HOST_CLASSES; i++) (at)[i] = parts[i]

/* A sample has one more slot, which says whether to reset first. Each answer takes the next free row of `out`:
 * the class, the sample's number, the measures and the probabilities. The last row is marked as taken. */
#define CHECK_PUSH(suffix, type, shares, put)                                                        \
    EXPORTED void check_push##suffix(const void *rows, size_t count, uint32_t *out, size_t width)    \
    {                                                                                                \
        static NAMED(stream) stream;                                                                 \
        const type *row = rows;                                                                      \
        for (size_t at = 0; at < count && *out; at++, row += HOST_INPUTS + 1) {                      \
            if (row[HOST_INPUTS]) {                                                                  \
                memset(&stream, 0xa5, sizeof stream);                                                \
                NAMED(reset)(&stream);                                                               \
            }                                                                                        \
            int answer = NAMED(push##suffix)(&stream, row);                                          \
            if (answer == -1 && row[HOST_INPUTS])                                                    \
                answer = NAMED(last_proba##suffix)(&stream, shares);                                 \
            if (answer == -1)                                                                        \
                continue;                                                                            \
            out[0] = NAMED(last_proba##suffix)(&stream, shares) == answer ? answer : -1;             \
            out[1] = at;                                                                             \
            for (int i = 0; i < HOST_SLOTS; i++)                                                     \
                out[2 + i] = stream.measures[i];                                                     \
            put(out + 2 + HOST_SLOTS);                                                               \
            out += width;                                                                            \
        }                                                                                            \
    }

/* A row is a window. */
#define CHECK_WINDOW(suffix, type, shares, put)                                                      \
    EXPORTED void check_window##suffix(const void *rows, size_t count, uint32_t *out, size_t width)  \
    {                                                                                                \
        for (const type *row = rows; count--; row += HOST_WINDOW * HOST_INPUTS, out += width) {      \
            out[0] = NAMED(predict##suffix)(row);                                                    \
            out[1] = NAMED(predict_proba##suffix)(row, shares);                                      \
            put(out + 2);                                                                            \
        }                                                                                            \
    }

CHECK_PUSH(, float, probabilities, PUT_FLOATS)
CHECK_PUSH(_int, NAMED(int), parts, PUT_PARTS)
CHECK_WINDOW(, float, probabilities, PUT_FLOATS)
CHECK_WINDOW(_int, NAMED(int), parts, PUT_PARTS)
