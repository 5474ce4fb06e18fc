/* DWARF call frame information, read by libdw and reduced to rules. Not thread-safe. */
#pragma once

#include "symbolizer/arch/frame_rule.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/elf/parser/elf_file.h"

/* Each copies one kind of information from `file` into a section image, which stays empty if there
 * is none or it fails screening. */
void call_frames_extract_eh_frame(const struct elf_file *file, Elf *elf, struct buffer *image);
void call_frames_extract_debug_frame(const struct elf_file *file, Elf *elf, struct buffer *image);

struct call_frames;

/* `image` must outlive the result, which is NULL if libdw refuses it. */
struct call_frames *call_frames_open(const uint8_t *image, size_t size);
void call_frames_free(struct call_frames *frames);

/* FRAME_RULE_NONE if `frames` is NULL or does not cover the address. */
struct frame_rule call_frames_rule(struct call_frames *frames, uint64_t file_address);
