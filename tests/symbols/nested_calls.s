# A function whose DWARF has a million inlined calls, each inside the one before.
	.text
	.globl nested
	.type nested, @function
nested:	.zero 16
	.size nested, 16

# Abbreviations 1 to 3: a unit, a function and an inlined call. Each has children, DW_AT_low_pc as an
# address, and DW_AT_high_pc as one byte.
	.section .debug_abbrev
	.byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
	.byte 2, 0x2e, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
	.byte 3, 0x1d, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
	.byte 0

# The linker is told to put the function at this address.
	.macro entry abbreviation
	.byte \abbreviation
	.quad 0x10000
	.byte 16
	.endm

	.section .debug_info
	.long 2f - 1f
1:	.short 4
	.long 0
	.byte 8
	entry 1
	entry 2
# The bytes of `entry 3`, which assemble faster.
	.rept 1000000
	.ascii "\3\0\0\1\0\0\0\0\0\20"
	.endr
	.zero 1000002
2:
