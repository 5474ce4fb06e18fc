/* Decodes A64 by the classes of the architecture manual's index of encodings. */
#include "symbolizer/arch/aarch64/encoding.h"

enum { NONE = INSTRUCTION_NO_REGISTER, LINK = 30, SP_OR_ZERO = 31, WORD = 8 };

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (bits(word, lowest, count) ^ sign) - sign;
}

static bool has(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

/* A register field in which 31 is the stack pointer, and one in which it is the zero register. */
static uint8_t or_sp(uint32_t word, unsigned lowest)
{
    return bits(word, lowest, 5);
}

static uint8_t or_zero(uint32_t word, unsigned lowest)
{
    return bits(word, lowest, 5) == SP_OR_ZERO ? NONE : bits(word, lowest, 5);
}

static void note_written(struct instruction_fields *out, uint8_t number)
{
    if (number != NONE)
        out->written |= 1U << number;
}

static void calculate(struct instruction_fields *out, enum operation operation, uint8_t operand,
                      uint8_t base, int64_t amount)
{
    out->operation = operand == NONE ? OPERATION_OTHER : operation;
    out->operand = operand;
    out->base = base;
    out->amount = amount;
    note_written(out, operand);
}

/* A run of ones, rotated within an element that is repeated to fill 64 bits. */
static uint64_t logical_immediate(uint32_t word)
{
    unsigned sizes = bits(word, 22, 1) << 6 | (~bits(word, 10, 6) & 0x3f);
    if (sizes < 2)
        return 0;
    unsigned size = 1U << (31 - __builtin_clz(sizes));
    uint64_t value = UINT64_MAX >> (63 - (bits(word, 10, 6) & (size - 1)));
    for (unsigned filled = size; filled < 64; filled *= 2)
        value |= value << filled;
    unsigned rotation = bits(word, 16, 6);
    return value >> rotation | value << (-rotation & 63);
}

static void read_logical_immediate(uint32_t word, struct instruction_fields *out)
{
    enum { AND, OR, AND_FOR_FLAGS = 3 };
    unsigned opcode = bits(word, 29, 2);
    bool wide = word >> 31;
    uint8_t operand = opcode == AND_FOR_FLAGS ? or_zero(word, 0) : or_sp(word, 0);
    uint8_t base = or_zero(word, 5);
    uint64_t value = logical_immediate(word) & (wide ? UINT64_MAX : UINT32_MAX);
    if (opcode == OR && base == NONE)
        calculate(out, OPERATION_CONSTANT, operand, NONE, (int64_t)value);
    else if (opcode == AND && wide && base != NONE)
        calculate(out, OPERATION_AND, operand, base, (int64_t)value);
    else
        note_written(out, operand);
}

static void read_wide_move(uint32_t word, struct instruction_fields *out)
{
    enum { INVERTED, KEEPING = 3 };
    unsigned opcode = bits(word, 29, 2), shift = bits(word, 21, 2) * 16;
    uint64_t value = bits(word, 5, 16);
    if (opcode == KEEPING) {
        out->shift = shift;
        calculate(out, OPERATION_INSERT, or_zero(word, 0), NONE, (int64_t)value);
        return;
    }
    value = opcode == INVERTED ? ~(value << shift) : value << shift;
    calculate(out, OPERATION_CONSTANT, or_zero(word, 0), NONE,
              (int64_t)(word >> 31 ? value : (uint32_t)value));
}

static void read_immediate_operation(uint32_t word, struct instruction_fields *out)
{
    bool wide = word >> 31;
    int64_t amount = 0;
    switch (bits(word, 23, 3)) {
    case 0: /* adr, adrp */
    case 1:
        amount = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
        calculate(out, wide ? OPERATION_PAGE : OPERATION_ADDRESS, or_zero(word, 0), NONE,
                  wide ? amount * 4096 : amount);
        break;
    case 2: /* add, sub */
        amount = (int64_t)bits(word, 10, 12) << bits(word, 22, 1) * 12;
        calculate(out, wide ? OPERATION_ADD : OPERATION_OTHER,
                  bits(word, 29, 1) ? or_zero(word, 0) : or_sp(word, 0), or_sp(word, 5),
                  bits(word, 30, 1) ? -amount : amount);
        break;
    case 4:
        read_logical_immediate(word, out);
        break;
    case 5:
        read_wide_move(word, out);
        break;
    default:
        note_written(out, or_zero(word, 0));
    }
}

static void read_sum(uint32_t word, struct instruction_fields *out)
{
    bool is_extended = bits(word, 21, 1), sets_flags = bits(word, 29, 1);
    uint8_t operand = is_extended && !sets_flags ? or_sp(word, 0) : or_zero(word, 0);
    uint8_t base = is_extended ? or_sp(word, 5) : or_zero(word, 5);
    unsigned shift = bits(word, 10, is_extended ? 3 : 6);
    bool shifts_right = !is_extended && bits(word, 22, 2);
    out->index = or_zero(word, 16);
    if (!(word >> 31) || base == NONE || shifts_right || shift >= 32)
        note_written(out, operand);
    else if (out->index == NONE)
        calculate(out, OPERATION_ADD, operand, base, 0);
    else
        calculate(out, OPERATION_ADD_INDEX, operand, base,
                  (bits(word, 30, 1) ? -1 : 1) * (INT64_C(1) << shift));
}

static void read_register_operation(uint32_t word, struct instruction_fields *out)
{
    if (has(word, 0xffe0ffe0, 0xaa0003e0)) { /* mov */
        uint8_t source = or_zero(word, 16);
        calculate(out, source == NONE ? OPERATION_CONSTANT : OPERATION_ADD, or_zero(word, 0),
                  source, 0);
    } else if (has(word, 0x1f000000, 0x0b000000)) {
        read_sum(word, out);
    } else if (has(word, 0xffffc000, 0xdac10000) || has(word, 0xfffffbe0, 0xdac143e0)) {
        /* pacia, autia and their like; xpaci, xpacd */
        calculate(out, OPERATION_SIGNATURE, or_zero(word, 0), NONE, 0);
    } else if (!has(word, 0x1fe00000, 0x1a400000)) { /* all but ccmp and ccmn */
        note_written(out, or_zero(word, 0));
    }
}

static void read_vector_operation(uint32_t word, struct instruction_fields *out)
{
    /* Of the conversions' opcodes, the others are scvtf, ucvtf, and fmov to a vector register. */
    enum { TO_INTEGER_OPCODES = 0x73 };
    bool converts = has(word, 0x5f20fc00, 0x1e200000) || has(word, 0x5f200000, 0x1e000000);
    if ((converts && TO_INTEGER_OPCODES >> bits(word, 16, 3) & 1) ||
        has(word, 0xbfe0ec00, 0x0e002c00)) /* smov, umov */
        note_written(out, or_zero(word, 0));
}

static void read_scalable_operation(uint32_t word, struct instruction_fields *out)
{
    if (has(word, 0xffa0f000, 0x04205000)) /* addvl, addpl */
        note_written(out, or_sp(word, 0));
    else if (has(word, 0xfffff000, 0x04bf5000) || /* rdvl */
             has(word, 0xff20e000, 0x0420e000) || /* counts of elements */
             has(word, 0xff3fc000, 0x25208000) || /* cntp */
             has(word, 0xff38f800, 0x25288800) || /* incp, decp */
             has(word, 0xff2ee000, 0x0520a000))   /* lasta, lastb, clasta, clastb */
        note_written(out, or_zero(word, 0));
}

static void transfer(struct instruction_fields *out, bool loads, uint8_t operand, unsigned bytes)
{
    out->operation = loads ? OPERATION_LOAD : OPERATION_STORE;
    out->operand = operand;
    out->operand_bytes = bytes;
    if (loads)
        note_written(out, operand);
}

enum indexing { POST_INDEXED = 1, PLAIN_OFFSET, PRE_INDEXED };

static void locate(struct instruction_fields *out, enum indexing indexing, int64_t offset)
{
    out->base = or_sp(out->word, 5);
    out->amount = indexing == POST_INDEXED ? 0 : offset;
    if (indexing == POST_INDEXED || indexing == PRE_INDEXED) {
        out->step = (int32_t)offset;
        note_written(out, out->base);
    }
}

static void read_pair(uint32_t word, struct instruction_fields *out)
{
    bool is_vector = bits(word, 26, 1), loads = bits(word, 22, 1);
    unsigned bytes = 4U << (is_vector ? word >> 30 : word >> 31);
    transfer(out, loads, is_vector ? NONE : or_zero(word, 0), bytes);
    out->second = is_vector ? NONE : or_zero(word, 10);
    if (loads)
        note_written(out, out->second);
    locate(out, bits(word, 23, 2), signed_bits(word, 15, 7) * bytes);
}

static void read_single(uint32_t word, struct instruction_fields *out)
{
    enum { REGISTER_OFFSET = 2 };
    bool is_vector = bits(word, 26, 1), is_scaled = bits(word, 24, 1);
    unsigned opcode = bits(word, 22, 2), form = bits(word, 10, 2);
    unsigned bytes = is_vector && opcode >= 2 ? 16 : 1U << (word >> 30);
    bool has_register = !is_scaled && bits(word, 21, 1);
    if (has_register && form != REGISTER_OFFSET) { /* atomic, or with an authenticated base */
        note_written(out, or_zero(word, 0));
        note_written(out, form == PRE_INDEXED ? or_sp(word, 5) : NONE);
        return;
    }
    if (!is_vector && bytes == WORD && opcode == 2) /* prfm */
        return;
    transfer(out, is_vector ? opcode & 1 : opcode, is_vector ? NONE : or_zero(word, 0), bytes);
    if (is_scaled) {
        locate(out, PLAIN_OFFSET, (int64_t)bits(word, 10, 12) * bytes);
    } else if (has_register) {
        locate(out, PLAIN_OFFSET, 0);
        out->index = or_zero(word, 16);
    } else {
        locate(out, form, signed_bits(word, 12, 9));
    }
}

/* ld1 to ld4 and st1 to st4. */
static void read_structures(uint32_t word, struct instruction_fields *out)
{
    static const uint8_t register_counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    unsigned bytes = register_counts[bits(word, 12, 4)] * (8U << bits(word, 30, 1));
    if (bits(word, 24, 1)) { /* of one lane */
        unsigned scale = bits(word, 14, 2), size = bits(word, 10, 2);
        scale = scale == 3 ? size : scale + (scale == 2 && size == 1);
        bytes = ((bits(word, 13, 1) << 1 | bits(word, 21, 1)) + 1) << scale;
    }
    transfer(out, bits(word, 22, 1), NONE, bytes);
    if (!bits(word, 23, 1)) {
        locate(out, PLAIN_OFFSET, 0);
        return;
    }
    out->step_register = or_zero(word, 16);
    locate(out, POST_INDEXED, out->step_register == NONE ? bytes : 0);
}

/* Exclusive and ordered loads and stores, and compare-and-swap. */
static void read_exclusive(uint32_t word, struct instruction_fields *out)
{
    bool is_ordered = bits(word, 23, 1), loads = bits(word, 22, 1), is_double = bits(word, 21, 1);
    if (is_ordered && !is_double) {
        transfer(out, loads, or_zero(word, 0), 1U << (word >> 30));
        locate(out, PLAIN_OFFSET, 0);
    } else if (is_double && !is_ordered && !(word >> 31)) { /* casp */
        note_written(out, or_zero(word, 16));
        note_written(out, or_zero(word | 1U << 16, 16));
    } else if (is_ordered || !loads) { /* cas; the status of stxr */
        note_written(out, or_zero(word, 16));
    } else {
        note_written(out, or_zero(word, 0));
        note_written(out, is_double ? or_zero(word, 10) : NONE);
    }
}

static void read_transfer(uint32_t word, struct instruction_fields *out)
{
    if (has(word, 0x3a000000, 0x28000000))
        read_pair(word, out);
    else if (has(word, 0x3a000000, 0x38000000))
        read_single(word, out);
    else if (has(word, 0xbe000000, 0x0c000000))
        read_structures(word, out);
    else if (has(word, 0x3f000000, 0x08000000))
        read_exclusive(word, out);
    else if (has(word, 0x3f000000, 0x18000000) && word >> 30 != 3) /* ldr of a literal */
        transfer(out, true, or_zero(word, 0), word >> 30 == 1 ? WORD : 4);
    else if (has(word, 0x3f000000, 0x19000000) && bits(word, 22, 2)) /* ldapur */
        note_written(out, or_zero(word, 0));
}

static void go_to(struct instruction_fields *out, enum operation operation, uint8_t base,
                  int64_t instruction_count)
{
    out->operation = operation;
    out->base = base;
    out->amount = instruction_count * INSTRUCTION_BYTES;
    if (operation == OPERATION_CALL)
        note_written(out, LINK);
}

static void read_register_jump(uint32_t word, struct instruction_fields *out)
{
    static const uint8_t operations[] = {OPERATION_JUMP, OPERATION_CALL, OPERATION_RETURN};
    unsigned opcode = bits(word, 21, 3);
    /* retaa and retab name no register. */
    uint8_t base = has(word, 0xfffffbff, 0xd65f0bff) ? LINK : or_zero(word, 5);
    if (opcode < sizeof(operations) && base != NONE)
        go_to(out, operations[opcode], base, 0);
    else
        out->operation = OPERATION_TRAP;
}

static void read_control(uint32_t word, struct instruction_fields *out)
{
    enum { ALWAYS = 14 };
    if (has(word, 0x7c000000, 0x14000000))
        go_to(out, word >> 31 ? OPERATION_CALL : OPERATION_JUMP, NONE, signed_bits(word, 0, 26));
    else if (has(word, 0xff000000, 0x54000000))
        go_to(out, bits(word, 0, 4) >= ALWAYS ? OPERATION_JUMP : OPERATION_BRANCH, NONE,
              signed_bits(word, 5, 19));
    else if (has(word, 0x7c000000, 0x34000000)) /* cbz, cbnz; tbz, tbnz */
        go_to(out, OPERATION_BRANCH, NONE, signed_bits(word, 5, bits(word, 25, 1) ? 14 : 19));
    else if (has(word, 0xfe000000, 0xd6000000))
        read_register_jump(word, out);
    else if (has(word, 0xffe0001f, 0xd4000001)) /* svc */
        note_written(out, 0);
    else if (has(word, 0xff000000, 0xd4000000)) /* brk, hlt, dcps1 */
        out->operation = OPERATION_TRAP;
    else if (word == 0xd503201f)
        out->operation = OPERATION_NOP;
    else if (has(word, 0xffffff1f, 0xd503231f) || word == 0xd50320ff) /* paciasp…; xpaclri */
        calculate(out, OPERATION_SIGNATURE, LINK, NONE, 0);
    else if (has(word, 0xffe00000, 0xd5200000)) /* mrs */
        note_written(out, or_zero(word, 0));
}

bool instruction_read_fields(const uint8_t *bytes, size_t size, struct instruction_fields *out)
{
    uint32_t word = 0;
    if (size >= INSTRUCTION_BYTES)
        __builtin_memcpy(&word, bytes, sizeof(word));
    *out = (struct instruction_fields){.word = word,
                                       .operand = NONE,
                                       .second = NONE,
                                       .base = NONE,
                                       .index = NONE,
                                       .step_register = NONE};
    if (has(word, 0x1c000000, 0x10000000))
        read_immediate_operation(word, out);
    else if (has(word, 0x1c000000, 0x14000000))
        read_control(word, out);
    else if (has(word, 0x0a000000, 0x08000000))
        read_transfer(word, out);
    else if (has(word, 0x0e000000, 0x0a000000))
        read_register_operation(word, out);
    else if (has(word, 0x0e000000, 0x0e000000))
        read_vector_operation(word, out);
    else if (has(word, 0x1e000000, 0x04000000))
        read_scalable_operation(word, out);
    else if (!has(word, 0x9e000000, 0x80000000)) /* udf, or not allocated; the rest is SME */
        out->operation = OPERATION_TRAP;
    return size >= INSTRUCTION_BYTES;
}

static struct instruction effect_on(enum instruction_effect effect, uint8_t operand, uint8_t base,
                                    int64_t amount)
{
    return (struct instruction){INSTRUCTION_BYTES, effect, operand, base, amount};
}

static struct instruction plain(enum instruction_effect effect, int64_t amount)
{
    return effect_on(effect, NONE, NONE, amount);
}

/* An effect has room for one register. What happens to the stack pointer goes first. */
static struct instruction classify_data(const struct instruction_fields *fields)
{
    bool is_transfer = fields->operation == OPERATION_LOAD || fields->operation == OPERATION_STORE;
    if (fields->operation == OPERATION_ADD)
        return effect_on(EFFECT_SET, fields->operand, fields->base, fields->amount);
    if (is_transfer && fields->step && fields->base == SP_OR_ZERO)
        return effect_on(EFFECT_SET, fields->base, fields->base, fields->step);
    if (is_transfer && fields->operand_bytes == WORD && fields->operand != NONE &&
        !(fields->written & ~(1U << fields->operand)))
        return effect_on(fields->operation == OPERATION_LOAD ? EFFECT_LOAD : EFFECT_STORE,
                         fields->operand, fields->index == NONE ? fields->base : NONE,
                         fields->amount);
    if (fields->written)
        return effect_on(EFFECT_CLOBBER, 31 - __builtin_clz(fields->written), NONE, 0);
    return plain(EFFECT_OTHER, 0);
}

static struct instruction classify(const struct instruction_fields *fields)
{
    bool is_direct = fields->base == NONE;
    int64_t distance = is_direct ? fields->amount - INSTRUCTION_BYTES : 0;
    switch (fields->operation) {
    case OPERATION_NOP:
        return plain(EFFECT_PADDING, 0);
    case OPERATION_SIGNATURE:
        return plain(EFFECT_OTHER, 0);
    case OPERATION_CALL:
        return plain(EFFECT_CALL, distance);
    case OPERATION_JUMP:
        return plain(is_direct ? EFFECT_JUMP : EFFECT_STOP, distance);
    case OPERATION_BRANCH:
        return plain(EFFECT_BRANCH, distance);
    case OPERATION_RETURN:
        return plain(EFFECT_RETURN, 0);
    case OPERATION_TRAP:
        /* Linkers fill the gaps between sections with zeros. */
        return plain(fields->word ? EFFECT_STOP : EFFECT_PADDING, 0);
    default:
        return classify_data(fields);
    }
}

bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *out)
{
    struct instruction_fields fields;
    bool is_whole = instruction_read_fields(bytes, size, &fields);
    *out = classify(&fields);
    return is_whole;
}
