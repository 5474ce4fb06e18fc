/* Puts a file into the program at build time.
 *
 *     EMBED_FILE(viewer_page, "symbolizer/views/viewer/page.html");
 *
 * defines the bytes `viewer_page` up to `viewer_page_end`, where a NUL follows. The path is
 * relative to the project's root or to the build folder, and the object needs it as a prerequisite.
 */
#pragma once

#define EMBED_FILE(name, path)                                             \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n"               \
            ".incbin \"" path "\"\n" #name "_end:\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")));        \
    extern const char name##_end[] __attribute__((visibility("hidden")))
