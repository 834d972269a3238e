MODEL ?= model
CFLAGS = -mcpu=cortex-m0 -mthumb -Os -std=c99 -Wall -Wextra -ffreestanding -ffunction-sections -fdata-sections

# A built-in rule would link a model.c that lies beside the model over the model itself.
MAKEFLAGS += --no-builtin-rules
.SUFFIXES:
.DELETE_ON_ERROR:
.PHONY: run

firmware.elf: main.c penguins.c microbit.ld
	arm-none-eabi-gcc $(CFLAGS) -nostdlib -Wl,--gc-sections -T microbit.ld main.c penguins.c -lgcc -o $@
	arm-none-eabi-size $@

penguins.c: $(MODEL)
	dapgc emit $(MODEL) --lang c --name penguins --self-test
	dapgc verify $(MODEL) --files $@ --chip cortex-m0 --cflags="$(CFLAGS)"

model:
	dapgc train ../penguins.csv -o $@

run: firmware.elf
	qemu-system-arm -M microbit -display none -semihosting -kernel $<
