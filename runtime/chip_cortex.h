/* A Cortex-M under QEMU. Rows and text travel by semihosting, and cost is instructions.
 *
 * With -icount shift=8 every instruction takes 256 ns of emulated time, which SysTick measures in ticks of
 * CHIP_MHZ. That is over four ticks an instruction, so rounding gives the exact count.
 */
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_COUNT REGISTER(0xE000E018)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

enum { SYS_OPEN = 0x01, SYS_WRITE0 = 0x04, SYS_READ = 0x06, SYS_EXIT = 0x18 };
enum { APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

extern uint8_t chip_data_load[], chip_data_start[], chip_data_end[], chip_stack_limit[], chip_stack_end[];
int main(void);

static uintptr_t semihost(uintptr_t operation, const void *argument)
{
    register uintptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uint8_t input[4096];
static char output[1024];
static unsigned input_used = sizeof input, output_used;
static uintptr_t rows_file;

static uint8_t next_byte(void)
{
    if (input_used == sizeof input) {
        const uintptr_t request[] = {rows_file, (uintptr_t)input, sizeof input};
        semihost(SYS_READ, request);
        input_used = 0;
    }
    return input[input_used++];
}

static void flush(void)
{
    output[output_used] = 0;
    semihost(SYS_WRITE0, output);
    output_used = 0;
}

static void put(char character)
{
    output[output_used++] = character;
    if (output_used == sizeof output - 1)
        flush();
}

static inline __attribute__((always_inline)) uint8_t *stack_pointer(void)
{
    uint8_t *pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}

#define stack_limit() (chip_stack_limit)

static void set_up(void)
{
    const uintptr_t request[] = {(uintptr_t) "rows.bin", 1, sizeof "rows.bin" - 1};
    rows_file = semihost(SYS_OPEN, request);
    SYSTICK_RELOAD = 0xFFFFFF;
    SYSTICK_CONTROL = 5;
}

static uint32_t started;

static inline __attribute__((always_inline)) void start_clock(void)
{
    SYSTICK_COUNT = 0;
    __asm__ volatile("nop\nnop");
    started = SYSTICK_COUNT;
}

static inline __attribute__((always_inline)) uint32_t read_clock(void)
{
    const uint32_t ticks = started - SYSTICK_COUNT;
    return SYSTICK_CONTROL >> 16 & 1 ? TOO_LONG : (ticks * 125 + 16 * CHIP_MHZ) / (32 * CHIP_MHZ);
}

#define RETURN_COST 1

static __attribute__((naked)) int only_return(const CHIP_INPUT *unused)
{
    __asm__ volatile("bx lr");
}

static void finish(void)
{
    flush();
    semihost(SYS_EXIT, (const void *)APPLICATION_EXIT);
}

static void fault(void)
{
    flush();
    semihost(SYS_EXIT, (const void *)RUN_TIME_ERROR);
}

void chip_reset(void)
{
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= 0xFu << 20;
#endif
    /* QEMU starts with RAM cleared, so only initialised data needs setting up. */
    for (volatile uint8_t *byte = chip_data_start; byte < chip_data_end; byte++)
        *byte = chip_data_load[byte - chip_data_start];
    main();
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    chip_stack_end, chip_reset, fault, fault};
