#include "symbolizer/hotspot/inlining/bytecodes.h"

#include "symbolizer/base/cursor.h"

enum {
    IINC = 132,
    TABLESWITCH = 170,
    ATHROW = 191,
    WIDE = 196,
    TARGET_LIMIT = 256,
};

/* A length of 0 is no bytecode. From 203 on they are HotSpot's own, which it writes over others.
 * One that stands for two leaves the second in place. */
static const struct form {
    uint8_t length;
    uint8_t cost;
    uint8_t flow;
} FORMS[256] = {
    [0 ... 15] = {1, 0, BYTECODE_GOES_ON},        /* nop, constants */
    [16] = {2, 0, BYTECODE_GOES_ON},              /* bipush */
    [17] = {3, 0, BYTECODE_GOES_ON},              /* sipush */
    [18] = {2, 0, BYTECODE_GOES_ON},              /* ldc */
    [19 ... 20] = {3, 0, BYTECODE_GOES_ON},       /* ldc_w, ldc2_w */
    [21 ... 25] = {2, 0, BYTECODE_GOES_ON},       /* loads of locals */
    [26 ... 45] = {1, 0, BYTECODE_GOES_ON},       /* the same, of the first four */
    [46 ... 53] = {1, 2, BYTECODE_GOES_ON},       /* loads from arrays */
    [54 ... 58] = {2, 0, BYTECODE_GOES_ON},       /* stores of locals */
    [59 ... 78] = {1, 0, BYTECODE_GOES_ON},       /* the same, of the first four */
    [79 ... 82] = {1, 1, BYTECODE_GOES_ON},       /* stores to arrays */
    [83] = {1, 10, BYTECODE_GOES_ON},             /* aastore, with its barriers */
    [84 ... 86] = {1, 1, BYTECODE_GOES_ON},       /* stores to arrays */
    [87 ... 95] = {1, 0, BYTECODE_GOES_ON},       /* pop, dup, swap */
    [96 ... 107] = {1, 1, BYTECODE_GOES_ON},      /* add, sub, mul */
    [108 ... 115] = {1, 6, BYTECODE_GOES_ON},     /* div, rem */
    [116 ... 131] = {1, 1, BYTECODE_GOES_ON},     /* neg, shifts, logic */
    [IINC] = {3, 1, BYTECODE_GOES_ON},            /* iinc */
    [133 ... 147] = {1, 1, BYTECODE_GOES_ON},     /* conversions */
    [148 ... 152] = {1, 0, BYTECODE_GOES_ON},     /* comparisons before a branch */
    [153 ... 166] = {3, 2, BYTECODE_BRANCHES},    /* if */
    [167 ... 168] = {3, 0, BYTECODE_JUMPS},       /* goto, jsr */
    [170 ... 171] = {1, 4, BYTECODE_JUMPS},       /* tableswitch, lookupswitch */
    [172 ... 177] = {1, 0, BYTECODE_RETURNS},     /* return */
    [178 ... 181] = {3, 1, BYTECODE_GOES_ON},     /* fields */
    [182] = {3, 0, BYTECODE_CALLS_VIRTUAL},       /* invokevirtual */
    [183 ... 184] = {3, 0, BYTECODE_CALLS_KNOWN}, /* invokespecial, invokestatic */
    [185] = {5, 0, BYTECODE_CALLS_VIRTUAL},       /* invokeinterface */
    [186] = {5, 0, BYTECODE_CALLS_HANDLE},        /* invokedynamic */
    [187] = {3, 10, BYTECODE_GOES_ON},            /* new */
    [188] = {2, 14, BYTECODE_GOES_ON},            /* newarray */
    [189] = {3, 14, BYTECODE_GOES_ON},            /* anewarray */
    [190] = {1, 1, BYTECODE_GOES_ON},             /* arraylength */
    [ATHROW] = {1, 2, BYTECODE_JUMPS},            /* athrow */
    [192 ... 193] = {3, 2, BYTECODE_GOES_ON},     /* checkcast, instanceof */
    [194 ... 195] = {1, 15, BYTECODE_GOES_ON},    /* monitors */
    [WIDE] = {4, 0, BYTECODE_GOES_ON},            /* wide */
    [197] = {4, 14, BYTECODE_GOES_ON},            /* multianewarray */
    [198 ... 199] = {3, 2, BYTECODE_BRANCHES},    /* ifnull, ifnonnull */
    [200 ... 201] = {5, 0, BYTECODE_JUMPS},       /* goto_w, jsr_w */
    [203 ... 210] = {3, 1, BYTECODE_GOES_ON},     /* fast_getfield */
    [211] = {3, 8, BYTECODE_GOES_ON},             /* fast_aputfield, with its barriers */
    [212 ... 219] = {3, 1, BYTECODE_GOES_ON},     /* fast_putfield */
    [220 ... 223] = {1, 0, BYTECODE_GOES_ON},     /* aload_0 */
    [224 ... 226] = {2, 0, BYTECODE_GOES_ON},     /* iload */
    [227] = {3, 0, BYTECODE_CALLS_KNOWN},         /* fast_invokevfinal */
    [228 ... 229] = {1, 4, BYTECODE_JUMPS},       /* lookupswitch */
    [230] = {2, 0, BYTECODE_GOES_ON},             /* fast_aldc */
    [231] = {3, 0, BYTECODE_GOES_ON},             /* fast_aldc_w */
    [232] = {1, 0, BYTECODE_RETURNS},             /* return_register_finalizer */
    [233] = {3, 0, BYTECODE_CALLS_HANDLE},        /* invokehandle */
    [234 ... 235] = {3, 1, BYTECODE_GOES_ON},     /* nofast_getfield, nofast_putfield */
    [236] = {1, 0, BYTECODE_GOES_ON},             /* nofast_aload_0 */
    [237] = {2, 0, BYTECODE_GOES_ON},             /* nofast_iload */
};

static uint32_t read_u32(struct cursor *code)
{
    return __builtin_bswap32(cursor_little_endian(code, 4));
}

/* Both kinds have their default first, at a multiple of four. A table then has its lowest and
 * highest key and the distances; the other a count, and pairs of key and distance. */
static void read_switch(struct cursor *code, uint32_t index, bool is_table,
                        bytecode_targets *targets)
{
    cursor_seek(code, (index + 4) & ~3U);
    vector_push(targets, index + read_u32(code));
    uint32_t count = read_u32(code);
    if (is_table)
        count = read_u32(code) - count + 1;
    for (uint32_t i = 0; i < count && i < TARGET_LIMIT && !code->failed; i++) {
        if (!is_table)
            read_u32(code);
        vector_push(targets, index + read_u32(code));
    }
}

static void read_targets(struct cursor *code, uint32_t index, uint8_t opcode,
                         bytecode_targets *targets)
{
    if (FORMS[opcode].length == 3)
        vector_push(targets, index + (int16_t)__builtin_bswap16(cursor_little_endian(code, 2)));
    else if (FORMS[opcode].length == 5)
        vector_push(targets, index + read_u32(code));
    else if (opcode != ATHROW)
        read_switch(code, index, opcode == TABLESWITCH, targets);
}

bool bytecode_read(const uint8_t *code, size_t size, uint32_t index, struct bytecode *out,
                   bytecode_targets *targets)
{
    struct cursor cursor = cursor_over(code, size);
    cursor_seek(&cursor, index);
    uint8_t opcode = cursor_u8(&cursor);
    const struct form *form = &FORMS[opcode];
    *out = (struct bytecode){.flow = form->flow, .length = form->length, .cost = form->cost};
    if (targets)
        targets->count = 0;
    if (opcode == WIDE && cursor_u8(&cursor) == IINC)
        out->length += 2;
    else if (bytecode_is_call(out))
        out->cache_index = cursor_little_endian(&cursor, 2);
    else if (targets && (out->flow == BYTECODE_BRANCHES || out->flow == BYTECODE_JUMPS))
        read_targets(&cursor, index, opcode, targets);
    return !cursor.failed && out->length && out->length <= size - index;
}
