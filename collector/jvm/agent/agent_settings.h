/* What to tell an agent, for a request. */
#pragma once

#include "collector/jvm/agent/agent_link.h"
#include "jvmagent/protocol.h"

struct agent_settings agent_settings_for(const struct agent_request *request);
