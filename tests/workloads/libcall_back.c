/* C that Java reaches through the foreign-function API, and that calls Java in turn. */

static volatile long calls;

void call_back_many_times(void (*callback)(void));

void call_back_many_times(void (*callback)(void))
{
    for (int i = 0; i < 100; i++) {
        callback();
        calls++;
    }
}
