/* What a JVM is made to do for the agent, as bits. Each step takes something from it. */
#pragma once

enum agent_step {
    /* It handles SIGQUIT, and starts its Attach Listener thread and socket. */
    AGENT_STEP_START_LISTENER = 1 << 0,
    /* The listener accepts and answers one `load`. */
    AGENT_STEP_ANSWER_ATTACH = 1 << 1,
    /* It opens the library, which starts a thread and makes two memfds. */
    AGENT_STEP_LOAD = 1 << 2,
    /* The agent serves one recording. */
    AGENT_STEP_SESSION = 1 << 3,
    /* Its threads handle the sampling signal. */
    AGENT_STEP_SIGNALS = 1 << 4,
};
