/* Makes the harness push its rows as samples. A row's last slot says whether to reset first.
 *
 * The size of the state is printed first, as "@SIZE". Each window's measures are noted, and with CHIP_PROBA, which names the
 * function that gives them as CHIP_SHARE, its probabilities.
 */
#include CHIP_MODEL_HEADER

void chip_note(uint32_t value);

typedef int (*entry_point)(NAMED(stream) *, const CHIP_INPUT *);

static NAMED(stream) stream;

#define ARGUMENTS &stream, row
#define before_rows() (print('@', sizeof stream), put('\n'))
#define before_row() (row[CHIP_SLOTS - 1] ? NAMED(reset)(&stream) : (void)0)

static void after_row(int answer)
{
    if (answer == -1)
        return;
    for (unsigned i = 0; i < sizeof stream.measures / sizeof *stream.measures; i++)
        chip_note((uint16_t)stream.measures[i]);
#ifdef CHIP_PROBA
    static union {
        CHIP_SHARE shares[CHIP_CLASSES];
        CHIP_BITS bits[CHIP_CLASSES];
    } out;
    CHIP_PROBA(&stream, out.shares);
    for (int i = 0; i < CHIP_CLASSES; i++)
        chip_note(out.bits[i]);
#endif
}
