#include "symbolizer/formats/pprof/protobuf_fields.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_LENGTH = 2, WIRE_32_BITS = 5, WIRE_TYPE_BITS = 3 };

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (!cursor_left(message))
        return false;
    uint64_t tag = cursor_varint(message);
    unsigned wire = tag % (1U << WIRE_TYPE_BITS);
    *field = (struct protobuf_field){tag >> WIRE_TYPE_BITS, .has_bytes = wire == WIRE_LENGTH};
    if (wire == WIRE_VARINT)
        field->value = cursor_varint(message);
    else if (wire == WIRE_LENGTH)
        field->bytes = cursor_slice(message, cursor_varint(message));
    else if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        field->value = cursor_little_endian(message, wire == WIRE_64_BITS ? 8 : 4);
    else
        cursor_fail(message);
    if (!field->number)
        cursor_fail(message);
    return !message->failed;
}

struct protobuf_numbers protobuf_read_numbers(struct cursor message)
{
    struct protobuf_numbers numbers = {0};
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number <= PROTOBUF_LAST_NUMBER)
            numbers.of[field.number] = field.value;
    }
    numbers.is_damaged = message.failed;
    return numbers;
}
