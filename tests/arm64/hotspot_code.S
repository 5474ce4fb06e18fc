/* Frames as HotSpot builds them, for test_hotspot_code.c. Each line says how things stand before
 * its instruction, as counted from the lines above:
 *
 *   - how far the stack pointer is below the caller's;
 *   - where the return address and the caller's x29 are: LINK (in their registers), SAVED (just below
 *     the caller's stack pointer), or RECORD (there, and x29 points to them);
 *   - whether the agent may take the method's frame as whole: 1, 0, or ANY. */
#define LINK 0
#define SAVED 1
#define RECORD 2
#define ANY 2

/* A `frame_bytes` of 0 is a stub's. */
.macro piece name, frame_bytes
    .pushsection .data.lines, "aw"
    .global \name
\name: .quad \name\()_start, \name\()_end, \frame_bytes, 0
    .popsection
\name\()_start:
.endm

.macro at depth, place, whole, instruction:vararg
.Lline\@: \instruction
    .pushsection .data.lines, "aw"
    .quad .Lline\@, \depth, \place, \whole
    .popsection
.endm

.macro end name
\name\()_end:
    .pushsection .data.lines, "aw"
    .quad 0, 0, 0, 0
    .popsection
    .fill 4, 4, 0
.endm

    .arch armv8.3-a
    .section .note.GNU-stack, "", %progbits
    .section .data.lines, "aw"
    .balign 8
    .text
    .fill 4, 4, 0
other_blob:
    stp x29, x30, [sp, #-16]!
    brk #0
    .fill 4, 4, 0

piece small_method, 48
    at 0, LINK, ANY, ldr w8, [x1, #8]
    at 0, LINK, ANY, cmp w8, w10
    at 0, LINK, ANY, b.eq 1f
    at 0, LINK, 0, adrp x8, other_blob
    at 0, LINK, 0, add x8, x8, :lo12:other_blob
    at 0, LINK, 0, br x8
1:  at 0, LINK, 0, sub x9, sp, #0x14, lsl #12
    at 0, LINK, 0, str xzr, [x9]
    at 0, LINK, 0, paciaz
    at 0, LINK, 0, sub sp, sp, #48
    at 48, LINK, 0, stp x29, x30, [sp, #32]
    at 48, SAVED, 1, mov x29, x1
    at 48, SAVED, 1, str x29, [sp, #8]
    at 48, SAVED, 1, ldr x29, [x28, #64]
    at 48, SAVED, 1, str x2, [x29, #8]
    at 48, SAVED, 0, ldp x29, x30, [sp, #32]
    at 48, LINK, ANY, add sp, sp, #48
    at 0, LINK, 0, autiaz
    at 0, LINK, 0, ldr x8, [x28, #40]
    at 0, LINK, 0, cmp sp, x8
    at 0, LINK, 0, b.hi 2f
    at 0, LINK, 0, ret
2:  at 0, LINK, 0, adr x8, 2b
    at 0, LINK, 0, str x8, [x28, #1200]
    at 0, LINK, 0, b other_blob
end small_method

piece large_method, 0x12350
    at 0, LINK, 0, stp x29, x30, [sp, #-16]!
    at 16, SAVED, 0, mov x8, #0x2340
    at 16, SAVED, 0, movk x8, #1, lsl #16
    at 16, SAVED, 0, sub sp, sp, x8
    at 0x12350, SAVED, 1, bl other_blob
    at 0x12350, SAVED, 1, mov x8, #0x2340
    at 0x12350, SAVED, 1, movk x8, #1, lsl #16
    at 0x12350, SAVED, 1, add sp, sp, x8
    at 16, SAVED, 0, ldp x29, x30, [sp], #16
    at 0, LINK, 0, ret
end large_method

/* JDK 11 tells the runtime its return address on the stack. */
piece leaf_call, 32
    at 32, SAVED, 1, adr x9, 1f
    at 32, SAVED, 1, stp xzr, x9, [sp, #-16]!
    at 48, SAVED, 0, blr x8
1:  at 48, SAVED, 0, add sp, sp, #16
    at 32, SAVED, 0, ldp x29, x30, [sp, #16]
    at 32, LINK, ANY, add sp, sp, #32
    at 0, LINK, 0, ret
end leaf_call

/* String.indexOf keeps a table on the stack. */
piece text_search, 32
    at 32, SAVED, 1, sub sp, sp, #256
1:  at 288, SAVED, 0, stp q0, q0, [x5], #32
    at 288, SAVED, 0, cbnz x6, 1b
    at 288, SAVED, 0, ldrb w4, [sp, x3]
    at 288, SAVED, 0, add sp, sp, #256
    at 32, SAVED, 1, b 3f
2:  at 32, SAVED, 0, ldp x29, x30, [sp, #16]
    at 32, LINK, ANY, add sp, sp, #32
    at 0, LINK, 0, ret
3:  at 32, SAVED, 1, b 2b
end text_search

piece stubs_of_method, 32
    at 0, LINK, 0, ldr x8, 1f
    at 0, LINK, 0, br x8
1:  .quad 0x7f0012345678
    at 0, LINK, 0, isb
    at 0, LINK, 0, mov x8, #0x5678
    at 0, LINK, 0, movk x8, #0x1234, lsl #16
    at 0, LINK, 0, movk x8, #0x7f00, lsl #32
    at 0, LINK, 0, br x8
end stubs_of_method

/* It saves vector registers by a step that is in a register. */
piece resolving_stub, 0
    at 0, LINK, ANY, stp x29, x30, [sp, #-16]!
    at 16, SAVED, ANY, stp x0, x1, [sp, #-16]!
    at 32, SAVED, ANY, mov x8, #-32
    at 32, SAVED, ANY, sub sp, sp, #32
    at 64, SAVED, ANY, st1 {v4.1d-v7.1d}, [sp], x8
    at 96, SAVED, ANY, st1 {v0.1d-v3.1d}, [sp]
    at 96, SAVED, ANY, blr x9
    at 96, SAVED, ANY, ld1 {v0.1d-v3.1d}, [sp], #32
    at 64, SAVED, ANY, ld1 {v4.1d-v7.1d}, [sp], #32
    at 32, SAVED, ANY, ldp x8, x1, [sp], #16
    at 16, SAVED, ANY, ldp x29, x30, [sp], #16
    at 0, LINK, ANY, br x8
end resolving_stub

/* It jumps into an unrolled loop, and takes as much stack as its arguments need. */
piece filling_stub, 0
    at 0, LINK, ANY, stp x29, x30, [sp, #-16]!
    at 16, SAVED, ANY, mov x29, sp
    at 16, RECORD, ANY, sub x8, sp, w2, uxtw #3
    at 16, RECORD, ANY, and sp, x8, #-16
    at 160, RECORD, ANY, adr x9, 1f
    at 160, RECORD, ANY, sub x9, x9, x1, lsr #1
    at 160, RECORD, ANY, br x9
    at 160, RECORD, ANY, stp xzr, xzr, [x10, #-16]
1:  at 160, RECORD, ANY, mov sp, x29
    at 16, SAVED, ANY, ldp x29, x30, [sp], #16
    at 0, LINK, ANY, ret
end filling_stub

/* C1's returns to a handler, not to its caller. */
piece handling_stub, 0
    at 0, LINK, ANY, stp x29, x30, [sp, #-16]!
    at 16, SAVED, ANY, mov x29, sp
    at 16, RECORD, ANY, blr x8
    at 16, RECORD, ANY, str x0, [x29, #8]
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret
end handling_stub

/* C2's leaves with a stale link register. */
piece exception_stub, 0
    at 0, LINK, ANY, stp x29, x30, [sp, #-16]!
    at 16, SAVED, ANY, blr x8
    at 16, SAVED, ANY, ldp x29, x3, [sp], #16
    mov x8, x0
    br x8
end exception_stub

/* The first instructions after a poll's signal, when the link register means nothing. */
piece safepoint_stub, 0
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    ldr x20, [x28, #1200]
    str x20, [x29, #8]
    ldp x29, x30, [sp], #16
    ret
end safepoint_stub

/* JDK 25's entry to an interpreted method, and a bytecode that throws. */
piece interpreter, 0
    at 0, LINK, ANY, and sp, x8, #-16
    at 0, LINK, ANY, stp x8, x22, [sp, #-96]!
    at 96, LINK, ANY, stp x8, x12, [sp, #48]
    at 96, LINK, ANY, stp x29, x30, [sp, #80]
    at 96, SAVED, ANY, add x29, sp, #80
    at 96, RECORD, 0, stp x8, x26, [sp, #16]
    at 96, RECORD, 0, stp xzr, x19, [sp, #64]
    at 96, RECORD, 1, adr x8, 1f
    at 96, RECORD, 1, br x8
1:  at 96, RECORD, 1, ldr x9, [x21, w9, uxtw #3]
    at 96, RECORD, 1, br x9
end interpreter

/* Instructions, each with a bit for each general register that it changes. */
.macro writes registers, instruction:vararg
    \instruction
    .long \registers
.endm

    .arch armv8.4-a+sve
    .global writers
writers:
    writes 0, cmp sp, x8
    writes 0, movk xzr, #0
    writes 0, ccmp x1, x2, #3, eq
    writes 0, ldr wzr, [x8]
    writes 0, prfm pldl1keep, [x1]
    writes 0, fmov d29, x1
    writes 0, ldp q29, q30, [sp]
    writes 0, stlr x29, [x1]
    writes 0, tst x1, #8
    writes 1 << 29, fmov x29, d1
    writes 1 << 29, umov w29, v0.s[1]
    writes 1 << 29, fcvtzs w29, d0
    writes 1 << 29, csel x29, x1, x2, eq
    writes 1 << 29, ubfx x29, x1, #3, #4
    writes 1 << 29, casal x29, x1, [x2]
    writes 1 << 29, ldaddal x1, x29, [x2]
    writes 1 << 29, stlxr w29, x1, [x2]
    writes 1 << 29, ldapur x29, [x2]
    writes 1 << 29, mrs x29, fpcr
    writes 1 << 29, cntb x29
    writes 1 << 29, ldrb w29, [x1, x2]
    writes 1 << 30, blr x8
    writes 1 << 31, addvl sp, sp, #-1
    writes 1 << 31, str q0, [sp, #-16]!
    writes 3 << 4, casp x4, x5, x6, x7, [x2]
    writes 7 << 29, ldp x29, x30, [sp], #16
    .long 0
