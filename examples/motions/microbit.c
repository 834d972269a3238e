/* Follows motions on a bare BBC micro:bit (Cortex-M0), and prints each change through the debugger. */
#ifdef __arm__ /* the Arduino IDE compiles every file in this folder */
#include "../cortex-m/semihosting.h"
#include "votes.h"

static void report(const char *label)
{
    ask_debugger(SYS_WRITE0, label);
    ask_debugger(SYS_WRITE0, "\n");
}

void reset(void)
{
    follow_motions(report);
    ask_debugger(SYS_EXIT, (const void *)APPLICATION_EXIT);
    for (;;) {
    }
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
#endif
