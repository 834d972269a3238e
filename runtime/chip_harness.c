/* Runs one entry point on an emulated chip, over rows that the host supplies.
 *
 * The build defines CHIP_INPUT, CHIP_SLOTS and CHIP_ENTRY. For each row this prints
 * "=CLASS COST DIGEST" in hexadecimal, and at the end "#STACK", or "!STACK" if the stack ran out. DIGEST covers
 * what was passed to chip_note, and with CHIP_LIST set each such value is printed as "+VALUE" too.
 */
#include <stdint.h>

#ifdef CHIP_MODEL_HEADER
#include "chip_stream.h"
#else
int CHIP_ENTRY(const CHIP_INPUT *row);

typedef int (*entry_point)(const CHIP_INPUT *);

#define ARGUMENTS row
#define before_rows()
#define before_row()
#define after_row(answer)
#endif

#define PAINT 0xC5
#define TOO_LONG 0xFFFFFFFFul

#ifdef __AVR__
#include "chip_avr.h"
#else
#include "chip_cortex.h"
#endif

static CHIP_INPUT row[CHIP_SLOTS];
static uint32_t digest;

static void print(char mark, uint32_t value)
{
    uint8_t digits[8], count = 0;
    put(mark);
    do
        digits[count++] = value & 15;
    while (value >>= 4);
    while (count--)
        put((char)(digits[count] + (digits[count] < 10 ? '0' : 'a' - 10)));
}

void chip_note(uint32_t value)
{
    digest = digest * 16777619ul + value;
#if CHIP_LIST
    print('+', value);
    put('\n');
#endif
}

/* Slots come in eights: a byte with a bit for each one that changed, then the bytes of those. */
static void read_row(void)
{
    uint8_t changed = 0, *bytes = (uint8_t *)row;
    for (unsigned slot = 0; slot < CHIP_SLOTS; slot++, changed >>= 1, bytes += sizeof row[0]) {
        if (slot % 8 == 0)
            changed = next_byte();
        if (changed & 1)
            for (unsigned byte = 0; byte < sizeof row[0]; byte++)
                bytes[byte] = next_byte();
    }
}

static uint8_t *stack_top;

static __attribute__((noinline, noclone)) uint32_t measure(entry_point entry, int *answer)
{
    /* The harness's other calls stay within this padding, so only the entry point dirties the stack below. */
    volatile uint8_t padding[96];
    padding[0] = 0;
    stack_top = stack_pointer();
    start_clock();
    *answer = entry(ARGUMENTS);
    return read_clock();
}

int main(void)
{
    int answer;
    volatile uint8_t *byte;
    set_up();
    for (byte = stack_limit(); byte < stack_pointer(); byte++)
        *byte = PAINT;
    const uint32_t overhead = measure((entry_point)only_return, &answer) - RETURN_COST;
    before_rows();
    while (next_byte()) {
        read_row();
        before_row();
        digest = 0;
        uint32_t cost = measure(CHIP_ENTRY, &answer);
        after_row(answer);
        print('=', (uint32_t)answer);
        print(' ', cost == TOO_LONG ? cost : cost - overhead);
        print(' ', digest);
        put('\n');
    }
    for (byte = stack_limit(); byte < stack_top && *byte == PAINT; byte++)
        ;
    print(byte == stack_limit() ? '!' : '#', (uint32_t)(stack_top - byte));
    put('\n');
    finish();
}
