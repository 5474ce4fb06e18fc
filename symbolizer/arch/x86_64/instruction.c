#include "symbolizer/arch/x86_64/encoding.h"

#include <string.h>
#include <sys/param.h>

/* What follows each opcode, sixteen opcodes to a string:
 *
 *     .  nothing       m  ModRM             p  a prefix      x  invalid
 *     b  1 byte        B  ModRM, then b     r  REX           V  VEX or EVEX
 *     z  2 or 4 bytes  Z  ModRM, then z     v  2, 4 or 8     E  the two-byte escape
 *     w  2 bytes       g  as B for `test`, else m            e  3 bytes
 *     d  4 bytes       G  as Z for `test`, else m            o  8 bytes */
static const char one_byte_forms[16][17] = {
    "mmmmbzxxmmmmbzxE", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
    "rrrrrrrrrrrrrrrr", "................", "xxVmppppzZbB....", "bbbbbbbbbbbbbbbb",
    "BZxBmmmmmmmmmmmm", "..........x.....", "oooo....bz......", "bbbbbbbbvvvvvvvv",
    "BBw.VVBZe.w..bx.", "mmmmxxx.mmmmmmmm", "bbbbbbbbddxb....", "p.pp..gG......mm",
};
static const char two_byte_forms[16][17] = {
    "mmmmx.....x.xm.B", "mmmmmmmmmmmmmmmm", "mmmmxxxxmmmmmmmm", "......x.mxBxxxxx",
    "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmmmmmmm",
    "dddddddddddddddd", "mmmmmmmmmmmmmmmm", "...mBmxx...mBmmm", "mmmmmmmmmmBmmmmm",
    "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* No instruction is so long, even with more prefixes than are allowed. So reading needs no bounds,
 * and only the length is checked. */
enum { WINDOW_BYTES = 48 };

/* An instruction while it is being read. */
struct reading {
    const uint8_t *start;
    const uint8_t *next;
    uint8_t rex;
    bool short_operand;
    struct instruction_fields fields;
};

static uint8_t dwarf_number(unsigned low_bits, bool extended)
{
    static const uint8_t numbers[] = {REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX,
                                      REGISTER_RSP, REGISTER_RBP, REGISTER_RSI, REGISTER_RDI};
    return extended ? REGISTER_R8 + (low_bits & 7) : numbers[low_bits & 7];
}

/* Touches no further byte: in the agent, the code may end where memory does. */
static int64_t read_signed(struct reading *reading, size_t size)
{
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++)
        word |= (uint64_t)*reading->next++ << 8 * i;
    unsigned unused_bits = (64 - 8 * size) % 64;
    return (int64_t)(word << unused_bits) >> unused_bits;
}

static char read_vector_opcode(struct reading *reading, uint8_t prefix)
{
    unsigned map = prefix == 0xc5 ? 1 : *reading->next & 7;
    reading->next += prefix == 0xc5 ? 1 : prefix == 0xc4 ? 2 : 3;
    uint8_t opcode = *reading->next++;
    if (map == 1)
        return two_byte_forms[opcode >> 4][opcode & 15];
    return map == 3 ? 'B' : 'm';
}

/* Reads the prefixes and the opcode, and returns the form of the rest. */
static char read_opcode(struct reading *reading)
{
    struct instruction_fields *fields = &reading->fields;
    char form = 'p';
    uint8_t byte = 0;
    while ((form == 'p' || form == 'r') &&
           reading->next <= reading->start + INSTRUCTION_MAX_BYTES) {
        reading->rex = form == 'r' ? byte : 0;
        reading->short_operand |= byte == 0x66;
        byte = *reading->next++;
        form = one_byte_forms[byte >> 4][byte & 15];
    }
    fields->wide = reading->rex & REX_W;
    fields->operand = dwarf_number(byte, reading->rex & REX_B);
    fields->opcode = form == 'V' ? OPCODE_VECTOR : byte;
    if (form == 'V')
        return read_vector_opcode(reading, byte);
    if (form != 'E')
        return form;
    byte = *reading->next++;
    fields->opcode = OPCODE_ESCAPED + byte;
    fields->operand = dwarf_number(byte, reading->rex & REX_B);
    if (byte == 0x38 || byte == 0x3a)
        reading->next++;
    return two_byte_forms[byte >> 4][byte & 15];
}

static bool has_modrm(char form)
{
    return form == 'm' || form == 'B' || form == 'Z' || form == 'g' || form == 'G';
}

static void read_modrm(struct reading *reading)
{
    struct instruction_fields *fields = &reading->fields;
    uint8_t modrm = *reading->next++;
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    fields->extension = modrm >> 3 & 7;
    fields->operand = dwarf_number(fields->extension, reading->rex & REX_R);
    fields->in_memory = mode != 3;
    fields->pc_relative = mode == 0 && base == 5;
    if (fields->in_memory && base == 4) {
        uint8_t scale_index_base = *reading->next++;
        fields->indexed = (scale_index_base >> 3 & 7) != 4 || (reading->rex & REX_X);
        base = scale_index_base & 7;
    }
    bool baseless = mode == 0 && base == 5;
    fields->base = baseless ? INSTRUCTION_NO_REGISTER : dwarf_number(base, reading->rex & REX_B);
    fields->displacement = read_signed(reading, mode == 2 || baseless ? 4 : mode == 1);
}

static size_t immediate_size(char form, const struct reading *reading)
{
    const struct instruction_fields *fields = &reading->fields;
    size_t full = reading->short_operand && !fields->wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'o':
        return 8;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return fields->wide ? 8 : full;
    case 'g':
        return fields->extension < 2;
    case 'G':
        return fields->extension < 2 ? full : 0;
    default:
        return 0;
    }
}

__attribute__((flatten)) bool instruction_read_fields(const uint8_t *bytes, size_t size,
                                                      struct instruction_fields *out)
{
    uint8_t padded[WINDOW_BYTES];
    if (size < WINDOW_BYTES) {
        memset(padded, 0, sizeof(padded));
        bytes = size ? memcpy(padded, bytes, size) : padded;
    }
    struct reading reading = {bytes, bytes, .fields.base = INSTRUCTION_NO_REGISTER};
    char form = read_opcode(&reading);
    if (has_modrm(form))
        read_modrm(&reading);
    reading.fields.immediate = read_signed(&reading, immediate_size(form, &reading));
    size_t length = reading.next - bytes, limit = MIN(size, INSTRUCTION_MAX_BYTES);
    *out = reading.fields;
    out->length = MIN(length, limit);
    return form != 'x' && length <= limit;
}

/* With the SIB byte and the displacement. */
static size_t modrm_bytes(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6, has_sib = mode != 3 && (modrm[0] & 7) == 4;
    unsigned is_baseless = mode == 0 && (modrm[has_sib] & 7) == 5;
    return 1 + has_sib + (mode == 1) + 4 * ((mode == 2) | is_baseless);
}

/* Takes the common forms of one-byte opcodes, with no prefix but REX. */
size_t instruction_skip_plain(const uint8_t *bytes, size_t size, size_t limit)
{
    enum { INDIRECT = 0xff, MOVE_TO_ESI = 0xbe, PLAIN = 0x10, MODRM = 0x20, IMMEDIATE = 0xf };
    static const uint8_t traits[128] = {['m'] = PLAIN | MODRM,
                                        ['B'] = PLAIN | MODRM | 1,
                                        ['Z'] = PLAIN | MODRM | 4,
                                        ['z'] = PLAIN | 4,
                                        ['v'] = PLAIN | 4};
    size_t offset = 0;
    limit = MIN(limit, size - MIN(size, INSTRUCTION_MAX_BYTES));
    while (offset < limit) {
        const uint8_t *next = bytes + offset;
        unsigned has_rex = next[0] >> 4 == 4, opcode = next[has_rex];
        unsigned char form = one_byte_forms[opcode >> 4][opcode & 15];
        unsigned found = traits[form], is_long = (form == 'v') & has_rex & ((next[0] & REX_W) != 0);
        if (!found || opcode == INDIRECT || opcode == MOVE_TO_ESI)
            break;
        offset += has_rex + 1 + (found & MODRM ? modrm_bytes(next + has_rex + 1) : 0) +
                  (found & IMMEDIATE) + 4 * is_long;
    }
    return offset;
}

static struct instruction effect_on(enum instruction_effect effect, uint8_t operand, uint8_t base,
                                    int64_t amount)
{
    return (struct instruction){
        .effect = effect, .operand = operand, .base = base, .amount = amount};
}

static struct instruction plain(enum instruction_effect effect, int64_t amount)
{
    return effect_on(effect, INSTRUCTION_NO_REGISTER, INSTRUCTION_NO_REGISTER, amount);
}

static struct instruction clobber(uint8_t operand)
{
    return effect_on(EFFECT_CLOBBER, operand, INSTRUCTION_NO_REGISTER, 0);
}

/* Moves and arithmetic. */
static struct instruction classify_data(const struct instruction_fields *fields)
{
    enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
    unsigned opcode = fields->opcode;
    bool wide = fields->wide;
    uint8_t other = fields->in_memory ? INSTRUCTION_NO_REGISTER : fields->base;
    uint8_t base = fields->indexed ? INSTRUCTION_NO_REGISTER : fields->base;
    if (wide && opcode == 0x89 && fields->in_memory)
        return effect_on(EFFECT_STORE, fields->operand, base, fields->displacement);
    if (wide && opcode == 0x89)
        return effect_on(EFFECT_SET, other, fields->operand, 0);
    if (wide && (opcode == 0x8b || opcode == 0x8d)) {
        return effect_on(opcode == 0x8b && fields->in_memory ? EFFECT_LOAD : EFFECT_SET,
                         fields->operand, base, fields->displacement);
    }
    if ((opcode == 0x81 || opcode == 0x83) && fields->extension != COMPARE) {
        if (!wide || (fields->extension != ADD && fields->extension != SUBTRACT))
            return clobber(other);
        return effect_on(EFFECT_SET, other, other,
                         fields->extension == ADD ? fields->immediate : -fields->immediate);
    }
    if (opcode == 0x87)
        return clobber(other == REGISTER_SP ? other : fields->operand);
    bool arithmetic = opcode < COMPARE << 3 && (opcode & 5) == 1;
    if (arithmetic || opcode == 0x89 || opcode == 0x8b)
        return clobber(opcode & 2 ? fields->operand : other);
    return plain(EFFECT_OTHER, 0);
}

static struct instruction classify_indirect(const struct instruction_fields *fields)
{
    enum { CALL = 2, JUMP = 4, FAR_JUMP = 5, PUSH = 6 };
    switch (fields->extension) {
    case CALL:
        return plain(EFFECT_CALL, 0);
    case JUMP:
        return plain(fields->pc_relative ? EFFECT_RETURN : EFFECT_STOP, 0);
    case FAR_JUMP:
        return plain(EFFECT_STOP, 0);
    default:
        return plain(fields->extension == PUSH ? EFFECT_PUSH : EFFECT_OTHER, 0);
    }
}

static struct instruction classify(const struct instruction_fields *fields)
{
    switch (fields->opcode) {
    case 0x50 ... 0x5f:
        return effect_on(fields->opcode < 0x58 ? EFFECT_PUSH : EFFECT_POP, fields->operand,
                         INSTRUCTION_NO_REGISTER, 0);
    case 0x68:
    case 0x6a:
    case 0x9c:
        return plain(EFFECT_PUSH, 0);
    case 0x8f:
    case 0x9d:
        return plain(EFFECT_POP, 0);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case OPCODE_ESCAPED + 0x80 ... OPCODE_ESCAPED + 0x8f:
        return plain(EFFECT_BRANCH, fields->immediate);
    case 0x90:
    case OPCODE_ESCAPED + 0x1f:
        return plain(EFFECT_PADDING, 0);
    case 0xc2:
    case 0xc3:
        return plain(EFFECT_RETURN, 0);
    case 0xc9:
        return plain(EFFECT_LEAVE, 0);
    case 0xc8:
    case 0xca ... 0xcc:
    case 0xcf:
    case 0xf4:
    case OPCODE_ESCAPED + 0x0b:
        return plain(EFFECT_STOP, 0);
    case 0xe8:
        return plain(EFFECT_CALL, fields->immediate);
    case 0xe9:
    case 0xeb:
        return plain(EFFECT_JUMP, fields->immediate);
    case 0xff:
        return classify_indirect(fields);
    default:
        return classify_data(fields);
    }
}

__attribute__((flatten)) bool instruction_decode(const uint8_t *bytes, size_t size,
                                                 struct instruction *out)
{
    struct instruction_fields fields;
    bool is_whole = instruction_read_fields(bytes, size, &fields);
    *out = classify(&fields);
    out->length = fields.length;
    return is_whole;
}
