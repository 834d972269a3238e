// Follows motions on an Arduino Uno, and prints each change on the serial port.
#include <Arduino.h>
#include <avr/sleep.h>

#include "votes.h"

static void report(const char *label) { Serial.println(label); }

void setup() {
  Serial.begin(115200);
  follow_motions(report);
  Serial.flush();
}

// Sleeping with interrupts off ends a simavr run.
void loop() {
  noInterrupts();
  sleep_mode();
}
