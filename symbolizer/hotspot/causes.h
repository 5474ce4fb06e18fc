/* Why a walk through a JVM's frames can stop short. docs/walker.md explains each to users. */
#pragma once

#define CAUSE_EXITED "exited"
#define CAUSE_CODE_REPLACED "code replaced"
#define CAUSE_INTERPRETED_FRAME "interpreted frame"
#define CAUSE_COMPILED_FRAME "compiled frame"
#define CAUSE_STUB_FRAME "stub frame"
#define CAUSE_ENTRY_FRAME "entry frame"
#define CAUSE_FROZEN_FRAMES "frozen frames"
#define CAUSE_STACK_NOT_COPIED "stack not copied"
