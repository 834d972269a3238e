/* The emulated boards have this much memory, so that a model is never too large to be measured. */
MEMORY {
    FLASH (rx) : ORIGIN = 0, LENGTH = CHIP_FLASH
    RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 1M
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .data : ALIGN(4) { chip_data_start = .; *(.data*) chip_data_end = .; } > RAM AT > FLASH
    .bss : { *(.bss*) *(COMMON) } > RAM
    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}

chip_data_load = LOADADDR(.data);
chip_stack_end = ORIGIN(RAM) + LENGTH(RAM);
chip_stack_limit = chip_stack_end - 64K;

/* Nothing throws, so a C++ build need not link the unwinder. */
__aeabi_unwind_cpp_pr0 = 0;
__aeabi_unwind_cpp_pr1 = 0;
