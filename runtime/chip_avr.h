/* An ATmega under simavr. Rows lie in flash behind the code, text leaves by the UART, and cost is cycles. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>

#if !defined UDR0 || !defined TCNT1
#error "the harness needs an ATmega with USART0 and Timer1, such as the atmega328p"
#endif

extern const uint8_t chip_rows[];
extern uint8_t __heap_start;

static uint32_t cursor;

static uint8_t next_byte(void)
{
#if FLASHEND > 0xFFFF
    return pgm_read_byte_far(pgm_get_far_address(chip_rows) + cursor++);
#else
    return pgm_read_byte(chip_rows + cursor++);
#endif
}

static void put(char character)
{
    /* simavr takes a character at any time, and makes the host sleep if the status is polled. */
    UDR0 = (uint8_t)character;
}

#define stack_pointer() ((uint8_t *)SP)
#define stack_limit() (&__heap_start)

/* Timer1 counts every cycle and wraps. A second timer, at one tick in 1,024, tells how often it did. */
#ifdef TCNT3
#define SLOW_CONTROL TCCR3B
#define SLOW_COUNT TCNT3
#define SLOW_FLAGS TIFR3
#else
#define SLOW_CONTROL TCCR0B
#define SLOW_COUNT TCNT0
#define SLOW_FLAGS TIFR0
#endif

static void finish(void)
{
    /* simavr exits when the chip sleeps with interrupts off. */
    cli();
    sleep_cpu();
}

static void set_up(void)
{
    /* A wild jump runs on to the reset vector, which would start the rows again without end. */
    if (UCSR0B & 1 << RXEN0)
        finish();
    UCSR0B = 1 << TXEN0 | 1 << RXEN0;
    TCCR1B = 1;
    SLOW_CONTROL = 5;
}

static inline __attribute__((always_inline)) void start_clock(void)
{
    SLOW_COUNT = 0;
    SLOW_FLAGS = 1;
    TCNT1 = 0;
}

static inline __attribute__((always_inline)) uint32_t read_clock(void)
{
    const uint16_t exactly = TCNT1;
    const uint32_t roughly = (uint32_t)SLOW_COUNT << 10;
    return SLOW_FLAGS & 1 ? TOO_LONG : roughly + (int16_t)(exactly - (uint16_t)roughly);
}

#ifdef __AVR_3_BYTE_PC__
#define RETURN_COST 5
#else
#define RETURN_COST 4
#endif

static __attribute__((naked)) int only_return(const CHIP_INPUT *unused)
{
    __asm__ volatile("ret");
}
