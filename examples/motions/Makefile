# From a log to samples pushed on a Cortex-M0 and an Arduino Uno, with the same votes.c on both.
MODEL ?= model
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
CORE = $(ARDUINO)/cores/arduino
SMALL = -Os -ffunction-sections -fdata-sections
M0 = -mcpu=cortex-m0 -mthumb -std=c99 -Wall -Wextra -ffreestanding $(SMALL)
UNO = -mmcu=atmega328p $(SMALL)
BOARD = -DF_CPU=16000000L -I$(CORE) -I$(ARDUINO)/variants/standard
CORE_FILES = main HardwareSerial HardwareSerial0 Print abi
SHARED = votes.c motions.c replay.h

# A built-in rule would link a model.c that lies beside the model over the model itself.
MAKEFLAGS += --no-builtin-rules
.SUFFIXES:
.DELETE_ON_ERROR:
.PHONY: cortex-m0 arduino

cortex-m0: microbit.elf
	qemu-system-arm -M microbit -display none -semihosting -kernel $<

arduino: uno.elf
	simavr -m atmega328p -f 16000000 $<

microbit.elf: microbit.c $(SHARED)
	dapgc verify $(MODEL) --files motions.c --data ../motions.test.csv --chip cortex-m0 --cflags="$(M0)"
	arm-none-eabi-gcc $(M0) -nostdlib -Wl,--gc-sections -T ../cortex-m/microbit.ld $(filter %.c,$^) -lgcc -o $@
	arm-none-eabi-size $@

uno.elf: motions.ino $(SHARED)
	dapgc verify $(MODEL) --files motions.c --data ../motions.test.csv --chip avr --cflags="$(UNO)"
	avr-gcc $(UNO) $(BOARD) -c $(filter %.c,$^) $(CORE)/wiring.c $(CORE)/hooks.c
	avr-g++ $(UNO) $(BOARD) -std=gnu++11 -fno-exceptions -Wl,--gc-sections -x c++ $< $(CORE_FILES:%=$(CORE)/%.cpp) \
		-x none votes.o motions.o wiring.o hooks.o -lm -o $@
	avr-size $@

motions.c: $(MODEL)
	dapgc emit $(MODEL) --lang c --name motions --int-type int16 --optimize size

# In place of a sensor: the first held-out recording of each activity, one after another.
replay.h: ../motions.test.csv
	awk -F, -v OFS=, 'NR > 1 && $$1 % 10 == 1 { print "{" $$2, $$3, $$4, $$5, $$6, $$7 "}," }' $< > $@

model:
	dapgc train ../motions.csv --target activity --recording recording --window 32 --hop 16 -o $@
