// Classifies penguins on an Arduino Uno, and prints each species on the serial port.
#include <avr/sleep.h>

#include "penguins.h"

static void classify(float billLength, float billDepth, float flipperLength, float bodyMass, float island) {
  float inputs[PENGUINS_INPUTS];
  // NaN means that a value is not known.
  for (float &input : inputs) input = NAN;
  inputs[PENGUINS_SLOT_BILL_LENGTH_MM] = billLength;
  inputs[PENGUINS_SLOT_BILL_DEPTH_MM] = billDepth;
  inputs[PENGUINS_SLOT_FLIPPER_LENGTH_MM] = flipperLength;
  inputs[PENGUINS_SLOT_BODY_MASS_G] = bodyMass;
  inputs[PENGUINS_SLOT_ISLAND] = island;
  Serial.println(penguins_label(penguins_predict(inputs)));
}

void setup() {
  Serial.begin(115200);
  Serial.println(penguins_self_test() ? F("self-test FAILED") : F("self-test passed"));
  classify(36.7, 19.3, 193, 3450, PENGUINS_CATEGORY_ISLAND_TORGERSEN);
  classify(50.0, 15.2, 218, 5700, PENGUINS_CATEGORY_ISLAND_BISCOE);
  classify(51.3, 19.2, 193, 3650, PENGUINS_CATEGORY_ISLAND_DREAM);
  Serial.flush();
}

// There is nothing more to do. Sleeping with interrupts off also ends a simavr run.
void loop() {
  noInterrupts();
  sleep_mode();
}
