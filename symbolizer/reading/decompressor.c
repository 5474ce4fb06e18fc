#include "symbolizer/reading/decompressor.h"

#include "symbolizer/base/memory.h"

#define ZLIB_CONST
#define LZ4F_STATIC_LINKING_ONLY
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { XZ_MEMORY_LIMIT_BYTES = 256 << 20 };

static enum decompress_result result_of(bool ended, bool sound)
{
    if (ended)
        return DECOMPRESS_END;
    return sound ? DECOMPRESS_MORE : DECOMPRESS_DAMAGED;
}

/* A lack of memory must not pass for damage. */
static void need_memory(bool has_got_it)
{
    if (!has_got_it)
        memory_run_out();
}

static bool gzip_recognises(struct cursor start)
{
    return cursor_big_endian(&start, 3) == 0x1f8b08;
}

static void *gzip_open(void)
{
    z_stream *zlib = memory_zeroed(1, sizeof(*zlib));
    need_memory(inflateInit2(zlib, 16 + MAX_WBITS) == Z_OK);
    return zlib;
}

static enum decompress_result gzip_step(void *state, struct cursor *input,
                                        struct decompress_output *output)
{
    z_stream *zlib = state;
    zlib->next_in = input->start + input->offset;
    zlib->avail_in = (uInt)cursor_left(input);
    zlib->next_out = output->bytes;
    zlib->avail_out = (uInt)output->capacity;
    int status = inflate(zlib, Z_NO_FLUSH);
    need_memory(status != Z_MEM_ERROR);
    input->offset = input->size - zlib->avail_in;
    output->count = output->capacity - zlib->avail_out;
    return result_of(status == Z_STREAM_END, status == Z_OK || status == Z_BUF_ERROR);
}

static void gzip_close(void *state)
{
    inflateEnd(state);
    free(state);
}

static bool zstd_recognises(struct cursor start)
{
    uint64_t magic = cursor_little_endian(&start, 4);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void *zstd_open(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    need_memory(context);
    return context;
}

static enum decompress_result zstd_step(void *state, struct cursor *input,
                                        struct decompress_output *output)
{
    ZSTD_inBuffer from = {input->start, input->size, input->offset};
    ZSTD_outBuffer to = {output->bytes, output->capacity, 0};
    size_t status = ZSTD_decompressStream(state, &to, &from);
    need_memory(ZSTD_getErrorCode(status) != ZSTD_error_memory_allocation);
    input->offset = from.pos;
    output->count = to.pos;
    return result_of(status == 0, !ZSTD_isError(status));
}

static void zstd_close(void *state)
{
    ZSTD_freeDCtx(state);
}

static bool lz4_recognises(struct cursor start)
{
    return cursor_little_endian(&start, 4) == 0x184d2204;
}

static void *lz4_open(void)
{
    LZ4F_dctx *context = NULL;
    need_memory(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
    return context;
}

static enum decompress_result lz4_step(void *state, struct cursor *input,
                                       struct decompress_output *output)
{
    size_t taken = cursor_left(input);
    output->count = output->capacity;
    size_t status = LZ4F_decompress(state, output->bytes, &output->count,
                                    input->start + input->offset, &taken, NULL);
    need_memory(LZ4F_getErrorCode(status) != LZ4F_ERROR_allocation_failed);
    input->offset += taken;
    return result_of(status == 0, !LZ4F_isError(status));
}

static void lz4_close(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

static bool xz_recognises(struct cursor start)
{
    return cursor_big_endian(&start, 6) == 0xfd377a585a00;
}

static void *xz_open(void)
{
    lzma_stream *xz = memory_zeroed(1, sizeof(*xz));
    need_memory(lzma_stream_decoder(xz, XZ_MEMORY_LIMIT_BYTES, 0) == LZMA_OK);
    return xz;
}

static enum decompress_result xz_step(void *state, struct cursor *input,
                                      struct decompress_output *output)
{
    lzma_stream *xz = state;
    xz->next_in = input->start + input->offset;
    xz->avail_in = cursor_left(input);
    xz->next_out = output->bytes;
    xz->avail_out = output->capacity;
    lzma_ret status = lzma_code(xz, LZMA_RUN);
    need_memory(status != LZMA_MEM_ERROR);
    input->offset = input->size - xz->avail_in;
    output->count = output->capacity - xz->avail_out;
    return result_of(status == LZMA_STREAM_END, status == LZMA_OK || status == LZMA_BUF_ERROR);
}

static void xz_close(void *state)
{
    lzma_end(state);
    free(state);
}

/* Text may start with `BZh` too, so the magic of the first block, or of the end, must follow. */
static bool bzip2_recognises(struct cursor start)
{
    uint64_t magic = cursor_big_endian(&start, 4) >> 8;
    uint64_t block = cursor_big_endian(&start, 6);
    return magic == 0x425a68 && (block == 0x314159265359 || block == 0x177245385090);
}

static void *bzip2_open(void)
{
    bz_stream *bzip2 = memory_zeroed(1, sizeof(*bzip2));
    need_memory(BZ2_bzDecompressInit(bzip2, 0, 0) == BZ_OK);
    return bzip2;
}

static enum decompress_result bzip2_step(void *state, struct cursor *input,
                                         struct decompress_output *output)
{
    bz_stream *bzip2 = state;
    bzip2->next_in = (char *)input->start + input->offset;
    bzip2->avail_in = (unsigned)cursor_left(input);
    bzip2->next_out = (char *)output->bytes;
    bzip2->avail_out = (unsigned)output->capacity;
    int status = BZ2_bzDecompress(bzip2);
    need_memory(status != BZ_MEM_ERROR);
    input->offset = input->size - bzip2->avail_in;
    output->count = output->capacity - bzip2->avail_out;
    return result_of(status == BZ_STREAM_END, status == BZ_OK);
}

static void bzip2_close(void *state)
{
    BZ2_bzDecompressEnd(state);
    free(state);
}

static const struct decompressor decompressors[] = {
    {"gzip", gzip_recognises, gzip_open, gzip_step, gzip_close},
    {"zstd", zstd_recognises, zstd_open, zstd_step, zstd_close},
    {"LZ4", lz4_recognises, lz4_open, lz4_step, lz4_close},
    {"xz", xz_recognises, xz_open, xz_step, xz_close},
    {"bzip2", bzip2_recognises, bzip2_open, bzip2_step, bzip2_close},
};

const struct decompressor *decompressor_find(struct cursor start)
{
    for (size_t i = 0; i < ARRAY_COUNT(decompressors); i++) {
        if (decompressors[i].recognises(start))
            return &decompressors[i];
    }
    return NULL;
}
