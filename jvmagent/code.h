/* Publishes the JIT method map: compiled methods with their inlining, stubs, and unloads. */
#pragma once

#include <jni.h>
#include <stdbool.h>

/* Listens for new code, and lists the stubs. */
void code_start(JavaVM *vm);
/* Lists the compiled methods, at first and after a record was lost. True once that is done. */
bool code_work(void);
