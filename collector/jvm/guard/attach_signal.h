/* Whether SIGQUIT would reach the JVM, and nobody else in its process. */
#pragma once

#include "collector/jvm/guard/attach_subject.h"

/* 0 if the signal's handler is the JVM's. `*tid` is then the thread to send it to: sent to the
 * process, it could go to a thread of the application that waits for signals, or interrupt one. */
int attach_signal_check(const struct attach_subject *subject, pid_t *tid, struct error *error);
