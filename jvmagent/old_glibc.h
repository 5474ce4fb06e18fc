/* Included before every file of the agent, so that it loads where glibc is as old as 2.17. Later
 * releases gave these functions new default versions, and keep the first ones. */
#pragma once

#include "symbolizer/arch/cpu.h"

#define USE_FIRST_VERSION(name) __asm__(".symver " #name "," #name "@" CPU_FIRST_GLIBC)

USE_FIRST_VERSION(dladdr);
USE_FIRST_VERSION(dlclose);
USE_FIRST_VERSION(dlopen);
USE_FIRST_VERSION(dlsym);
USE_FIRST_VERSION(pthread_attr_setstacksize);
USE_FIRST_VERSION(pthread_create);
USE_FIRST_VERSION(pthread_getspecific);
USE_FIRST_VERSION(pthread_key_create);
USE_FIRST_VERSION(pthread_key_delete);
USE_FIRST_VERSION(pthread_setspecific);
USE_FIRST_VERSION(pthread_sigmask);
