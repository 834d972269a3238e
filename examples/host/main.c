/* Classifies three penguins, or one whose measurements are on the command line. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "penguins.h"

static void classify(float bill_length, float bill_depth, float flipper_length, float body_mass, float island)
{
    float inputs[PENGUINS_INPUTS], probabilities[PENGUINS_CLASSES];
    int species;

    /* NaN means that a value is not known. */
    for (int slot = 0; slot < PENGUINS_INPUTS; slot++)
        inputs[slot] = NAN;
    inputs[PENGUINS_SLOT_BILL_LENGTH_MM] = bill_length;
    inputs[PENGUINS_SLOT_BILL_DEPTH_MM] = bill_depth;
    inputs[PENGUINS_SLOT_FLIPPER_LENGTH_MM] = flipper_length;
    inputs[PENGUINS_SLOT_BODY_MASS_G] = body_mass;
    inputs[PENGUINS_SLOT_ISLAND] = island;

    species = penguins_predict_proba(inputs, probabilities);
    printf("bill %.1f x %.1f mm, flipper %.0f mm, %.0f g: %s (%.0f%%)\n", bill_length, bill_depth,
           flipper_length, body_mass, penguins_label(species), 100 * probabilities[species]);
}

int main(int argc, char **argv)
{
    if (argc == 5) {
        classify(strtof(argv[1], NULL), strtof(argv[2], NULL), strtof(argv[3], NULL), strtof(argv[4], NULL), NAN);
    } else if (argc == 1) {
        classify(36.7f, 19.3f, 193, 3450, PENGUINS_CATEGORY_ISLAND_TORGERSEN);
        classify(50.0f, 15.2f, 218, 5700, PENGUINS_CATEGORY_ISLAND_BISCOE);
        classify(51.3f, 19.2f, 193, 3650, PENGUINS_CATEGORY_ISLAND_DREAM);
    } else {
        fprintf(stderr, "usage: %s [BILL_LENGTH_MM BILL_DEPTH_MM FLIPPER_LENGTH_MM BODY_MASS_G]\n", argv[0]);
        return 2;
    }
    return 0;
}
