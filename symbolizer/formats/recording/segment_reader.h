/* Merges the blocks of one segment into a profile. Some may be missing, but none out of order. */
#pragma once

#include "symbolizer/formats/recording/recording_block.h"
#include "symbolizer/profile/profile.h"

struct segment_reader;

struct segment_reader *segment_reader_new(struct profile *profile);
void segment_reader_free(struct segment_reader *reader);

/* Returns false if the block is malformed. The reader is of no further use then. */
bool segment_reader_read(struct segment_reader *reader, const struct recording_header *header,
                         struct cursor payload);
