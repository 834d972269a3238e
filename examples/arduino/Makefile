# Builds the sketch against the Arduino AVR core, as the Arduino IDE would.
MODEL ?= model
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
CORE = $(ARDUINO)/cores/arduino
CFLAGS = -mmcu=atmega328p -Os -ffunction-sections -fdata-sections
BOARD = -DF_CPU=16000000L -I$(CORE) -I$(ARDUINO)/variants/standard
OBJECTS = sketch.o penguins.o main.o wiring.o hooks.o HardwareSerial.o HardwareSerial0.o Print.o abi.o

vpath %.c sketch $(CORE)
vpath %.cpp $(CORE)
# A built-in rule would link a model.c that lies beside the model over the model itself.
MAKEFLAGS += --no-builtin-rules
.SUFFIXES:
.DELETE_ON_ERROR:
.PHONY: run

sketch.elf: $(OBJECTS)
	avr-gcc $(CFLAGS) -Wl,--gc-sections $^ -lm -o $@
	avr-size $@

sketch.o: sketch/sketch.ino sketch/penguins.c
	avr-g++ $(CFLAGS) $(BOARD) -std=gnu++11 -include Arduino.h -x c++ -c $< -o $@

penguins.o: sketch/penguins.c

%.o: %.c
	avr-gcc $(CFLAGS) $(BOARD) -c $< -o $@

%.o: %.cpp
	avr-g++ $(CFLAGS) $(BOARD) -std=gnu++11 -fno-exceptions -c $< -o $@

sketch/penguins.c: $(MODEL)
	dapgc emit $(MODEL) --lang c --name penguins --optimize size --self-test -o sketch
	dapgc verify $(MODEL) --files sketch --chip avr --cflags="$(CFLAGS)"

model:
	dapgc train ../penguins.csv -o $@

run: sketch.elf
	simavr -m atmega328p -f 16000000 $<
