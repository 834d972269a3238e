/* Bare-metal firmware for a BBC micro:bit (Cortex-M0): no C library, no heap and no floating point. */
#include "penguins.h"
#include "semihosting.h"

/* The model takes a column in units of 2^exponent. These readings are in tenths, as a gauge might give them. */
#define FROM_TENTHS(column, tenths) to_units(tenths, PENGUINS_EXPONENT_##column)

struct reading {
    int16_t bill_length_tenths, bill_depth_tenths, flipper_length, body_mass, island;
};

static const struct reading readings[] = {
    {367, 193, 193, 3450, PENGUINS_CATEGORY_ISLAND_TORGERSEN},
    {500, 152, 218, 5700, PENGUINS_CATEGORY_ISLAND_BISCOE},
    {513, 192, 193, 3650, PENGUINS_CATEGORY_ISLAND_DREAM},
};

static penguins_int to_units(int32_t tenths, int exponent)
{
    return exponent < 0 ? tenths * (1 << -exponent) / 10 : tenths / (10 << exponent);
}

static int classify(const struct reading *reading)
{
    penguins_int inputs[PENGUINS_INPUTS];
    inputs[PENGUINS_SLOT_ISLAND] = reading->island;
    inputs[PENGUINS_SLOT_BILL_LENGTH_MM] = FROM_TENTHS(BILL_LENGTH_MM, reading->bill_length_tenths);
    inputs[PENGUINS_SLOT_BILL_DEPTH_MM] = FROM_TENTHS(BILL_DEPTH_MM, reading->bill_depth_tenths);
    /* Whole-number columns go in as they are. */
    inputs[PENGUINS_SLOT_FLIPPER_LENGTH_MM] = reading->flipper_length;
    inputs[PENGUINS_SLOT_BODY_MASS_G] = reading->body_mass;
    inputs[PENGUINS_SLOT_SEX] = PENGUINS_MISSING;
    inputs[PENGUINS_SLOT_YEAR] = PENGUINS_MISSING;
    return penguins_predict_int(inputs);
}

/* Nothing here is a mutable global, so there is no RAM to set up first. */
void reset(void)
{
    ask_debugger(SYS_WRITE0, penguins_self_test() ? "self-test FAILED\n" : "self-test passed\n");
    for (size_t i = 0; i < sizeof readings / sizeof readings[0]; i++) {
        ask_debugger(SYS_WRITE0, penguins_label(classify(&readings[i])));
        ask_debugger(SYS_WRITE0, "\n");
    }
    ask_debugger(SYS_EXIT, (const void *)APPLICATION_EXIT);
    for (;;) {
    }
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
