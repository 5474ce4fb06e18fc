/* Samples the time that threads wait to enter a monitor. */
#pragma once

void monitors_start(void);
