"""What C costs on a microcontroller: compiled by its own toolchain, emulated, and bounded."""
